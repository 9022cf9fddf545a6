package job

import (
	"slices"
	"time"

	"stoker/internal/compute"
)

// tally counts how the tasks that one depends on have ended. Those that were excluded are in neither.
type tally struct{ succeeded, failed int }

// conditions say, for each run_if, what becomes of a task that is not to run, or "" if it is.
var conditions = map[string]func(tally) Result{
	"":                     allSucceeded,
	"ALL_SUCCESS":          allSucceeded,
	"NONE_FAILED":          allSucceeded,
	"ALL_DONE":             func(tally) Result { return "" },
	"AT_LEAST_ONE_SUCCESS": func(t tally) Result { return unless(t.succeeded > 0, UpstreamFailed) },
	"AT_LEAST_ONE_FAILED":  func(t tally) Result { return unless(t.failed > 0, Excluded) },
	"ALL_FAILED":           func(t tally) Result { return unless(t.succeeded == 0, Excluded) },
}

func allSucceeded(t tally) Result { return unless(t.failed == 0, UpstreamFailed) }

func unless(met bool, otherwise Result) Result {
	if met {
		return ""
	}
	return otherwise
}

// These keep a task that fails at once, and is retried without limit, from filling the database.
const (
	longestBackOff = time.Minute
	keptRetries    = 20
)

// Advance takes a started run as far as it goes without compute: it applies timeouts, adds retries, lets tasks
// follow the ones that they depend on, and ends the run. It returns its next deadline, or zero. A run's time does
// not count from before the server's own start, since no task could follow another while that was away.
func (r *Run) Advance(now, since time.Time) (wakeAt time.Time) {
	passed := func(deadline time.Time) bool {
		if deadline.After(now) && (wakeAt.IsZero() || deadline.Before(wakeAt)) {
			wakeAt = deadline
		}
		return !deadline.After(now)
	}
	overdue := func(p Progress, seconds compute.Count) bool {
		return seconds > 0 && p.Stop == "" && !p.StartedAt.IsZero() && passed(p.StartedAt.Add(time.Duration(seconds)*time.Second))
	}
	counted := r.Progress
	if counted.StartedAt.Before(since) {
		counted.StartedAt = since
	}
	if overdue(counted, r.Settings.TimeoutSeconds) {
		r.Stop, r.Message = TimedOut, "It ran past its timeout."
	}

	for _, task := range slices.Concat(r.Settings.Levels()...) {
		a := r.Latest(task.Key)
		switch {
		case a.State == Running && r.Stop != "" && a.Stop == "":
			a.Stop = r.Stop
		case a.State == Running && overdue(a.Progress, task.TimeoutSeconds):
			a.Stop = TimedOut
		case a.State == Running:
		case !a.Ended() && r.Stop != "":
			a.End(Canceled, r.Message, now)
		case a.State == Blocked:
			r.unblock(task, a, now)
		case a.State == Pending:
			passed(a.NotBefore)
		case r.Stop == "" && a.Repair == r.Repairs && task.retries(*a):
			number := a.Number + 1
			pause := max(min(time.Duration(number)*time.Second, longestBackOff), time.Duration(task.RetryMillis)*time.Millisecond)
			r.Attempts = slices.DeleteFunc(r.Attempts, func(old Attempt) bool {
				return old.Task == task.Key && old.Number > 0 && old.Number <= number-keptRetries
			})
			a = r.Add(task.Key, now)
			a.State, a.Number, a.NotBefore = Pending, number, now.Add(pause)
			passed(a.NotBefore)
		}
	}
	r.conclude(now)
	return wakeAt
}

func (t Task) retries(a Attempt) bool {
	return (a.Result == Failed || a.Result == TimedOut && bool(t.RetryOnTimeout)) && (t.MaxRetries < 0 || a.Number < int(t.MaxRetries))
}

func (r *Run) unblock(task Task, a *Attempt, now time.Time) {
	var before tally
	for _, key := range task.Needs() {
		switch needed := r.Latest(key); {
		case !needed.Ended():
			return
		case needed.Result == Success || needed.LeftOut:
			before.succeeded++
		case needed.Result != Excluded:
			before.failed++
		}
	}
	switch instead := conditions[task.RunIf](before); {
	case bool(task.Disabled):
		a.End(Excluded, "It is disabled.", now)
	case len(task.DependsOn) > 0 && before == tally{}:
		a.End(Excluded, "Every task that it depends on was excluded.", now)
	case len(task.DependsOn) == 0 || instead == "":
		a.State = Pending
	case instead == Excluded:
		a.End(Excluded, "Its run_if was not met.", now)
	default:
		a.End(instead, "A task that it depends on did not succeed.", now)
	}
}

// conclude judges a run by the tasks that no other depends on.
func (r *Run) conclude(now time.Time) {
	result, message := Success, ""
	for _, task := range slices.Concat(r.Settings.Levels()...) {
		a := r.Latest(task.Key)
		isLast := !slices.ContainsFunc(r.Settings.Tasks, func(other Task) bool {
			return slices.Contains(other.Needs(), task.Key) && !bool(other.Disabled) && !r.Latest(other.Key).LeftOut
		})
		switch {
		case !a.Ended():
			return
		case a.Result.Good():
			continue
		case isLast:
			result = Failed
		case result == Success:
			result = SuccessWithFailures
		}
		if message == "" {
			message = "The task " + task.Key + " did not succeed. " + a.Message
		}
	}
	if r.Stop != "" {
		result, message = r.Stop, r.Message
	}
	r.End(result, message, now)
}

// Repair gives another attempt to some of an ended run's tasks, or with none named to all that did not succeed,
// and to those after them that did not.
func (r *Run) Repair(tasks []string, withDependents bool, now time.Time) (again []string) {
	r.Repairs++
	for _, task := range slices.Concat(r.Settings.Levels()...) {
		result := r.Latest(task.Key).Result
		follows := slices.ContainsFunc(task.Needs(), func(key string) bool { return slices.Contains(again, key) })
		if slices.Contains(tasks, task.Key) || len(tasks) == 0 && !result.Good() || follows && (withDependents || result != Success && !r.Latest(task.Key).LeftOut) {
			again = append(again, task.Key)
			r.Add(task.Key, now)
		}
	}
	r.Progress = Progress{State: Queued, CreatedAt: r.CreatedAt}
	return again
}
