package job

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

// State is where a run or an attempt stands, by Databricks' names.
type State string

// The states, in order.
const (
	Queued     State = "QUEUED"  // a run, behind others of its job
	Blocked    State = "BLOCKED" // an attempt, behind the tasks that it depends on
	Pending    State = "PENDING" // waiting for compute
	Running    State = "RUNNING"
	Terminated State = "TERMINATED"
	Skipped    State = "SKIPPED"
)

// Result is how one ended.
type Result string

// The results.
const (
	Success             Result = "SUCCESS"
	SuccessWithFailures Result = "SUCCESS_WITH_FAILURES"
	Failed              Result = "FAILED"
	TimedOut            Result = "TIMEDOUT"
	Canceled            Result = "CANCELED"
	UpstreamFailed      Result = "UPSTREAM_FAILED"
	Excluded            Result = "EXCLUDED"
	TooManyRuns         Result = "MAXIMUM_CONCURRENT_RUNS_REACHED"
)

// Good reports whether nothing went wrong that matters.
func (r Result) Good() bool { return r == Success || r == Excluded || r == SuccessWithFailures }

// Progress is how far a run or an attempt has come.
type Progress struct {
	State   State  `json:"state"`
	Result  Result `json:"result,omitempty"`
	Message string `json:"message,omitempty"`
	Stop    Result `json:"stop,omitempty"` // what it is being ended with

	CreatedAt time.Time `json:"created_at"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

// Ended reports whether it has a result.
func (p Progress) Ended() bool { return p.Result != "" }

// End gives it its result.
func (p *Progress) End(result Result, message string, now time.Time) {
	p.State, p.Result, p.Message, p.EndedAt = Terminated, result, message, now
	if result == Excluded || result == UpstreamFailed || result == TooManyRuns {
		p.State = Skipped
	}
}

// Duration returns how long it has been going, or went.
func (p Progress) Duration(now time.Time) time.Duration {
	if p.StartedAt.IsZero() {
		return 0
	}
	return cmp.Or(p.EndedAt, now).Sub(p.StartedAt)
}

// Run is one execution of a job's settings, as they were when it was asked for.
type Run struct {
	ID         int64
	JobID      int64 // 0 for one that was submitted on its own
	Settings   Settings
	Parameters compute.Settings
	Overrides  Overrides
	Trigger    string // ONE_TIME or PERIODIC
	Token      string
	CreatorID  int64
	Creator    string
	RunAsID    int64
	RunAs      string

	Progress
	Repairs  int
	Clusters compute.Settings // the id of each job cluster that it holds now, by key
	Attempts []Attempt
}

// Overrides are a run's parameters for every task of one kind, under Databricks' names.
type Overrides struct {
	Notebook compute.Settings `json:"notebook_params,omitempty"`
	SQL      compute.Settings `json:"sql_params,omitempty"`
	Named    compute.Settings `json:"python_named_params,omitempty"`
	Python   []Text           `json:"python_params,omitempty"`
	Jar      []Text           `json:"jar_params,omitempty"`
}

// Attempt is one try at one task. Databricks calls it the task's run.
type Attempt struct {
	ID      int64  `json:"id"` // 0 until it is saved
	Task    string `json:"task"`
	Number  int    `json:"number"` // of retries before it
	Repair  int    `json:"repair"`
	LeftOut bool   `json:"left_out,omitempty"` // of a run of only some tasks, which do not wait for it
	Progress

	NotBefore    time.Time         `json:"not_before,omitzero"`
	WaitingSince time.Time         `json:"waiting_since,omitzero"` // for room for its cluster
	ClusterID    string            `json:"cluster_id,omitempty"`
	EngineID     string            `json:"engine_id,omitempty"`
	Footprint    compute.Footprint `json:"footprint,omitzero"` // of its cluster, when it started
}

// Output is what an attempt wrote.
type Output struct {
	Log       string `json:"log"`
	Truncated bool   `json:"truncated"`
	Result    string `json:"result"` // that a notebook exited with
}

// Latest returns a task's last attempt.
func (r *Run) Latest(task string) *Attempt {
	for i := range slices.Backward(r.Attempts) {
		if r.Attempts[i].Task == task {
			return &r.Attempts[i]
		}
	}
	return nil
}

// Attempt returns the one with an id, or nil.
func (r *Run) Attempt(id int64) *Attempt {
	if i := slices.IndexFunc(r.Attempts, func(a Attempt) bool { return a.ID == id }); i >= 0 {
		return &r.Attempts[i]
	}
	return nil
}

// Telling returns the attempt that says most about the run now: one that runs, or has failed, or else the last.
func (r *Run) Telling() *Attempt {
	order := slices.Concat(r.Settings.Levels()...)
	for _, task := range order {
		if a := r.Latest(task.Key); a.State == Running || a.State == Pending || a.Ended() && !a.Result.Good() {
			return a
		}
	}
	return r.Latest(order[len(order)-1].Key)
}

// Add gives a task another attempt.
func (r *Run) Add(task string, now time.Time) *Attempt {
	r.Attempts = append(r.Attempts, Attempt{Task: task, Repair: r.Repairs, Progress: Progress{State: Blocked, CreatedAt: now}})
	return &r.Attempts[len(r.Attempts)-1]
}

// Needs reports whether a task that has not ended runs on a job cluster.
func (r *Run) Needs(clusterKey string) bool {
	return slices.ContainsFunc(r.Attempts, func(a Attempt) bool { return !a.Ended() && r.Settings.Task(a.Task).ClusterKey() == clusterKey })
}

// Cost returns an attempt's DBUs and machine cost so far. Attempts that overlap on a cluster share it equally.
func (r *Run) Cost(a Attempt, now time.Time) (dbus, price float64) {
	beside := slices.DeleteFunc(slices.Clone(r.Attempts), func(b Attempt) bool { return b.StartedAt.IsZero() || b.ClusterID != a.ClusterID })
	var edges []time.Time
	for _, b := range beside {
		edges = append(edges, b.StartedAt, cmp.Or(b.EndedAt, now))
	}
	slices.SortFunc(edges, time.Time.Compare)
	var hours float64
	for i := 1; i < len(edges); i++ {
		idle := func(b Attempt) bool { return b.StartedAt.After(edges[i-1]) || cmp.Or(b.EndedAt, now).Before(edges[i]) }
		if !a.StartedAt.IsZero() && !idle(a) {
			hours += edges[i].Sub(edges[i-1]).Hours() / float64(len(slices.DeleteFunc(slices.Clone(beside), idle)))
		}
	}
	return hours * a.Footprint.DBUPerHour, hours * a.Footprint.PricePerHour
}

var reference = regexp.MustCompile(`\{\{\s*([\w.-]+)\s*\}\}`)

const maxFilledIn = 1 << 20

// Program returns what an attempt runs, with Databricks' {{references}} filled in. One that is unknown stays as it is.
func (r *Run) Program(a Attempt) (compute.Program, error) {
	id := func(n int64) string { return strconv.FormatInt(n, 10) }
	start := r.CreatedAt.UTC()
	values := compute.Settings{
		"job.id": id(r.JobID), "job_id": id(r.JobID), "job.name": r.Settings.Name, "job.run_id": id(r.ID), "parent_run_id": id(r.ID),
		"task.name": a.Task, "task_key": a.Task, "task.run_id": id(a.ID), "run_id": id(a.ID), "task_retry_count": strconv.Itoa(a.Number),
		"task.execution_count": strconv.Itoa(a.Number + 1), "job.repair_count": strconv.Itoa(r.Repairs), "job.trigger.type": strings.ToLower(r.Trigger),
		"start_date": start.Format(time.DateOnly), "start_time": id(start.UnixMilli()),
	}
	for name, value := range map[string]any{
		"iso_date": start.Format(time.DateOnly), "iso_datetime": start.Format("2006-01-02T15:04:05"), "timestamp_ms": start.UnixMilli(),
		"year": start.Year(), "month": int(start.Month()), "day": start.Day(), "hour": start.Hour(), "minute": start.Minute(), "second": start.Second(),
		"iso_weekday": cmp.Or(int(start.Weekday()), 7), "is_weekday": start.Weekday() != time.Saturday && start.Weekday() != time.Sunday,
	} {
		values["job.start_time."+name], values["job.trigger.time."+name] = fmt.Sprint(value), fmt.Sprint(value)
	}
	budget := maxFilledIn
	fill := func(text string) string {
		return reference.ReplaceAllStringFunc(text, func(whole string) string {
			if value, known := values[reference.FindStringSubmatch(whole)[1]]; known && budget >= 0 {
				budget -= len(value)
				return value
			}
			return whole
		})
	}
	filled := compute.Settings{}
	for name, value := range r.Parameters {
		filled["job.parameters."+name] = fill(value)
	}
	values = values.Under(filled)

	p := r.Settings.Task(a.Task).Program(r.Parameters, r.Overrides)
	p.ID, p.Name, p.UserID = a.ID, r.Settings.Title()+": "+a.Task, r.RunAsID
	for i, arg := range p.Args {
		p.Args[i] = fill(arg)
	}
	for name, value := range p.Parameters {
		p.Parameters[name] = fill(value)
	}
	if budget < 0 {
		return p, fault.New(fault.Invalid, "Its {{references}} stand for over %d MiB.", maxFilledIn>>20)
	}
	return p, nil
}
