package clusters

import (
	"context"
	"io"
	"math"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/provisioner/logs"
	"stoker/provisioner/node"
	"stoker/provisioner/secrets"
	"stoker/store"
)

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
