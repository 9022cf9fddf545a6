package clusters

import (
	"cmp"
	"context"
	"io"
	"math"
	"time"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/provisioner/audit"
	"stoker/provisioner/logs"
	"stoker/provisioner/metrics"
	"stoker/provisioner/node"
	"stoker/provisioner/secrets"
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

// authorizeLog checks that the actor may read the logs of a run, and with no run names their latest.
func (s *Service) authorizeLog(ctx context.Context, actor access.Actor, ref logs.Ref) (logs.Ref, error) {
	return read(ctx, s, actor, access.View, ref.ClusterID, func(tx *store.Tx, cluster compute.Cluster) (logs.Ref, error) {
		runs, err := loadStart(tx, cluster)
		run := ownRun(actor, cluster, runs)
		if ref.EngineID != "" {
			if run, err = loadRun(tx, ref.EngineID); err == nil && run.ClusterID != cluster.ID {
				err = noSuchRun(ref.EngineID)
			}
		}
		switch ref.EngineID = run.ID; {
		case err != nil:
			return ref, err
		case !cluster.ShowsLogs(actor, run.Engine):
			return ref, actor.Check(access.Oversee, cluster)
		case node.IsEventLog(ref.Name): // the agent cannot redact it
			return ref, secrets.CheckHeld(tx, actor, run.Engine)
		}
		return ref, nil
	})
}

// Logs lists the logs of a run, or with no run id of the latest.
func (s *Service) Logs(ctx context.Context, actor access.Actor, id, runID string) ([]logs.Log, error) {
	ref, err := s.authorizeLog(ctx, actor, logs.Ref{ClusterID: id, EngineID: runID})
	if err != nil {
		return nil, err
	}
	return s.Archive.List(ref.ClusterID, ref.EngineID)
}

// LogQuery asks for the lines that match a search, or else for those after an offset.
type LogQuery struct {
	Search string
	After  int64
}

// ReadLog returns a piece of a log.
func (s *Service) ReadLog(ctx context.Context, actor access.Actor, ref logs.Ref, query LogQuery) (logs.Excerpt, error) {
	ref, err := s.authorizeLog(ctx, actor, ref)
	if err != nil {
		return logs.Excerpt{}, err
	}
	if query.Search != "" {
		return s.Archive.Search(ref, query.Search)
	}
	return s.Archive.Tail(ref, query.After)
}

// OpenLog returns all that is kept of a log.
func (s *Service) OpenLog(ctx context.Context, actor access.Actor, ref logs.Ref) (io.ReadCloser, error) {
	ref, err := s.authorizeLog(ctx, actor, ref)
	if err != nil {
		return nil, err
	}
	if _, err := s.Archive.Stat(ref); err != nil {
		return nil, err
	}
	return s.Archive.Open(ref, 0, math.MaxInt64)
}
