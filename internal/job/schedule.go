package job

import (
	"cmp"
	"time"
	_ "time/tzdata" // a small host may have no zones

	"github.com/reugn/go-quartz/quartz"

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

// Next returns its first time after another, or zero if it has none. It counts on the zone's wall clock,
// so a time that a change of the clocks repeats comes once, and one that it skips still comes.
func (s *Schedule) Next(after time.Time) time.Time {
	if s == nil || s.Paused() || len(s.problems()) > 0 {
		return time.Time{}
	}
	zone, _ := time.LoadLocation(s.Zone)
	trigger, _ := quartz.NewCronTrigger(s.Cron)
	reread := func(t time.Time, in *time.Location) time.Time {
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, in)
	}
	for wall := reread(after.In(zone), time.UTC).UnixNano(); ; {
		var err error
		if wall, err = trigger.NextFireTime(wall); err != nil {
			return time.Time{}
		}
		if at := reread(time.Unix(0, wall).UTC(), zone); at.After(after) {
			return at
		}
	}
}

func (s *Schedule) problems() (problems fault.Problems) {
	if s == nil {
		return nil
	}
	if _, err := quartz.NewCronTrigger(s.Cron); err != nil {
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
