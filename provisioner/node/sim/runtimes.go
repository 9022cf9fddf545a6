package sim

import (
	"time"

	"stoker/internal/compute"
)

// Runtimes offers one runtime, which is always installed.
type Runtimes struct{}

// Catalog lists it.
func (Runtimes) Catalog() []compute.Runtime {
	return []compute.Runtime{{Key: "4.1.x-scala2.13", Name: "4.1 LTS (includes Apache Spark 4.1.0, Scala 2.13)", SparkVersion: "4.1.0"}}
}

// Status says that it is installed.
func (Runtimes) Status(string) compute.RuntimeStatus {
	return compute.RuntimeStatus{Installation: &compute.Installation{}}
}

// Require says the same.
func (r Runtimes) Require(key string, _ time.Time) compute.RuntimeStatus { return r.Status(key) }

// Changes never signals.
func (Runtimes) Changes() (changed <-chan struct{}, cancel func()) { return nil, func() {} }
