package clusters

import (
	"context"
	"errors"
	"time"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/logs"
	"stoker/store"
)

// Endpoint is where a gateway sends a call, with the secrets that the port there asks for.
type Endpoint struct {
	NodeID  string
	Secrets compute.Secrets
}

// Attach returns the driver on which the actor's code is to run. It waits for a cluster that is starting.
func (s *Service) Attach(ctx context.Context, actor access.Actor, id string) (Endpoint, error) {
	changed, cancel := s.Changes(id)
	defer cancel()
	for {
		detail, err := read(ctx, s, actor, access.RunCode, id, loadDetail)
		switch {
		case err != nil:
			return Endpoint{}, err
		case detail.State.Serving():
			return Endpoint{NodeID: detail.Run.Driver().ID, Secrets: detail.Run.Secrets}, nil
		case !detail.State.Starting():
			return Endpoint{}, fault.New(fault.WrongState, "Cluster %s is %s. %s", id, detail.State, detail.StateMessage)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return Endpoint{}, ctx.Err()
		}
	}
}

const (
	historyIdle       = 10 * time.Minute // after its last request, a history server stops
	maxHistoryServers = 3
)

// UI says where a run's Spark UI is served: by its driver, or once it has ended by a history server.
type UI struct {
	Endpoint
	Cluster compute.Cluster
	Run     Run
	Waiting string // why there is no endpoint yet
	AppID   string // set when a history server serves it
	MayKill bool
}

// SparkUI finds a run's Spark UI, and has a history server started or kept for a run that has ended.
func (s *Service) SparkUI(ctx context.Context, actor access.Actor, runID string) (UI, error) {
	ui, err := store.Get(ctx, s.Store, func(tx *store.Tx) (ui UI, err error) {
		if ui.Run, err = loadRun(tx, runID); err != nil {
			return ui, err
		}
		if ui.Cluster, err = authorize(tx, actor, access.View, ui.Run.ClusterID); fault.Is(err, fault.NotFound) {
			err = noSuchRun(runID)
		}
		return ui, err
	})
	if err != nil {
		return UI{}, err
	}
	ui.Secrets, ui.MayKill = ui.Run.Secrets, actor.Can(access.KillJobs, ui.Cluster)

	switch driver := ui.Run.Driver(); {
	case !ui.Run.EndedAt.IsZero():
		return s.historyUI(ctx, ui)
	case driver.ID != "" && !driver.Phase.Wanted():
		ui.Waiting = "This run is ending. Its history opens in a moment."
	case driver.ListeningAt.IsZero():
		ui.Waiting = "Spark is starting."
	default:
		ui.NodeID = driver.ID
	}
	return ui, nil
}

func (s *Service) historyUI(ctx context.Context, ui UI) (UI, error) {
	if _, err := s.Archive.Stat(logs.EventLog(ui.Cluster.ID, ui.Run.ID)); fault.Is(err, fault.NotFound) {
		return ui, fault.New(fault.NotFound, "This run ended before Spark had started, so it has no Spark UI. Its logs may say why.")
	}
	// Most requests write nothing: the deadline moves only once it is a minute old.
	if time.Until(ui.Run.HistoryUntil) < historyIdle-time.Minute {
		if err := s.wantHistory(ctx, ui.Run.ID); err != nil {
			return ui, err
		}
	}
	if server := ui.Run.latest(compute.History); server.Phase == compute.Ready {
		if report := s.Agents.Contact(server.ID).Report; report != nil {
			ui.NodeID, ui.AppID = server.ID, report.AppID
			return ui, nil
		}
	}
	ui.Waiting = "Starting a history server for this run."
	return ui, nil
}

// wantHistory keeps a run's history server, in place of the least recently used if there are too many.
// If the last one failed, it says so once, and the next request tries again.
func (s *Service) wantHistory(ctx context.Context, runID string) error {
	var failure *compute.Termination
	var changed []compute.Engine
	err := s.Store.Write(ctx, func(tx *store.Tx) error {
		engine, err := tx.Engine(runID)
		if err != nil {
			return err
		}
		if failure, engine.HistoryFailure = engine.HistoryFailure, nil; failure == nil {
			engine.HistoryUntil = tx.Now.Add(historyIdle)
		}
		if err := tx.SaveEngine(engine); err != nil {
			return err
		}
		wanted, err := tx.EnginesWithHistory()
		changed = append(wanted[min(len(wanted), maxHistoryServers):], engine)
		for _, evicted := range changed[:len(changed)-1] {
			evicted.HistoryUntil = time.Time{}
			err = errors.Join(err, tx.SaveEngine(evicted))
		}
		return err
	})
	for _, engine := range changed {
		s.Wake(engine.ClusterID)
	}
	if err == nil && failure != nil {
		return fault.New(fault.WrongState, "%s %s Reload to try again.", failure.Message, failure.Output)
	}
	return err
}
