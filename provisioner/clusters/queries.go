package clusters

import (
	"context"
	"errors"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/store"
)

// Run is one start of a cluster: an engine, with every node that it has or had.
type Run struct {
	compute.Engine
	Nodes []compute.Node
}

// Driver returns the run's driver node, which is zero before it has one.
func (r Run) Driver() compute.Node {
	return r.latest(compute.Driver)
}

func (r Run) latest(role compute.Role) (found compute.Node) {
	for _, n := range r.Nodes {
		if n.Role == role {
			found = n
		}
	}
	return found
}

func loadRun(tx *store.Tx, engineID string) (run Run, err error) {
	if run.Engine, err = tx.Engine(engineID); errors.Is(err, store.ErrNotFound) {
		return run, noSuchRun(engineID)
	} else if err != nil {
		return run, err
	}
	run.Nodes, err = tx.Nodes(engineID)
	return run, err
}

func noSuchRun(id string) error { return fault.New(fault.NotFound, "Run %.100s does not exist", id) }

// Detail is a cluster with its current or last run, which is zero if it has never started.
type Detail struct {
	compute.Cluster
	Run Run
}

func loadDetail(tx *store.Tx, cluster compute.Cluster) (detail Detail, err error) {
	if detail.Cluster = cluster; cluster.EngineID != "" {
		detail.Run, err = loadRun(tx, cluster.EngineID)
	}
	return detail, err
}

// Get returns a cluster.
func (s *Service) Get(ctx context.Context, actor access.Actor, id string) (Detail, error) {
	return read(ctx, s, actor, access.View, id, loadDetail)
}

// Page is one page of clusters.
type Page struct {
	Clusters []compute.Cluster
	Total    int // on all pages
	Older    int // that match, but that retention hides
}

// List returns the clusters that the actor may see.
func (s *Service) List(ctx context.Context, actor access.Actor, filter compute.Filter) (Page, error) {
	if err := actor.RequireUser(); err != nil {
		return Page{}, err
	}
	query := store.ClusterQuery{Filter: filter}
	if !actor.Admin {
		query.VisibleTo = actor.ID
	}
	if filter.Mine {
		query.CreatorID = actor.ID
	}
	return store.Get(ctx, s.Store, func(tx *store.Tx) (page Page, err error) {
		if page.Total, err = tx.CountClusters(query); err != nil {
			return page, err
		}
		if all := page.Total; !filter.Older {
			query.Recent = &store.Recent{Since: tx.Now.Add(-s.Settings.ListedFor), AllPurpose: s.Settings.ListedClusters, Jobs: s.Settings.ListedJobs}
			if page.Total, err = tx.CountClusters(query); err != nil {
				return page, err
			}
			page.Older = all - page.Total
		}
		page.Clusters, err = tx.Clusters(query)
		return page, err
	})
}

// EventPage is one page of a cluster's events.
type EventPage struct {
	Events []compute.Event
	Total  int // on all pages
}

// Events returns a cluster's history.
func (s *Service) Events(ctx context.Context, actor access.Actor, id string, filter compute.EventFilter) (EventPage, error) {
	return read(ctx, s, actor, access.View, id, func(tx *store.Tx, _ compute.Cluster) (page EventPage, err error) {
		if page.Total, err = tx.CountEvents(id, filter); err == nil {
			page.Events, err = tx.Events(id, filter)
		}
		return page, err
	})
}

// Runs returns a cluster's runs, newest first.
func (s *Service) Runs(ctx context.Context, actor access.Actor, id string) ([]Run, error) {
	return read(ctx, s, actor, access.View, id, func(tx *store.Tx, _ compute.Cluster) ([]Run, error) {
		engines, err := tx.Engines(id)
		runs := make([]Run, len(engines))
		for i, engine := range engines {
			nodes, nodesErr := tx.Nodes(engine.ID)
			runs[i], err = Run{Engine: engine, Nodes: nodes}, errors.Join(err, nodesErr)
		}
		return runs, err
	})
}

// Changes signals each change to a cluster, or with no id to any. A signal says nothing by itself:
// the subscriber reads again through a use case, as whoever it is.
func (s *Service) Changes(id string) (changed <-chan struct{}, cancel func()) {
	return s.Store.Changes.Subscribe(id)
}
