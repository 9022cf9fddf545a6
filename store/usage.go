package store

import (
	"time"

	"stoker/internal/usage"
)

var spans = table[usage.Span]{"usage", func(s *usage.Span) []column {
	return []column{
		{"id", &s.ID}, {"node_id", &s.NodeID}, {"user_id", &s.UserID}, {nameOf("user_id"), &s.User}, {"meter", document{&s.Meter}},
		{"started_at", millis{&s.StartedAt}}, {"ended_at", millis{&s.EndedAt}},
	}
}}

// OpenSpans returns those of these nodes that have not ended.
func (tx *Tx) OpenSpans(nodeIDs []string) ([]usage.Span, error) {
	return spans.list(tx, "INDEXED BY usage_open WHERE ended_at = 0 AND node_id IN (SELECT value FROM json_each(?))", document{nodeIDs})
}

// SaveSpan begins a new span, or ends one that has an id.
func (tx *Tx) SaveSpan(s usage.Span) error {
	if s.ID != 0 {
		return tx.exec(`UPDATE usage SET ended_at = ? WHERE id = ?`, millis{&s.EndedAt}, s.ID)
	}
	return tx.exec(`INSERT INTO usage (node_id, user_id, meter, started_at, ended_at) VALUES (?, ?, ?, ?, 0)`, s.NodeID, s.UserID, document{s.Meter}, millis{&s.StartedAt})
}

// EachSpan goes through the spans of a user, or with 0 of all, that touch a range, oldest first.
func (tx *Tx) EachSpan(userID int64, from, to time.Time, visit func(usage.Span)) error {
	const batch = 5000
	after, err := scalar[int64](tx, `SELECT coalesce(min(id) - 1, -1) FROM usage WHERE id IN (SELECT id FROM usage WHERE ended_at = 0 UNION ALL SELECT id FROM usage WHERE ended_at > ?)`, from.UnixMilli())
	for page := []usage.Span(nil); err == nil && after >= 0; after = page[batch-1].ID {
		page, err = spans.list(tx, "NOT INDEXED WHERE id > ?1 AND ?2 IN (0, user_id) AND (ended_at = 0 OR ended_at > ?3) AND started_at < ?4 ORDER BY id LIMIT ?5",
			after, userID, from.UnixMilli(), to.UnixMilli(), batch)
		for _, span := range page {
			visit(span)
		}
		if len(page) < batch {
			break
		}
	}
	return err
}

// ForgetUsage removes the spans that ended before a time.
func (tx *Tx) ForgetUsage(before time.Time) error {
	return tx.exec(`DELETE FROM usage WHERE ended_at BETWEEN 1 AND ?`, before.UnixMilli())
}

// MeteredNodeIDs returns the nodes that have a span which has not ended.
func (tx *Tx) MeteredNodeIDs() ([]string, error) {
	return scalars[string](tx, `SELECT node_id FROM usage WHERE ended_at = 0`)
}

// Heartbeat records that a server is watching those nodes.
func (tx *Tx) Heartbeat() error {
	return tx.SaveSetting("watched_at", tx.Now.UTC().Format(time.RFC3339Nano))
}

// LastHeartbeat returns when that last was, or zero.
func (tx *Tx) LastHeartbeat() (time.Time, error) {
	text, err := tx.Setting("watched_at")
	at, _ := time.Parse(time.RFC3339Nano, text)
	return at, err
}
