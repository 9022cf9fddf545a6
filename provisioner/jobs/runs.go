package jobs

import (
	"cmp"
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/internal/job"
	"stoker/provisioner/audit"
	"stoker/store"
)

// Request asks for a run.
type Request struct {
	Parameters compute.Settings
	Overrides  job.Overrides
	Only       []string // the tasks to run, unless all
	Token      string   // a repeat with the same token gets the same run
}

// RunNow runs a job, with the rights of its user and not the actor's.
func (s *Service) RunNow(ctx context.Context, actor access.Actor, id int64, request Request) (runID int64, err error) {
	err = s.modify(ctx, actor, access.RunJob, "run", id, func(tx *store.Tx, j *job.Job, act *audit.Act) error {
		earlier, err := tx.RunByToken(id, actor.ID, request.Token)
		if runID = earlier.ID; !errors.Is(err, store.ErrNotFound) {
			return err
		}
		user, err := runAs(tx, j.UserID())
		problems := unknownTasks(j.Settings, "only", request.Only)
		if err == nil {
			err = s.check(tx, user, j.Settings, &problems)
		}
		if err := cmp.Or(err, problems.Err()); err != nil {
			return err
		}
		runID, err = begin(tx, *j, actor.ID, "ONE_TIME", request)
		act.Detail += ": run " + text(runID)
		return err
	})
	return runID, err
}

// Submit runs settings once, without saving them as a job.
func (s *Service) Submit(ctx context.Context, actor access.Actor, fields compute.Fields, token string) (runID int64, err error) {
	err = s.Log.Change(ctx, audit.Act{Actor: actor, Action: "job.submit"}, func(tx *store.Tx, act *audit.Act) error {
		earlier, err := tx.RunByToken(0, actor.ID, token)
		if runID = earlier.ID; !errors.Is(err, store.ErrNotFound) || actor.ID == 0 {
			return cmp.Or(actor.RequireUser(), err)
		}
		unsaved := job.Job{Grants: access.Grants{actor.ID: access.IsOwner}}
		if err := s.accept(tx, actor, &unsaved, fields); err != nil {
			return err
		}
		runID, err = begin(tx, unsaved, actor.ID, "ONE_TIME", Request{Token: token})
		act.Target, act.Detail = text(runID), unsaved.Settings.Title()
		return err
	})
	return runID, err
}

func unknownTasks(settings job.Settings, field string, keys []string) (problems fault.Problems) {
	for _, key := range keys {
		if settings.Task(key).Key == "" {
			problems.Add(field, "there is no task %.100q", key)
		}
	}
	return problems
}

// maxQueued is the most runs that wait behind a job's active ones.
const maxQueued = 100

// begin saves a new run, for the runner to start.
func begin(tx *store.Tx, j job.Job, creatorID int64, trigger string, request Request) (int64, error) {
	run := job.Run{
		JobID: j.ID, Settings: j.Settings, Parameters: j.Settings.Defaults().Under(request.Parameters), Overrides: request.Overrides, Trigger: trigger, Token: request.Token, CreatorID: creatorID, RunAsID: j.UserID(),
		Progress: job.Progress{State: job.Queued, CreatedAt: tx.Now},
	}
	most := j.Settings.MostRuns()
	if j.Settings.Queues() {
		most += maxQueued
	}
	active, err := tx.Runs(job.Filter{JobID: j.ID, Active: new(true), Limit: most}, 0, nil)
	if j.ID != 0 && len(active) >= most {
		run.End(job.TooManyRuns, "The job has as many runs as it allows at once.", tx.Now)
	}
	for _, task := range j.Settings.Tasks {
		if a := run.Add(task.Key, tx.Now); run.Ended() || len(request.Only) > 0 && !slices.Contains(request.Only, task.Key) {
			a.End(job.Excluded, "It was not part of this run.", tx.Now)
			a.LeftOut = true
		}
	}
	err = errors.Join(err, tx.SaveRun(&run))
	return run.ID, err
}

// Detail is a run with the job that decides who may do what to it. For a submitted run, that stands in for one.
type Detail struct {
	job.Run
	Job job.Job
}

func authorizeRun(tx *store.Tx, actor access.Actor, action access.Action, id int64) (d Detail, err error) {
	missing := fault.New(fault.NotFound, "Run %d does not exist", id)
	if d.Run, err = tx.Run(id); errors.Is(err, store.ErrNotFound) {
		return d, missing
	}
	if d.Job.Grants = (access.Grants{d.CreatorID: access.IsOwner}); err == nil && d.JobID != 0 {
		d.Job, err = tx.Job(d.JobID)
	}
	if err = cmp.Or(err, actor.Check(action, d.Job)); fault.Is(err, fault.NotFound) {
		err = fault.Conceal(missing)
	}
	return d, err
}

// GetRun returns the run with an id, or the one that has an attempt with it.
func (s *Service) GetRun(ctx context.Context, actor access.Actor, id int64) (Detail, error) {
	return audit.Read(ctx, s.Log, audit.Act{Actor: actor, Action: "job.read", Target: text(id)}, func(tx *store.Tx) (Detail, error) {
		return authorizeRun(tx, actor, access.ViewJob, id)
	})
}

// Runs returns a page of the runs that the actor may see.
func (s *Service) Runs(ctx context.Context, actor access.Actor, filter job.Filter) ([]job.Run, error) {
	return audit.Read(ctx, s.Log, audit.Act{Actor: actor, Action: "job.read", Target: text(filter.JobID)}, func(tx *store.Tx) (runs []job.Run, err error) {
		if err = actor.RequireUser(); err == nil && filter.JobID != 0 {
			_, err = authorize(tx, actor, access.ViewJob, filter.JobID)
		}
		if err != nil {
			return nil, err
		}
		return tx.Runs(filter, actor.ID, actor.Reach())
	})
}

// Output returns what an attempt has written so far, or with a run's id its only task's. The log takes Can Manage Run.
func (s *Service) Output(ctx context.Context, actor access.Actor, id int64) (attempt job.Attempt, output job.Output, err error) {
	_, err = audit.Read(ctx, s.Log, audit.Act{Actor: actor, Action: "job.read", Target: text(id)}, func(tx *store.Tx) (Detail, error) {
		d, err := authorizeRun(tx, actor, access.ViewJob, id)
		if err != nil {
			return d, err
		}
		if id == d.ID && len(d.Settings.Tasks) > 1 {
			return d, fault.New(fault.Invalid, "Run %d has several tasks. Ask for the output of one, by its own run_id.", id)
		}
		if attempt = *cmp.Or(d.Attempt(id), &d.Attempts[len(d.Attempts)-1]); attempt.Ended() {
			output, err = tx.Output(attempt.ID)
		} else {
			output, err = readOutput(s.Clusters.Archive, attempt)
		}
		if !actor.Can(access.RunJob, d.Job) {
			output.Log, output.Truncated = "", false
		}
		return d, err
	})
	return attempt, output, err
}

func (s *Service) modifyRun(ctx context.Context, actor access.Actor, action access.Action, verb string, id int64, apply func(*store.Tx, *Detail, *audit.Act) error) error {
	return s.Log.Change(ctx, audit.Act{Actor: actor, Action: "job." + verb, Target: text(id)}, func(tx *store.Tx, act *audit.Act) error {
		d, err := authorizeRun(tx, actor, action, id)
		if err != nil {
			return err
		}
		act.Detail = d.Settings.Title()
		return apply(tx, &d, act)
	})
}

// Cancel ends a run, or one of its attempts. For one that has ended, it succeeds and changes nothing.
func (s *Service) Cancel(ctx context.Context, actor access.Actor, id int64) error {
	return s.modifyRun(ctx, actor, access.RunJob, "cancel", id, func(tx *store.Tx, d *Detail, _ *audit.Act) error {
		switch a := d.Attempt(id); {
		case a == nil:
			cancel(&d.Run, actor)
		case a.State == job.Running:
			a.Stop = job.Canceled
		case !a.Ended():
			a.End(job.Canceled, "Canceled by "+actor.Name+".", tx.Now)
		}
		return tx.SaveRun(&d.Run)
	})
}

func cancel(run *job.Run, actor access.Actor) {
	if !run.Ended() && run.Stop == "" {
		run.Stop, run.Message = job.Canceled, "Canceled by "+actor.Name+"."
	}
}

// CancelAll cancels every active run of a job, or only those that are queued.
func (s *Service) CancelAll(ctx context.Context, actor access.Actor, id int64, onlyQueued bool) error {
	return s.modify(ctx, actor, access.RunJob, "cancel", id, func(tx *store.Tx, _ *job.Job, _ *audit.Act) error { return cancelAll(tx, actor, id, onlyQueued) })
}

func cancelAll(tx *store.Tx, actor access.Actor, jobID int64, onlyQueued bool) error {
	active, err := tx.Runs(job.Filter{JobID: jobID, Active: new(true), Limit: math.MaxInt32}, 0, nil)
	for _, run := range active {
		if !onlyQueued || run.State == job.Queued {
			cancel(&run, actor)
			err = errors.Join(err, tx.SaveRun(&run))
		}
	}
	return err
}

// Repairing says what to run again. With no tasks, it is all that did not succeed.
type Repairing struct {
	Tasks          []string
	WithDependents bool
	Parameters     compute.Settings
	Overrides      job.Overrides // in place of the run's, unless empty
}

// Repair runs tasks of an ended run again, under its job's present settings if those have the same tasks. It returns the repair's number.
func (s *Service) Repair(ctx context.Context, actor access.Actor, id int64, how Repairing) (number int, err error) {
	err = s.modifyRun(ctx, actor, access.RunJob, "repair", id, func(tx *store.Tx, d *Detail, act *audit.Act) error {
		if d.State != job.Terminated {
			return fault.New(fault.WrongState, "Run %d is %s. Only a run that has terminated can be repaired.", d.ID, d.State)
		}
		if now := d.Job.Settings; d.JobID != 0 {
			// What it ran may since have been taken out of the job, or be meant for another user's rights.
			if len(now.Tasks) != len(d.Settings.Tasks) || slices.ContainsFunc(now.Tasks, func(t job.Task) bool { return d.Latest(t.Key) == nil }) {
				return fault.New(fault.Invalid, "The job's tasks have changed since run %d. Run the job anew.", d.ID)
			}
			d.Settings, d.RunAsID = now, d.Job.UserID()
		}
		if err := unknownTasks(d.Settings, "rerun_tasks", how.Tasks).Err(); err != nil {
			return err
		}
		again := d.Repair(how.Tasks, how.WithDependents, tx.Now)
		if len(again) == 0 {
			return fault.New(fault.Invalid, "Run %d has no task that did not succeed.", d.ID)
		}
		if !reflect.ValueOf(how.Overrides).IsZero() {
			d.Overrides = how.Overrides
		}
		d.Parameters, number, act.Detail = d.Parameters.Under(how.Parameters), d.Repairs, act.Detail+": "+strings.Join(again, ", ")
		return tx.SaveRun(&d.Run)
	})
	return number, err
}

// DeleteRun removes a run that has ended.
func (s *Service) DeleteRun(ctx context.Context, actor access.Actor, id int64) error {
	return s.modifyRun(ctx, actor, access.ManageJob, "delete-run", id, func(tx *store.Tx, d *Detail, _ *audit.Act) error {
		if !d.Ended() || d.ID != id {
			return fault.New(fault.WrongState, "Only a whole run that has ended can be deleted.")
		}
		return tx.DeleteRun(id)
	})
}
