package store

import (
	"time"

	"stoker/internal/compute"
)

var events = table[compute.Event]{"events", func(e *compute.Event) []column {
	return []column{
		{"id", &e.ID}, {"cluster_id", &e.ClusterID}, {"at", millis{&e.At}}, {"type", &e.Type}, {"details", document{&e.Details}},
	}
}}

// AddEvents appends to clusters' histories.
func (tx *Tx) AddEvents(added ...compute.Event) error {
	for _, e := range added {
		tx.touched[e.ClusterID] = true
		err := tx.exec(`INSERT INTO events (cluster_id, at, type, details) VALUES (?, ?, ?, ?)`,
			e.ClusterID, e.At.UnixMilli(), e.Type, document{e.Details})
		if err != nil {
			return err
		}
	}
	return nil
}

// Events returns a page of a cluster's events.
func (tx *Tx) Events(clusterID string, f compute.EventFilter) ([]compute.Event, error) {
	c := eventConditions(clusterID, f)
	c.addIf(f.AfterID != 0 && f.Ascending, "id > ?", f.AfterID)
	c.addIf(f.AfterID != 0 && !f.Ascending, "id < ?", f.AfterID)
	return events.page(tx, c, "id"+direction(!f.Ascending), f.Limit, f.Offset)
}

// CountEvents returns how many of a cluster's events match, on all pages.
func (tx *Tx) CountEvents(clusterID string, f compute.EventFilter) (int, error) {
	c := eventConditions(clusterID, f)
	if f.From.IsZero() && f.To.IsZero() {
		return scalar[int](tx, "SELECT coalesce(sum(total), 0) FROM event_counts "+c.where(), c.args...)
	}
	return scalar[int](tx, "SELECT count(*) FROM events "+c.where(), c.args...)
}

func eventConditions(clusterID string, f compute.EventFilter) (c conditions) {
	c.add("cluster_id = ?", clusterID)
	if len(f.Types) == 1 { // its index has them in order
		c.add("type = ?", f.Types[0])
	}
	c.addIf(len(f.Types) > 1, "type IN (SELECT value FROM json_each(?))", document{f.Types})
	c.addIf(!f.From.IsZero(), "at >= ?", f.From.UnixMilli())
	c.addIf(!f.To.IsZero(), "at <= ?", f.To.UnixMilli())
	return c
}

// ForgetEvents removes the events from before a time.
func (tx *Tx) ForgetEvents(before time.Time) error {
	return tx.exec(`DELETE FROM events WHERE at < ?`, before.UnixMilli())
}
