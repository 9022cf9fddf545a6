// Package runtimes installs Spark and its Python packages, and prepares them to start fast.
//
// Runtimes live in a cache that all data directories share. Each is a few layers, in folders named for
// all that went into them, so an upgrade of Stoker, Python or Java never changes files under a running
// cluster.
package runtimes

import (
	"context"
	"sync"
	"time"

	"stoker/internal/compute"
	"stoker/internal/notify"
)

// Manager installs runtimes in the background.
type Manager struct {
	installer *Installer
	ctx       context.Context
	changes   notify.Board
	running   sync.WaitGroup

	mu       sync.Mutex
	attempts map[compute.Edition]*attempt
}

type attempt struct {
	compute.RuntimeStatus
	failedAt time.Time
}

// NewManager returns a manager whose installations end with the context.
func NewManager(ctx context.Context, installer *Installer) *Manager {
	return &Manager{installer: installer, ctx: ctx, attempts: map[compute.Edition]*attempt{}}
}

// Catalog lists the runtimes, the default first.
func (m *Manager) Catalog() []compute.Runtime { return m.installer.Catalog(m.ctx) }

// Inspect is Status, which also finds a runtime that was installed before, with its packages.
func (m *Manager) Inspect(ctx context.Context, edition compute.Edition) (compute.RuntimeStatus, []compute.Package) {
	status := m.Status(edition)
	l, err := m.installer.layout(ctx, edition)
	if err == nil && l.isInstalled() {
		status = compute.RuntimeStatus{Installation: l.installation()}
	}
	return status, l.packages()
}

// Status reports on a runtime without starting anything.
func (m *Manager) Status(edition compute.Edition) compute.RuntimeStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.attempts[edition]; a != nil {
		return a.RuntimeStatus
	}
	return compute.RuntimeStatus{}
}

// Require starts an installation unless one is done or under way. One that failed before the caller
// began to wait is tried again.
func (m *Manager) Require(edition compute.Edition, waitingSince time.Time) compute.RuntimeStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.attempts[edition]; a != nil && (a.Err == nil || a.failedAt.After(waitingSince)) {
		return a.RuntimeStatus
	}
	a := &attempt{RuntimeStatus: compute.RuntimeStatus{Progress: "checking"}}
	m.attempts[edition] = a
	update := func(change func()) {
		m.mu.Lock()
		defer m.mu.Unlock()
		change()
		m.changes.Publish(edition.Runtime)
	}
	m.running.Go(func() {
		installation, err := m.installer.Install(m.ctx, edition, func(progress string) { update(func() { a.Progress = progress }) })
		if m.ctx.Err() == nil { // a shutdown is no reason to end the clusters that wait
			update(func() { a.Installation, a.Err, a.failedAt = installation, err, time.Now() })
		}
	})
	return a.RuntimeStatus
}

// Changes signals each step of an installation.
func (m *Manager) Changes() (changed <-chan struct{}, cancel func()) {
	return m.changes.Subscribe(notify.Any)
}

// Wait returns when no installation runs.
func (m *Manager) Wait() { m.running.Wait() }
