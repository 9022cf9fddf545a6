package sim

import (
	"context"
	"time"

	"stoker/internal/compute"
	"stoker/provisioner/runtimes"
)

// Runtimes offers the built-in runtimes, which are always installed.
type Runtimes struct{}

// Catalog lists them.
func (Runtimes) Catalog() []compute.Runtime { return runtimes.BuiltIn() }

// Status says that one is installed.
func (Runtimes) Status(edition compute.Edition) compute.RuntimeStatus {
	return compute.RuntimeStatus{Installation: &compute.Installation{Packages: []string{edition.Runtime}}}
}

// Require says the same.
func (r Runtimes) Require(edition compute.Edition, _ time.Time) compute.RuntimeStatus {
	return r.Status(edition)
}

// Inspect says the same, and lists no packages.
func (r Runtimes) Inspect(_ context.Context, edition compute.Edition) (compute.RuntimeStatus, []compute.Package) {
	return r.Status(edition), nil
}

// Changes never signals.
func (Runtimes) Changes() (changed <-chan struct{}, cancel func()) { return nil, func() {} }
