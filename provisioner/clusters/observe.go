package clusters

import (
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
	return s.Recorder.History(ctx, store.Series{ClusterID: id, NodeID: query.NodeID}, end.Add(-query.Span), end, query.Since)
}

// NodeMetrics returns what each of some of a cluster's nodes measured, by id.
func (s *Service) NodeMetrics(ctx context.Context, actor access.Actor, id string, nodes []compute.Node, from, to time.Time) (map[string]metrics.History, error) {
	return read(ctx, s, actor, access.View, id, func(*store.Tx, compute.Cluster) (_ map[string]metrics.History, err error) {
		histories := map[string]metrics.History{}
		for _, n := range nodes {
			if histories[n.ID], err = s.Recorder.History(ctx, store.Series{ClusterID: id, NodeID: n.ID}, from, to, time.Time{}); err != nil {
				return nil, err
			}
		}
		return histories, nil
	})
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
