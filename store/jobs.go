package store

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"stoker/internal/access"
	"stoker/internal/job"
)

// NewID returns an id for a job, a run, an attempt, a statement, a context or a kernel. No two are alike.
func (tx *Tx) NewID() (int64, error) {
	return scalar[int64](tx, `UPDATE settings SET value = CAST(value + 1 AS TEXT) WHERE name = 'last_id' RETURNING CAST(value AS INTEGER)`)
}

const jobUser = `iif(run_as_id != 0, run_as_id,
	(SELECT principal_id FROM grants WHERE kind = 'jobs' AND object = CAST(jobs.id AS TEXT) AND level = 'IS_OWNER'))`

var jobs = table[job.Job]{"jobs", func(j *job.Job) []column {
	return []column{
		{"id", &j.ID}, {"settings", document{&j.Settings}}, {"version", &j.Version}, {"deleted", &j.Deleted},
		{grantsOn(access.Jobs, "CAST(jobs.id AS TEXT)"), document{&j.Grants}}, {"run_as_id", &j.RunAsID}, {nameOf(jobUser), &j.RunAs},
		{"creator_id", &j.CreatorID}, {creatorName, &j.Creator}, {"next_run_at", millis{&j.NextRunAt}}, {"created_at", millis{&j.CreatedAt}},
	}
}}

// Job returns a job, even a deleted one.
func (tx *Tx) Job(id int64) (job.Job, error) { return jobs.one(tx, "WHERE id = ?", id) }

// JobNamed is Job for an id as a request spells it.
func (tx *Tx) JobNamed(id string) (job.Job, error) {
	number, _ := strconv.ParseInt(id, 10, 64)
	return tx.Job(number)
}

func visibleJobs(c *conditions, idColumn string, visibleTo []int64) {
	c.addIf(visibleTo != nil, "CAST("+idColumn+" AS TEXT) IN "+grantedTo, access.Jobs.Path, document{visibleTo})
}

// Jobs returns a page of the jobs that some principals, or with nil admins, may see, the newest first.
func (tx *Tx) Jobs(f job.Filter, visibleTo []int64) ([]job.Job, error) {
	var c conditions
	c.add("NOT deleted")
	visibleJobs(&c, "id", visibleTo)
	c.addIf(f.Name != "", "settings ->> 'name' = ? COLLATE NOCASE", f.Name)
	c.addIf(f.Search != "", "instr(lower(settings ->> 'name'), ?)", strings.ToLower(f.Search))
	c.addIf(f.BeforeID != 0, "id < ?", f.BeforeID)
	return jobs.list(tx, c.where()+"ORDER BY id DESC LIMIT ?", append(c.args, f.Limit)...)
}

// DueJobs returns the jobs whose next run is due by a time.
func (tx *Tx) DueJobs(by time.Time) ([]job.Job, error) {
	return jobs.list(tx, "WHERE next_run_at != 0 AND next_run_at <= ?", by.UnixMilli())
}

// JobsDueAfter returns those whose next run is later than a time.
func (tx *Tx) JobsDueAfter(at time.Time) ([]job.Job, error) {
	return jobs.list(tx, "WHERE next_run_at > ?", at.UnixMilli())
}

// NextDue returns when the next scheduled run is due, or zero.
func (tx *Tx) NextDue() (at time.Time, err error) {
	ms, err := scalar[int64](tx, `SELECT coalesce(min(next_run_at), 0) FROM jobs WHERE next_run_at != 0`)
	return at, errors.Join(err, millis{&at}.Scan(ms))
}

// SaveJob stores a job.
func (tx *Tx) SaveJob(j job.Job) error {
	tx.touched[strconv.FormatInt(j.ID, 10)] = true
	return jobs.save(tx, &j)
}

var runs = table[job.Run]{"job_runs", func(r *job.Run) []column {
	return []column{
		{"id", &r.ID}, {"job_id", &r.JobID}, {"settings", document{&r.Settings}}, {"parameters", document{&r.Parameters}},
		{"overrides", document{&r.Overrides}}, {"cause", &r.Trigger}, {"token", &r.Token}, {"creator_id", &r.CreatorID}, {creatorName, &r.Creator},
		{"run_as_id", &r.RunAsID}, {nameOf("run_as_id"), &r.RunAs}, {"progress", document{&r.Progress}}, {"repairs", &r.Repairs},
		{"clusters", document{&r.Clusters}}, {"attempts", document{&r.Attempts}},
	}
}}

// Run returns the run with an id, or the one that has an attempt with it.
func (tx *Tx) Run(id int64) (job.Run, error) {
	return runs.one(tx, "WHERE id IN (?1, (SELECT run_id FROM task_outputs WHERE task_outputs.id = ?1))", id)
}

// RunByToken returns the run that was asked for with an idempotency token: of a job, or with 0 by a user.
func (tx *Tx) RunByToken(jobID, creatorID int64, token string) (job.Run, error) {
	return runs.one(tx, "WHERE token = ? AND token != '' AND job_id = ? AND (job_id != 0 OR creator_id = ?)", token, jobID, creatorID)
}

// HasActiveRuns reports whether any has not ended.
func (tx *Tx) HasActiveRuns() (bool, error) {
	return scalar[bool](tx, `SELECT EXISTS (SELECT 1 FROM job_runs WHERE ended_at = 0)`)
}

// ActiveRuns returns those that have not ended, the oldest first.
func (tx *Tx) ActiveRuns() ([]job.Run, error) { return runs.list(tx, "WHERE ended_at = 0 ORDER BY id") }

// Runs returns a page of the runs that a user with some principals, or with nil an admin, may see, the newest first.
func (tx *Tx) Runs(f job.Filter, userID int64, visibleTo []int64) ([]job.Run, error) {
	var c, visible conditions
	visibleJobs(&visible, "id", visibleTo)
	c.add("job_id IN (SELECT id FROM jobs "+visible.where()+"AND NOT deleted) OR job_id = 0 AND (creator_id = ? OR ?)", append(visible.args, userID, visibleTo == nil)...)
	c.addIf(f.JobID != 0, "job_id = ?", f.JobID)
	c.addIf(f.Submitted != nil, "(job_id = 0) = ?", f.Submitted)
	c.addIf(!f.From.IsZero(), "created_at >= ?", f.From.UnixMilli())
	c.addIf(!f.To.IsZero(), "created_at <= ?", f.To.UnixMilli())
	c.addIf(f.Active != nil, "(ended_at = 0) = ?", f.Active)
	c.addIf(f.BeforeID != 0, "id < ?", f.BeforeID)
	return runs.list(tx, c.where()+"ORDER BY id DESC LIMIT ?", append(c.args, f.Limit)...)
}

// SaveRun stores a run, and gives a new one and its new attempts their ids.
func (tx *Tx) SaveRun(r *job.Run) (err error) {
	ids := []*int64{&r.ID}
	for i := range r.Attempts {
		ids = append(ids, &r.Attempts[i].ID)
	}
	for _, id := range ids {
		if *id == 0 && err == nil {
			*id, err = tx.NewID()
		}
	}
	tx.touched[strconv.FormatInt(r.ID, 10)], tx.touched[strconv.FormatInt(r.JobID, 10)] = true, true
	return errors.Join(err, runs.save(tx, r, column{"created_at", millis{&r.CreatedAt}}, column{"ended_at", millis{&r.EndedAt}}),
		tx.exec(`INSERT OR IGNORE INTO task_outputs (id, run_id) SELECT value ->> 'id', ? FROM json_each(?)`, r.ID, document{r.Attempts}),
		tx.exec(`DELETE FROM task_outputs WHERE run_id = ? AND id NOT IN (SELECT value ->> 'id' FROM json_each(?))`, r.ID, document{r.Attempts}))
}

// DeleteRun removes a run with its outputs.
func (tx *Tx) DeleteRun(id int64) error { return tx.exec(`DELETE FROM job_runs WHERE id = ?`, id) }

// ForgetRuns removes the runs that ended before a time.
func (tx *Tx) ForgetRuns(before time.Time) error {
	return tx.exec(`DELETE FROM job_runs WHERE ended_at BETWEEN 1 AND ?`, before.UnixMilli())
}

// Output returns what an attempt that has ended wrote.
func (tx *Tx) Output(attemptID int64) (job.Output, error) {
	return only(collect(tx, `SELECT output FROM task_outputs WHERE id = ?`, []any{attemptID}, func(o *job.Output) []any { return []any{document{o}} }))
}

// SaveOutput stores it.
func (tx *Tx) SaveOutput(attemptID int64, output job.Output) error {
	return tx.exec(`UPDATE task_outputs SET output = ? WHERE id = ?`, document{output}, attemptID)
}
