package store

import (
	"time"

	"stoker/internal/usage"
)

var spans = table[usage.Span]{"usage", func(s *usage.Span) []column {
	return []column{
		{"id", &s.ID}, {"node_id", &s.NodeID}, {"user_id", &s.UserID}, {"meter", document{&s.Meter}},
		{"started_at", millis{&s.StartedAt}}, {"ended_at", millis{&s.EndedAt}},
	}
}}

// OpenSpans returns those of these nodes that have not ended, without their users' names.
func (tx *Tx) OpenSpans(nodeIDs []string) ([]usage.Span, error) {
	return spans.list(tx, "INDEXED BY usage_open WHERE ended_at = 0 AND node_id IN (SELECT value FROM json_each(?))", document{nodeIDs})
}

// SaveSpan adds a new span, or ends one that has an id.
func (tx *Tx) SaveSpan(s usage.Span) error {
	if s.ID != 0 {
		return tx.exec(`UPDATE usage SET ended_at = ? WHERE id = ?`, millis{&s.EndedAt}, s.ID)
	}
	return tx.exec(`INSERT INTO usage (node_id, user_id, meter, started_at, ended_at) VALUES (?, ?, ?, ?, ?)`,
		s.NodeID, s.UserID, document{s.Meter}, millis{&s.StartedAt}, millis{&s.EndedAt})
}

// EachSpan goes through the spans of a user, or with 0 of all, that touch a range, oldest first. They share their tags.
func (tx *Tx) EachSpan(userID int64, from, to time.Time, visit func(usage.Span)) error {
	var c conditions
	c.add("ended_at = 0 OR ended_at > ?", from.UnixMilli())
	c.addIf(userID != 0, "user_id = ?", userID)
	rows, err := tx.query(`
		SELECT user_id, coalesce(name, ''), meter, started_at, ended_at FROM usage LEFT JOIN principals ON principals.id = user_id
		WHERE usage.id IN (SELECT id FROM usage `+c.where()+`) AND started_at < ? ORDER BY usage.id`, append(c.args, to.UnixMilli())...)
	if err != nil {
		return err
	}
	defer rows.Close()
	meters := map[string]usage.Meter{} // a cluster's nodes have the same few, and decoding is most of the work
	for rows.Next() {
		var span usage.Span
		var text string
		var known bool
		if err := rows.Scan(&span.UserID, &span.User, &text, millis{&span.StartedAt}, millis{&span.EndedAt}); err != nil {
			return err
		}
		if span.Meter, known = meters[text]; !known {
			if err := (document{&span.Meter}).Scan(text); err != nil {
				return err
			}
			if len(meters) >= 1000 {
				clear(meters)
			}
			meters[text] = span.Meter
		}
		visit(span)
	}
	return rows.Err()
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
