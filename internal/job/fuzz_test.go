package job

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzQuartz(f *testing.F) {
	for _, cron := range []string{"0 30 2 * * ?", "*/20 1-5 22-3 LW JAN,JUL ?", "0 0 1 ? * FRI#3 2030-2040/2", "0 0 * L-3 * ?", "0 0 0 30 2 ?"} {
		f.Add(cron, uint32(1_900_000_000), uint8(1))
	}
	f.Fuzz(func(t *testing.T, cron string, seconds uint32, zone uint8) {
		zones := []string{"UTC", "America/New_York", "Australia/Lord_Howe", "Europe/London"}
		s, after := &Schedule{Cron: cron, Zone: zones[int(zone)%len(zones)]}, time.Unix(int64(seconds), 0)
		next := s.Next(after)
		if next.IsZero() {
			return
		}
		require.True(t, next.After(after))
		for _, later := range []time.Time{after.Add(next.Sub(after) / 2), next.Add(-time.Second)} {
			require.Equal(t, next.Unix(), s.Next(later).Unix(), "it does not matter when one asks")
		}

		location, _ := time.LoadLocation(s.Zone)
		wall := next.In(location)
		if changed, _ := wall.ZoneBounds(); next.Sub(changed) > 2*time.Hour { // or it may stand for a time that was skipped
			q, _ := parseQuartz(cron)
			require.True(t, slices.Contains(q.seconds, wall.Second()) && slices.Contains(q.minutes, wall.Minute()) && slices.Contains(q.hours, wall.Hour()) &&
				slices.Contains(q.months, int(wall.Month())) && slices.Contains(q.years, wall.Year()) &&
				q.onDay(time.Date(wall.Year(), wall.Month(), wall.Day(), 0, 0, 0, 0, time.UTC)), "%v is one of its times", wall)
		}
	})
}
