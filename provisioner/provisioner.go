// Package provisioner assembles the service. Each subject has a package of its own below this one.
package provisioner

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"stoker/internal/compute"
	"stoker/provisioner/clusters"
	"stoker/provisioner/identity"
	"stoker/provisioner/logs"
	"stoker/provisioner/metrics"
	"stoker/provisioner/node"
	"stoker/provisioner/plan"
	"stoker/provisioner/reconcile"
	"stoker/store"
)

// Agents is the hub, or a simulation of the agents behind it.
type Agents interface {
	node.Agents
	clusters.Agents
}

// Runtimes offers and installs runtimes.
type Runtimes interface {
	reconcile.Runtimes
	Catalog() []compute.Runtime
	// Status reports on a runtime without starting anything.
	Status(key string) compute.RuntimeStatus
}

// Options are the parts and settings that the service is built from.
type Options struct {
	DataDir  string
	Provider node.Provider
	Agents   Agents
	Runtimes Runtimes

	NodeTypes       []compute.NodeType
	LogDestinations []string
	Clusters        clusters.Settings
	Limits          plan.Limits
	EventsKept      time.Duration // also how long earlier runs and their logs are
}

// Service is the whole of Stoker behind its handlers.
type Service struct {
	Identity   *identity.Service
	Clusters   *clusters.Service
	Runtimes   Runtimes
	Reconciler *reconcile.Reconciler
	Store      *store.Store

	courier    *logs.Courier
	eventsKept time.Duration
}

// Open opens a data directory. Nothing moves until Run.
func Open(ctx context.Context, o Options) (*Service, error) {
	db, err := store.Open(ctx, o.DataDir)
	if err != nil {
		return nil, err
	}
	metricsDB, err := store.OpenMetrics(ctx, o.DataDir)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	archive := &logs.Archive{Dir: filepath.Join(o.DataDir, "logs"), Limits: logs.DefaultLimits()}
	s := &Service{Store: db, Runtimes: o.Runtimes, eventsKept: o.EventsKept}
	s.courier = &logs.Courier{Store: db, Archive: archive, Destinations: o.LogDestinations}
	s.Reconciler = &reconcile.Reconciler{Store: db, Provider: o.Provider, Agents: o.Agents, Runtimes: o.Runtimes, Limits: o.Limits, Purge: s.purge}
	s.Clusters = &clusters.Service{
		Store: db, Settings: o.Clusters, MemoryMB: o.Provider.MemoryMB(), Agents: o.Agents, Wake: s.Reconciler.Wake,
		Archive: archive, Recorder: metrics.NewRecorder(metricsDB),
		Catalog: compute.Catalog{NodeTypes: o.NodeTypes, Runtimes: o.Runtimes.Catalog(), LogDestinations: logs.Roots(o.LogDestinations)},
	}
	if s.Identity, err = identity.New(ctx, db); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close closes the databases, after Run has returned.
func (s *Service) Close() error {
	return errors.Join(s.Store.Close(), s.Clusters.Recorder.Store.Close())
}

// Run does the background work until the context ends. Clusters keep running.
func (s *Service) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, work := range []func(context.Context) error{s.Reconciler.Run, s.Clusters.Recorder.Run, s.courier.Run, s.keepHouse} {
		group.Go(func() error { return work(ctx) })
	}
	return group.Wait()
}

// Listener returns what the hub tells of its agents.
func (s *Service) Listener() node.Listener {
	return node.Listener{
		Identify: s.Reconciler.Identify,
		Changed:  func(peer node.Peer) { s.Reconciler.Wake(peer.ClusterID) },
		Left:     s.Clusters.Recorder.Left,
		Sampled:  s.Clusters.Recorder.Sampled,
		Logged:   s.Clusters.Archive.Append,
		EventLog: func(peer node.Peer) (io.ReadCloser, error) {
			return s.Clusters.Archive.Open(logs.EventLog(peer.ClusterID, peer.EngineID), 0, math.MaxInt64)
		},
	}
}

// DefaultRuntime reports on the runtime that a cluster gets unless it names another.
func (s *Service) DefaultRuntime() compute.RuntimeStatus {
	return s.Runtimes.Status(s.Clusters.Catalog.Runtimes[0].Key)
}

// purge delivers a deleted cluster's last logs, then removes them and its metrics.
func (s *Service) purge(ctx context.Context, clusterID string) error {
	if err := s.courier.DeliverDue(ctx, clusterID); err != nil {
		return err
	}
	return errors.Join(s.Clusters.Archive.RemoveCluster(clusterID), s.Clusters.Recorder.Store.ForgetCluster(ctx, clusterID))
}

// keepHouse removes, every hour, what has been kept for as long as was promised.
func (s *Service) keepHouse(ctx context.Context) error {
	ticker := time.NewTicker(time.Hour)
	defer ticker.Stop()
	for {
		err := s.Store.Write(ctx, func(tx *store.Tx) error {
			before := tx.Now.Add(-s.eventsKept)
			return errors.Join(tx.ForgetEvents(before), tx.ForgetEngines(before), tx.ForgetExpiredCredentials())
		})
		err = errors.Join(err, s.Clusters.Recorder.Forget(ctx),
			s.Clusters.Archive.Prune(func() ([]string, error) { return store.Get(ctx, s.Store, (*store.Tx).EngineIDs) }))
		if err != nil && ctx.Err() == nil {
			slog.Error("remove expired data", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}
