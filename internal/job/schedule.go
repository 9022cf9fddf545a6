package job

import (
	"cmp"
	"time"
	_ "time/tzdata" // a small host may have no zones

	"stoker/internal/fault"
)

// Schedule runs a job at the times of a Quartz expression.
type Schedule struct {
	Cron        string `json:"quartz_cron_expression"`
	Zone        string `json:"timezone_id"`
	PauseStatus string `json:"pause_status"`
}

// Paused reports whether it is set aside for now.
func (s *Schedule) Paused() bool { return s != nil && s.PauseStatus == "PAUSED" }

// Pause sets aside the schedule of a job that has one, or takes it up again.
func (j *Job) Pause(paused bool, now time.Time) {
	schedule := j.Settings.Schedule
	schedule.PauseStatus = map[bool]string{true: "PAUSED", false: "UNPAUSED"}[paused]
	j.Settings.Submitted.Set("schedule", schedule)
	j.NextRunAt, j.Version = schedule.Next(now), j.Version+1
}

// Next returns its first time after another, or zero if it has none. When the zone's clocks change, a time that is
// repeated comes once, and one that is skipped still comes. A schedule for every hour just keeps its beat.
func (s *Schedule) Next(after time.Time) time.Time {
	if s == nil || s.Paused() || len(s.problems()) > 0 {
		return time.Time{}
	}
	zone, _ := time.LoadLocation(s.Zone)
	q, _ := parseQuartz(s.Cron)
	offset := func(t time.Time) time.Duration {
		_, seconds := t.Zone()
		return time.Duration(seconds) * time.Second
	}
	for from := after.Truncate(time.Second).Add(time.Second).In(zone); ; {
		start, end := from.ZoneBounds()
		if !end.IsZero() && !end.After(from) { // as Go answers on the last day of some years far ahead
			end = from.AddDate(0, 0, 1)
		}
		until := end
		if len(q.hours) < 24 {
			if repeatedUntil := start.Add(offset(start.Add(-time.Second)) - offset(from)); !start.IsZero() && from.Before(repeatedUntil) {
				from = repeatedUntil
			}
			until = end.Add(max(0, offset(end)-offset(from)))
		}
		wall := q.first(from.UTC().Add(offset(from)))
		if wall.IsZero() {
			return wall
		}
		if at := wall.Add(-offset(from)); end.IsZero() || at.Before(until) {
			return at
		}
		from = end
	}
}

func (s *Schedule) problems() (problems fault.Problems) {
	if s == nil {
		return nil
	}
	if _, err := parseQuartz(s.Cron); err != nil {
		problems.Add("schedule.quartz_cron_expression", "must be a Quartz expression, which starts with seconds, such as 0 30 7 * * ? (%.100v)", err)
	}
	if _, err := time.LoadLocation(s.Zone); err != nil || s.Zone == "Local" {
		problems.Add("schedule.timezone_id", "there is no zone %.80q; name one such as UTC or Europe/London", s.Zone)
	}
	if status := cmp.Or(s.PauseStatus, "UNPAUSED"); status != "UNPAUSED" && !s.Paused() {
		problems.Add("schedule.pause_status", "must be PAUSED or UNPAUSED")
	}
	return problems
}
