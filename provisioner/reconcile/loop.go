package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"stoker/internal/compute"
	"stoker/provisioner/node"
	"stoker/store"
)

const (
	resyncInterval = time.Minute // the fallback for a missed wake-up
	retryInterval  = 2 * time.Second
)

// Wake asks for a pass over a cluster. Call it after the commit.
func (r *Reconciler) Wake(clusterID string) { r.queue.wake(clusterID) }

// Run reconciles until the context ends. It leaves every node running.
func (r *Reconciler) Run(ctx context.Context) error {
	r.Provider.OnChange(func(nodeID string) {
		if peer, err := r.Identify(ctx, nodeID); err == nil {
			r.Wake(peer.ClusterID)
		}
	})
	r.queue.start(func(clusterID string) time.Time {
		wakeAt, err := r.Pass(ctx, clusterID)
		if err != nil && ctx.Err() == nil {
			slog.Error("reconcile", "cluster", clusterID, "error", err)
			return time.Now().Add(retryInterval)
		}
		return wakeAt
	})
	defer r.queue.stop()

	installing, cancel := r.Runtimes.Changes()
	defer cancel()
	resync := time.NewTicker(resyncInterval)
	defer resync.Stop()
	for {
		if err := errors.Join(r.WakeAll(ctx), r.Sweep(ctx)); err != nil && ctx.Err() == nil {
			slog.Error("resync", "error", err)
		}
		select {
		case <-ctx.Done():
			return r.heartbeat(context.WithoutCancel(ctx))
		case <-installing:
		case <-resync.C:
			if err := r.heartbeat(ctx); err != nil && ctx.Err() == nil {
				slog.Error("note that the nodes are watched", "error", err)
			}
		}
	}
}

// heartbeat vouches for the metered nodes, if they all run now.
func (r *Reconciler) heartbeat(ctx context.Context) error {
	instances, unknown := r.Provider.List(ctx)
	return r.Store.Write(ctx, func(tx *store.Tx) error {
		ids, err := tx.MeteredNodeIDs()
		if unknown != nil || len(ids) == 0 || slices.ContainsFunc(ids, func(id string) bool { instance, listed := instances[id]; return !listed || !instance.Running() }) {
			return err
		}
		return tx.Heartbeat()
	})
}

// WakeAll asks for a pass over every cluster that has nodes, or may need some.
func (r *Reconciler) WakeAll(ctx context.Context) error {
	ids, err := store.Get(ctx, r.Store, (*store.Tx).UnsettledClusters)
	for _, id := range ids {
		r.Wake(id)
	}
	return err
}

// Sweep destroys the nodes that no row accounts for, as after the database was restored from a backup.
func (r *Reconciler) Sweep(ctx context.Context) error {
	// Listing comes first: a row is saved before its node is launched, so a listed node's row is there to be read.
	instances, err := r.Provider.List(ctx)
	if err != nil {
		return err
	}
	known, err := store.Get(ctx, r.Store, (*store.Tx).LiveNodeIDs)
	if err != nil {
		return err
	}
	slices.Sort(known)
	for id := range instances {
		if _, found := slices.BinarySearch(known, id); !found {
			err = errors.Join(err, r.Provider.Destroy(ctx, id))
		}
	}
	return err
}

// Identify returns a node that is not gone, with its cluster.
func (r *Reconciler) Identify(ctx context.Context, nodeID string) (node.Peer, error) {
	return store.Get(ctx, r.Store, func(tx *store.Tx) (node.Peer, error) {
		n, err := tx.Node(nodeID)
		if err != nil {
			return node.Peer{}, err
		}
		if n.Phase == compute.Gone {
			return node.Peer{}, store.ErrNotFound
		}
		engine, err := tx.Engine(n.EngineID)
		return node.Peer{ClusterID: engine.ClusterID, Node: n}, err
	})
}
