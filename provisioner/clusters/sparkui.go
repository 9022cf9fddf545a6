package clusters

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
	"stoker/provisioner/logs"
	"stoker/provisioner/secrets"
	"stoker/store"
)

const (
	historyIdle       = 10 * time.Minute // after its last request, a history server stops
	historyInUse      = 90 * time.Second // and for this long it makes way for no other
	maxHistoryServers = 3
)

var errHistoryInUse = errors.New("every history server is in use")

// UI says where a run's Spark UI is served: by its driver, or once it has ended by a history server.
type UI struct {
	Endpoint
	Cluster compute.Cluster
	Run     Run
	Waiting string // why there is no endpoint yet
	AppID   string // set when a history server serves it
	Task    string // the program whose own application it is of, if any
	MayKill bool
}

// SparkUI finds a run's Spark UI, and has a history server started or kept for a run that has ended.
// RUN-TASK names that of a task which was submitted to the run as an application of its own.
func (s *Service) SparkUI(ctx context.Context, actor access.Actor, runID string) (UI, error) {
	runID, task, _ := strings.Cut(runID, "-")
	ui, err := audit.Read(ctx, s.Log, audit.Act{Actor: actor, Action: "cluster.spark-ui", Target: runID}, func(tx *store.Tx) (ui UI, err error) {
		if ui.Run, err = loadRun(tx, runID); err != nil {
			return ui, err
		}
		if ui.Cluster, err = tx.Cluster(ui.Run.ClusterID); err != nil {
			return ui, err
		}
		if !ui.Cluster.ShowsRun(actor, ui.Run.Engine) {
			return ui, fault.Conceal(noSuchRun(runID))
		}
		return ui, secrets.CheckHeld(tx, actor, ui.Run.Engine) // its pages show plans, and errors, as they are
	})
	if err != nil {
		return UI{}, err
	}
	ui.Task = task
	ui.Secrets, ui.MayKill = ui.Run.Secrets, actor.Can(access.KillJobs, ui.Cluster) || ui.Run.UserID == actor.ID

	switch driver := ui.Run.Driver(); {
	case !ui.Run.EndedAt.IsZero():
		return s.historyUI(ctx, ui)
	case driver.ID != "" && !driver.Phase.Wanted():
		ui.Waiting = "This run is ending. Its history opens in a moment."
	case driver.ListeningAt.IsZero():
		ui.Waiting = "Spark is starting."
	case task != "" && !s.isRunning(ctx, task):
		ui.Waiting = "This task has ended. Its Spark UI opens once its cluster has stopped."
	default:
		ui.NodeID = driver.ID
	}
	return ui, nil
}

func (s *Service) isRunning(ctx context.Context, programID string) bool {
	id, _ := strconv.ParseInt(programID, 10, 64)
	_, err := store.Get(ctx, s.Log.Store, func(tx *store.Tx) (compute.Program, error) { return tx.Program(id) })
	return err == nil
}

func (s *Service) historyUI(ctx context.Context, ui UI) (UI, error) {
	if _, err := s.Archive.Stat(logs.EventLog(ui.Cluster.ID, ui.Run.ID)); fault.Is(err, fault.NotFound) {
		return ui, fault.New(fault.NotFound, "This run ended before Spark had started, so it has no Spark UI. Its logs may say why.")
	}
	// Most requests write nothing: the deadline moves only once it is a minute old.
	if time.Until(ui.Run.HistoryUntil) < historyIdle-time.Minute {
		if err := s.wantHistory(ctx, ui.Run.ID); errors.Is(err, errHistoryInUse) {
			ui.Waiting = fmt.Sprintf("The Spark UIs of %d other ended runs are in use, which is the limit.", maxHistoryServers)
			return ui, nil
		} else if err != nil {
			return ui, err
		}
	}
	if server := ui.Run.latest(compute.History); server.Phase == compute.Ready {
		if report := s.Agents.Contact(server.ID).Report; report != nil {
			if ui.NodeID, ui.AppID, ui.Task = server.ID, report.Apps[ui.Task], ""; ui.AppID == "" {
				return ui, fault.New(fault.NotFound, "This task started no SparkContext, or too many have run since, so it has no Spark UI.")
			}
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
	err := s.Log.Store.Write(ctx, func(tx *store.Tx) error {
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
		changed = append(changed, wanted[min(len(wanted), maxHistoryServers):]...)
		changed = append(changed, engine)
		for _, evicted := range changed[:len(changed)-1] {
			if evicted.HistoryUntil.Sub(tx.Now) > historyIdle-historyInUse {
				return errHistoryInUse
			}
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
