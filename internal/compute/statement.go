package compute

import (
	"cmp"
	"slices"
	"time"
)

// StatementState is where a statement stands, by Databricks' names.
type StatementState string

// The states.
const (
	StatementPending   StatementState = "PENDING" // waiting for its warehouse
	StatementRunning   StatementState = "RUNNING"
	StatementSucceeded StatementState = "SUCCEEDED"
	StatementFailed    StatementState = "FAILED"
	StatementCanceled  StatementState = "CANCELED"
	StatementClosed    StatementState = "CLOSED" // it succeeded, and its result is no longer kept
)

// Statement is SQL that a user sent to a warehouse.
type Statement struct {
	ID          int64
	WarehouseID string
	UserID      int64
	Query       Query
	State       StatementState
	Message     string // what it waits for, or why it failed
	Result      Result

	CreatedAt, StartedAt, EndedAt time.Time
}

// Ended reports whether nothing more will come of it.
func (s Statement) Ended() bool { return !s.EndedAt.IsZero() }

// End gives it its last state.
func (s *Statement) End(state StatementState, message string, now time.Time) {
	s.State, s.Message, s.EndedAt = state, message, now
}

// Duration returns how long its user has waited.
func (s Statement) Duration(now time.Time) time.Duration {
	return cmp.Or(s.EndedAt, now).Sub(s.CreatedAt)
}

// Query is what a statement asks for, under Databricks' JSON names.
type Query struct {
	Text       string           `json:"statement"`
	Catalog    string           `json:"catalog,omitempty"`
	Schema     string           `json:"schema,omitempty"`
	Parameters []QueryParameter `json:"parameters,omitempty"`
	// With either limit, a longer result is cut short. With neither, one over the maximum fails.
	RowLimit  int64 `json:"row_limit,omitempty"`
	ByteLimit int64 `json:"byte_limit,omitempty"`
}

// QueryParameter is the value of a :name in the text.
type QueryParameter struct {
	Name  string  `json:"name"`
	Type  string  `json:"type,omitempty"`
	Value *string `json:"value,omitempty"`
}

// The limits of a result.
const (
	MaxResultRows  = 1_000_000
	MaxResultBytes = 100 << 20
	MaxChunkBytes  = 32 << 20
)

// Result describes a statement's rows. They are kept as one content, in which each chunk is a JSON array.
type Result struct {
	Columns   []Column      `json:"columns"`
	Chunks    []ResultChunk `json:"chunks"`
	Truncated bool          `json:"truncated"`
	Digest    string        `json:"digest,omitempty"`
}

// Rows returns how many it has.
func (r Result) Rows() (rows int64) {
	for _, chunk := range r.Chunks {
		rows += chunk.Rows
	}
	return rows
}

// Column is one of a result's columns.
type Column struct {
	Name      string `json:"name"`
	Position  int    `json:"position"`
	TypeName  string `json:"type_name"`
	TypeText  string `json:"type_text"`
	Precision int32  `json:"type_precision,omitempty"`
	Scale     int32  `json:"type_scale,omitempty"`
}

// Numeric reports whether its values are numbers.
func (c Column) Numeric() bool {
	return slices.Contains([]string{"BYTE", "SHORT", "INT", "LONG", "FLOAT", "DOUBLE", "DECIMAL"}, c.TypeName)
}

// ResultChunk is a stretch of rows.
type ResultChunk struct {
	FirstRow int64 `json:"first_row"`
	Rows     int64 `json:"rows"`
	Offset   int64 `json:"offset"`
	Bytes    int64 `json:"bytes"`
}

// Row has each value as text, or nil for NULL.
type Row = []*string
