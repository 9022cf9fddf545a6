package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"stoker/internal/job"
	"stoker/provisioner/clusters"
	"stoker/store"
)

// Runner fires schedules and moves runs on. Each step is one transaction, which also writes the clusters
// and programs that it asks for, so the server may die between any two.
type Runner struct {
	Store     *store.Store
	Clusters  *clusters.Service
	StartedAt time.Time // of this server
}

const (
	fallbackInterval = 15 * time.Second // also how soon a change of the clock is noticed
	longestRest      = 10 * time.Minute // of a run with no deadline, whose tasks are all under way
)

// Run takes a step after each change, until the context ends.
func (r *Runner) Run(ctx context.Context) error {
	return r.Store.Changes.Follow(ctx, "run jobs", r.Step)
}

// Step does what is due, and returns when to look again.
func (r *Runner) Step(ctx context.Context) (wakeAt time.Time, err error) {
	s, hasWork := &step{Runner: r, wakeAt: time.Now().Add(fallbackInterval)}, false
	err = r.Store.Read(ctx, func(tx *store.Tx) error {
		due, dueErr := tx.NextDue()
		restEnds, restErr := tx.RestEnds()
		restless, err := tx.HasRestlessRuns()
		s.wakeBy(due)
		s.wakeBy(restEnds)
		hasWork = restless || !due.IsZero() && !due.After(tx.Now)
		return errors.Join(dueErr, restErr, err)
	})
	if err != nil || !hasWork {
		return s.wakeAt, err
	}
	err = r.Store.Write(ctx, func(tx *store.Tx) error {
		s.tx = tx
		return cmp.Or(s.fire(), s.advanceAll())
	})
	for _, id := range s.touched {
		r.Clusters.Wake(id)
	}
	return s.wakeAt, cmp.Or(err, s.trouble)
}

// step is one transaction of the runner.
type step struct {
	*Runner
	tx      *store.Tx
	wakeAt  time.Time
	touched []string // clusters
	trouble error    // of runs that were left as they were, so that the others get on
}

func (s *step) wakeBy(deadline time.Time) {
	if !deadline.IsZero() && deadline.Before(s.wakeAt) {
		s.wakeAt = deadline
	}
}

// fire begins one run of each job that is due, however many times have passed while the server was down.
func (s *step) fire() error {
	due, err := s.tx.DueJobs(s.tx.Now)
	for _, j := range due {
		_, beginErr := begin(s.tx, j, j.UserID(), "PERIODIC", Request{})
		j.NextRunAt = j.Settings.Schedule.Next(s.tx.Now)
		err = errors.Join(err, beginErr, s.tx.SaveJob(j))
	}
	return err
}

// Realign brings back the schedules that a clock which was wrong by over a day has left far ahead.
func Realign(tx *store.Tx) error {
	tomorrow := tx.Now.Add(24 * time.Hour)
	distant, err := tx.JobsDueAfter(tomorrow)
	for _, j := range distant {
		if sooner := j.Settings.Schedule.Next(tomorrow); !sooner.IsZero() && sooner.Before(j.NextRunAt) {
			j.NextRunAt = j.Settings.Schedule.Next(tx.Now)
			err = errors.Join(err, tx.SaveJob(j))
		}
	}
	return err
}

func (s *step) advanceAll() error {
	runs, err := s.tx.RestlessRuns()
	for i := range runs {
		run := &runs[i]
		going := len(slices.DeleteFunc(slices.Clone(runs), func(other job.Run) bool {
			return other.JobID != run.JobID || other.State == job.Queued || other.Ended()
		}))
		if run.State == job.Queued && run.JobID != 0 && run.Stop == "" && going >= max(1, run.Settings.MostRuns()) {
			continue
		}
		s.trouble = errors.Join(s.trouble, s.tx.Try(func() error { return s.advance(run) }))
	}
	return err
}

func (s *step) advance(run *job.Run) error {
	changing := func() string {
		text, _ := json.Marshal([]any{run.Progress, run.Attempts, run.Clusters})
		return string(text)
	}
	before := changing()
	if run.State == job.Queued {
		run.State, run.StartedAt = job.Pending, s.tx.Now
	}
	var err error
	for i := range run.Attempts {
		if a := &run.Attempts[i]; a.State == job.Running {
			err = errors.Join(err, s.follow(a))
		}
	}
	deadline := run.Advance(s.tx.Now, s.StartedAt)
	s.wakeBy(deadline)
	for i := range run.Attempts {
		if a := &run.Attempts[i]; a.State == job.Pending && a.ID != 0 && !a.NotBefore.After(s.tx.Now) {
			err = errors.Join(err, s.start(run, a))
		}
	}
	// A task that has just failed to start gets its retry in the next step, and may want its cluster then.
	if changing() == before || run.Ended() {
		err = errors.Join(err, s.release(run))
	}
	switch {
	case err != nil:
		return err
	case changing() != before:
		return s.tx.SaveRun(run)
	case slices.ContainsFunc(run.Attempts, func(a job.Attempt) bool { return a.State == job.Pending }): // any change may give it its compute
		return nil
	}
	return s.tx.Rest(run.ID, cmp.Or(deadline, s.tx.Now.Add(longestRest)))
}

// release ends the job clusters that no task is left for.
func (s *step) release(run *job.Run) error {
	for key, id := range run.Clusters {
		if run.Needs(key) {
			continue
		}
		if err := clusters.Finish(s.tx, id); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		delete(run.Clusters, key)
		s.touched = append(s.touched, id)
	}
	return nil
}
