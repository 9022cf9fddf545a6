// Package runtimes installs Spark and its Python packages, and prepares them to start fast.
//
// Runtimes live in a cache that all data directories share. Each has two layers, in folders named for
// all that went into them, so an upgrade of Stoker, Python or Java never changes files under a running
// cluster.
package runtimes

import (
	"context"
	_ "embed"
	"fmt"
	"sync"
	"time"

	"stoker/internal/compute"
	"stoker/internal/notify"
)

//go:embed requirements/spark-4.1.txt
var spark41 string

// definition is a runtime with its pinned packages.
type definition struct {
	compute.Runtime
	requirements string
}

// Keys and names have the form that Databricks clients sort and filter on.
var definitions = []definition{
	{compute.Runtime{Key: "4.1.x-scala2.13", Name: "4.1 LTS (includes Apache Spark 4.1.4, Scala 2.13)", SparkVersion: "4.1.4"}, spark41},
}

// Manager installs runtimes in the background.
type Manager struct {
	installer Installer
	ctx       context.Context
	changes   notify.Board
	running   sync.WaitGroup

	mu       sync.Mutex
	attempts map[string]*attempt
}

type attempt struct {
	compute.RuntimeStatus
	failedAt time.Time
}

// NewManager returns a manager whose installations end with the context.
func NewManager(ctx context.Context, installer Installer) *Manager {
	return &Manager{installer: installer, ctx: ctx, attempts: map[string]*attempt{}}
}

// Catalog lists the runtimes, the default first.
func Catalog() (runtimes []compute.Runtime) {
	for _, d := range definitions {
		runtimes = append(runtimes, d.Runtime)
	}
	return runtimes
}

// Catalog lists the runtimes, the default first.
func (*Manager) Catalog() []compute.Runtime { return Catalog() }

func find(key string) (definition, error) {
	for _, d := range definitions {
		if d.Key == key {
			return d, nil
		}
	}
	return definition{}, fmt.Errorf("there is no runtime %q; see: stoker runtime list", key)
}

// Status reports on a runtime without starting anything.
func (m *Manager) Status(key string) compute.RuntimeStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.attempts[key]; a != nil {
		return a.RuntimeStatus
	}
	return compute.RuntimeStatus{}
}

// Require starts an installation unless one is done or under way. One that failed before the caller
// began to wait is tried again.
func (m *Manager) Require(key string, waitingSince time.Time) compute.RuntimeStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.attempts[key]; a != nil && (a.Err == nil || a.failedAt.After(waitingSince)) {
		return a.RuntimeStatus
	}
	a := &attempt{RuntimeStatus: compute.RuntimeStatus{Progress: "checking"}}
	m.attempts[key] = a
	update := func(change func()) {
		m.mu.Lock()
		defer m.mu.Unlock()
		change()
		m.changes.Publish(key)
	}
	m.running.Go(func() {
		installation, err := m.installer.Install(m.ctx, key, func(progress string) { update(func() { a.Progress = progress }) })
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
