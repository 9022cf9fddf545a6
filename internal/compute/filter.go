package compute

import "time"

// Filter selects and orders a page of clusters. Zero fields do not filter.
type Filter struct {
	Name     string // the whole of it, in any case
	Search   string // part of a name, or an id
	States   []State
	Sources  []Source
	Tag      string // "key" or "key=value"
	PolicyID string
	Pinned   *bool
	Mine     bool
	Older    bool // also those that retention hides

	Order      Order
	Descending bool
	AfterID    string // with ByID, a page boundary that holds while clusters come and go
	Offset     int
	Limit      int
	Uncounted  bool // the caller has no use for totals
}

// Order is a way to sort clusters. In all but ByID the pinned come first; by default, then the active.
type Order string

// The orders.
const (
	ByName    Order = "name"
	ByState   Order = "state"
	ByNodes   Order = "nodes"
	ByDriver  Order = "driver"
	ByWorker  Order = "worker"
	ByRuntime Order = "runtime"
	ByCreator Order = "creator"
	ByPolicy  Order = "policy"
	ByDBU     Order = "dbu"
	ByID      Order = "id"
)

// EventFilter selects a page of one cluster's events, newest first unless Ascending.
type EventFilter struct {
	Types     []EventType
	From, To  time.Time
	Ascending bool
	AfterID   int64 // the last event of the page before
	Offset    int
	Limit     int
}
