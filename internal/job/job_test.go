package job_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/internal/job"
)

func fields(t *testing.T, text string) compute.Fields {
	t.Helper()
	parsed, err := compute.ParseFields([]byte(text))
	require.NoError(t, err)
	return parsed
}

func TestSchedulesFollowTheZonesWallClock(t *testing.T) {
	for _, c := range []struct {
		cron, zone, after string
		want              []string
	}{
		{"0 30 1 * * ?", "Europe/London", "2027-10-30T12:00:00Z", []string{"10-31 00:30", "11-01 01:30"}}, // it comes twice that night
		{"0 30 1 * * ?", "Europe/London", "2027-03-27T12:00:00Z", []string{"03-28 01:30", "03-29 00:30"}}, // and not at all on this
		{"0 30 2 * * ?", "America/New_York", "2027-03-13T12:00:00Z", []string{"03-14 07:30", "03-15 06:30"}},
		{"0 30 1 * * ?", "America/New_York", "2027-11-06T12:00:00Z", []string{"11-07 05:30", "11-08 06:30"}},
		{"0 0 * * * ?", "America/New_York", "2027-11-07T04:30:00Z", []string{"11-07 05:00", "11-07 06:00", "11-07 07:00"}},
		{"0 0 * * * ?", "America/New_York", "2027-03-14T05:30:00Z", []string{"03-14 06:00", "03-14 07:00", "03-14 08:00"}},
		{"0 0 9 ? * 2", "UTC", "2027-01-01T00:00:00Z", []string{"01-04 09:00", "01-11 09:00"}}, // Quartz counts from Sunday
		{"0 0 0 31 * ?", "UTC", "2027-02-01T00:00:00Z", []string{"03-31 00:00", "05-31 00:00"}},
		{"0 0 9,17 LW * ?", "UTC", "2027-02-01T00:00:00Z", []string{"02-26 09:00", "02-26 17:00", "03-31 09:00"}},
		{"0 0 0 1w * ?", "UTC", "2027-04-02T00:00:00Z", []string{"05-03 00:00", "06-01 00:00"}},
		{"0 0/45 23-0 ? * 6L", "UTC", "2027-01-01T00:00:00Z", []string{"01-29 00:00", "01-29 00:45", "01-29 23:00"}},
		{"0 0 0 ? * SAT-MON", "UTC", "2027-01-01T00:00:00Z", []string{"01-02 00:00", "01-03 00:00", "01-04 00:00", "01-09 00:00"}},
		{"0 0 9 1 7 ? 2150", "Europe/London", "2027-01-01T00:00:00Z", []string{"07-01 08:00"}},
		{"0 0 0 ? 6 6#5 2027", "UTC", "2027-01-01T00:00:00Z", []string{"01-01 00:00"}}, // never
		{"0 0 9 L * ?", "UTC", "2027-02-01T00:00:00Z", []string{"02-28 09:00", "03-31 09:00"}},
		{"0 0 9 ? * FRI#2 2027", "Asia/Kolkata", "2027-01-01T00:00:00Z", []string{"01-08 03:30", "02-12 03:30"}},
	} {
		at, err := time.Parse(time.RFC3339, c.after)
		require.NoError(t, err)
		for _, want := range c.want {
			at = (&job.Schedule{Cron: c.cron, Zone: c.zone}).Next(at)
			require.Equal(t, want, at.UTC().Format("01-02 15:04"), c)
		}
	}
}

func TestRunIfDecidesWhatFollows(t *testing.T) {
	for runIf, want := range map[string][3]job.Result{ // after two successes, one of each, and two failures
		"ALL_SUCCESS":          {"", job.UpstreamFailed, job.UpstreamFailed},
		"NONE_FAILED":          {"", job.UpstreamFailed, job.UpstreamFailed},
		"ALL_DONE":             {"", "", ""},
		"AT_LEAST_ONE_SUCCESS": {"", "", job.UpstreamFailed},
		"AT_LEAST_ONE_FAILED":  {job.Excluded, "", ""},
		"ALL_FAILED":           {job.Excluded, job.Excluded, ""},
	} {
		for failures, result := range want {
			settings, _ := job.Read(fields(t, `{"tasks": [{"task_key": "a"}, {"task_key": "b"},
				{"task_key": "c", "run_if": "`+runIf+`", "depends_on": [{"task_key": "a"}, {"task_key": "b"}]}]}`))
			run, now := job.Run{Settings: settings}, time.Now()
			for i, key := range []string{"a", "b"} {
				run.Add(key, now).End(map[bool]job.Result{true: job.Failed, false: job.Success}[i < failures], "", now)
			}
			run.Add("c", now)
			run.Advance(now, now)
			require.Equal(t, result, run.Latest("c").Result, "%s after %d failures", runIf, failures)
		}
	}
}

func TestEveryMistakeIsNamedAtOnce(t *testing.T) {
	settings, problems := job.Read(fields(t, `{"git_source": {"git_url": "x"}, "schedule": {"quartz_cron_expression": "0 7 * * *", "timezone_id": "Mars"},
		"tasks": [{"task_key": "a", "dbt_task": {}, "job_cluster_key": "none", "depends_on": [{"task_key": "z"}], "libraries": [{"egg": "/a.egg"}]}]}`))
	require.Empty(t, problems)
	var named []string
	for _, problem := range settings.Validate() {
		named = append(named, problem.Field)
	}
	require.ElementsMatch(t, []string{
		"git_source", "schedule.quartz_cron_expression", "schedule.timezone_id", "tasks.a.dbt_task", "tasks.a.job_cluster_key", "tasks.a.depends_on", "tasks.a.libraries",
	}, named)

	for _, cron := range []string{"0 0 25,26 * * ?", "0 0 0 ? * 0,6", "0 0 0 1 * MON", "0 0/0 * * * ?", "0 0 0 1 1 ? 2999", "0 0 0 L,1 * ?", "0 , * * * ?"} {
		require.True(t, job.Settings{Schedule: &job.Schedule{Cron: cron}}.Validate().Has("schedule.quartz_cron_expression"), cron)
	}

	task := `{"task_key": "%s", "notebook_task": {"notebook_path": "/n"}, "depends_on": [{"task_key": "%s"}]}`
	settings, _ = job.Read(fields(t, `{"tasks": [`+fmt.Sprintf(task+","+task, "a", "b", "b", "a")+`]}`))
	require.ErrorContains(t, settings.Validate().Err(), "in a circle")
}

func TestAnUpdateMergesTasksByKey(t *testing.T) {
	merged, _ := json.Marshal(job.Merge(
		fields(t, `{"name": "n", "schedule": {}, "tasks": [{"task_key": "a", "x": 1}, {"task_key": "b"}, {"task_key": "c"}]}`),
		fields(t, `{"name": "m", "tasks": [{"task_key": "d"}, {"task_key": "a", "y": 2}]}`), []string{"schedule", "tasks/b"}))
	require.JSONEq(t, `{"name": "m", "tasks": [{"task_key": "a", "y": 2}, {"task_key": "c"}, {"task_key": "d"}]}`, string(merged))
}

func TestTasksThatOverlapShareTheirClustersCost(t *testing.T) {
	start := time.Now()
	attempt := func(from, to time.Duration) job.Attempt {
		return job.Attempt{ClusterID: "c", Footprint: compute.Footprint{DBUPerHour: 2}, Progress: job.Progress{StartedAt: start.Add(from * time.Hour), EndedAt: start.Add(to * time.Hour)}}
	}
	run := job.Run{Attempts: []job.Attempt{attempt(0, 3), attempt(2, 4)}}
	for i, want := range []float64{5, 3} {
		dbus, _ := run.Cost(run.Attempts[i], start)
		require.InDelta(t, want, dbus, 1e-9)
	}
}
