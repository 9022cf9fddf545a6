package clusters

import (
	"cmp"
	"context"
	"time"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/provisioner/audit"
	"stoker/provisioner/metrics"
	"stoker/provisioner/node"
	"stoker/store"
)

// MetricsQuery asks for a stretch of metrics that ends now, or at the cluster's termination.
type MetricsQuery struct {
	NodeID string // empty for the whole cluster
	Span   time.Duration
	End    time.Time // unless zero, in place of that end
	Since  time.Time // leaves out what the caller has already
}

// Metrics returns what a cluster's agents measured.
func (s *Service) Metrics(ctx context.Context, actor access.Actor, id string, query MetricsQuery) (metrics.History, error) {
	end, err := read(ctx, s, actor, access.View, id, func(tx *store.Tx, cluster compute.Cluster) (time.Time, error) {
		if cluster.State == compute.Terminated {
			return cluster.TerminatedAt.Add(time.Second), nil
		}
		return tx.Now, nil
	})
	if err != nil {
		return metrics.History{}, err
	}
	end = cmp.Or(query.End, end)
	return s.Recorder.History(ctx, store.Series{ClusterID: id, NodeID: query.NodeID}, end.Add(-query.Span), end, query.Since)
}

// WatchMetrics has a cluster sampled every second, and signals each new point, until stop is called.
func (s *Service) WatchMetrics(ctx context.Context, actor access.Actor, id string) (sampled <-chan struct{}, stop func(), err error) {
	if _, err := s.Get(ctx, actor, id); err != nil {
		return nil, nil, err
	}
	sampled, unsubscribe := s.Recorder.Changes.Subscribe(id)
	unwatch := s.Agents.Watch(id)
	return sampled, func() { unwatch(); unsubscribe() }, nil
}

// Overview is the whole installation at a glance.
type Overview struct {
	Room
	Clusters map[compute.State]int
	Nodes    map[node.Peer]compute.Values
}

// Overview returns the figures for an admin's monitoring.
func (s *Service) Overview(ctx context.Context, actor access.Actor) (Overview, error) {
	return audit.Read(ctx, s.Log, audit.Act{Actor: actor, Action: "cluster.read"}, func(tx *store.Tx) (overview Overview, err error) {
		if err := actor.RequireAdmin("read the metrics of all clusters"); err != nil {
			return overview, err
		}
		overview = Overview{Clusters: map[compute.State]int{}, Nodes: s.Recorder.Current()}
		for _, state := range compute.States {
			if overview.Clusters[state], err = tx.CountClusters(store.ClusterQuery{Filter: compute.Filter{States: []compute.State{state}}}); err != nil {
				return overview, err
			}
		}
		overview.Room, err = s.room(tx, "")
		return overview, err
	})
}
