package access

import "time"

// Entry is one line of the audit log: a change, or a refusal.
type Entry struct {
	ID      int64
	At      time.Time
	Actor   string // empty for somebody who is not signed in
	Action  string // such as "cluster.start"
	Target  string
	Refused bool
	Detail  string
}

// EntryFilter selects a page of the audit log, newest first. Zero fields do not filter.
type EntryFilter struct {
	Actor    string
	Subject  string // the part of an action before its dot
	Search   string // in the action, the target and the detail
	Refused  *bool
	From, To time.Time
	BeforeID int64 // the last entry of the page before
	Limit    int
}
