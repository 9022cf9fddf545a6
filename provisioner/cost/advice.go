package cost

import (
	"cmp"
	"context"
	"time"

	"stoker/internal/access"
	"stoker/internal/advisor"
	"stoker/internal/compute"
)

func (s *Service) market() advisor.Market {
	return advisor.Market{NodeTypes: s.Clusters.Catalog.NodeTypes, Prices: s.Prices}
}

// Size compares node types for a workload, within what the actor's quotas and the provider have free now.
func (s *Service) Size(ctx context.Context, actor access.Actor, workload advisor.Workload) ([]advisor.Option, error) {
	quotas, err := s.Quotas.Own(ctx, actor)
	room, roomErr := s.Clusters.Room(ctx, actor, "")
	if err := cmp.Or(err, roomErr, workload.Problems().Err()); err != nil {
		return nil, err
	}
	free := compute.Quota{Limits: compute.Amounts{compute.Memory: room.FreeMB, compute.GPUs: room.FreeGPUs}}
	return s.market().Size(workload, append(quotas, free)), nil
}

// Measure returns what one task took in a cluster's latest run, which was a test on so many files.
func (s *Service) Measure(ctx context.Context, actor access.Actor, clusterID string, files int) (advisor.Task, error) {
	run, err := s.latestRun(ctx, actor, clusterID)
	if err != nil {
		return advisor.Task{}, err
	}
	return run.Measure(files)
}

// Review says what a cluster's latest run shows of its size.
func (s *Service) Review(ctx context.Context, actor access.Actor, clusterID string) (advisor.Review, error) {
	run, err := s.latestRun(ctx, actor, clusterID)
	if err != nil {
		return advisor.Review{}, err
	}
	return s.market().Review(run), nil
}

func (s *Service) latestRun(ctx context.Context, actor access.Actor, clusterID string) (run advisor.Run, err error) {
	detail, err := s.Clusters.Get(ctx, actor, clusterID)
	if err != nil || detail.Run.ReadyAt.IsZero() {
		return run, err
	}
	run = advisor.Run{Cluster: detail.Cluster, Blueprint: detail.Run.Blueprint, Busy: detail.Busy(), From: detail.Run.ReadyAt, To: cmp.Or(detail.Run.EndedAt, time.Now())}
	histories, err := s.Clusters.NodeMetrics(ctx, actor, clusterID, detail.Run.Nodes, run.From, run.To)
	series := func(nodeID string) advisor.Series {
		return advisor.Series{Points: histories[nodeID].Points, Step: histories[nodeID].Step}
	}
	run.Driver = series(detail.Run.Driver().ID)
	for _, n := range detail.Run.Nodes {
		if n.Role == compute.Worker && !n.ReadyAt.IsZero() {
			run.Workers = append(run.Workers, series(n.ID))
		}
	}
	earlier, runsErr := s.Clusters.Runs(ctx, actor, clusterID)
	for _, r := range earlier {
		if r.ID == r.StartID && !r.ReadyAt.IsZero() && !r.Claimed && run.To.Sub(r.CreatedAt) < advisor.Week {
			run.ColdStarts = append(run.ColdStarts, r.ReadyAt.Sub(r.CreatedAt))
		}
	}
	return run, cmp.Or(err, runsErr)
}
