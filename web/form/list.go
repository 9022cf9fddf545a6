package form

import (
	"net/url"
	"slices"
	"strconv"
	"time"

	"stoker/internal/access"
	"stoker/internal/compute"
)

// PageSize is how many rows a table shows at once.
const PageSize = 25

// Query is the state of a page that lives in its URL.
type Query url.Values

// Get returns a parameter, or "".
func (q Query) Get(name string) string { return url.Values(q).Get(name) }

// With returns the query string with some parameters changed, given as name and value in turn. An empty
// value removes one. Any change leads back to the first page.
func (q Query) With(changes ...string) string {
	values := url.Values{}
	for name := range q {
		values.Set(name, q.Get(name))
	}
	values.Del("page")
	for pair := range slices.Chunk(changes, 2) {
		values.Set(pair[0], pair[1])
	}
	for name := range values {
		if values.Get(name) == "" {
			values.Del(name)
		}
	}
	return "?" + values.Encode()
}

// Page returns the page that is asked for, from 1.
func (q Query) Page() int {
	page, _ := strconv.ParseInt(q.Get("page"), 10, 32)
	return max(1, int(page))
}

// Offset returns how many rows come before the page.
func (q Query) Offset() int { return (q.Page() - 1) * PageSize }

// ClusterFilter reads the cluster list's parameters.
func (q Query) ClusterFilter() compute.Filter {
	filter := compute.Filter{
		Search: q.Get("q"), Tag: trim(q.Get("tag")), PolicyID: q.Get("policy"), Mine: q.Get("mine") != "", Older: q.Get("older") != "",
		Sources: []compute.Source{compute.FromConsole, compute.FromAPI},
		Order:   compute.Order(q.Get("sort")), Descending: q.Get("desc") != "", Offset: q.Offset(), Limit: PageSize,
	}
	// Whoever searches is looking for one cluster, however old.
	filter.Older = filter.Older || trim(filter.Search) != ""
	if q.Get("kind") == "job" {
		filter.Sources = []compute.Source{compute.FromJob}
	}
	if state := q.Get("state"); state != "" {
		filter.States = []compute.State{compute.State(state)}
	}
	if q.Get("pinned") != "" {
		filter.Pinned = new(true)
	}
	return filter
}

// Filtered reports whether any of the cluster list's filters is set.
func (q Query) Filtered() bool {
	return slices.ContainsFunc([]string{"q", "tag", "policy", "mine", "state", "pinned"}, func(name string) bool { return q.Get(name) != "" })
}

// AuditFilter reads the audit log's parameters. Its days are in UTC.
func (q Query) AuditFilter() access.EntryFilter {
	filter := access.EntryFilter{Actor: trim(q.Get("actor")), Subject: q.Get("subject"), Search: trim(q.Get("q"))}
	filter.BeforeID, _ = strconv.ParseInt(q.Get("before"), 10, 64)
	filter.From, _ = time.Parse(time.DateOnly, q.Get("from"))
	if last, err := time.Parse(time.DateOnly, q.Get("to")); err == nil {
		filter.To = last.AddDate(0, 0, 1)
	}
	if outcome := q.Get("outcome"); outcome != "" {
		filter.Refused = new(outcome == "refused")
	}
	return filter
}
