package store

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"stoker/internal/access"
	"stoker/internal/compute"
)

// ClusterQuery selects a page of clusters. Zero fields do not filter.
type ClusterQuery struct {
	compute.Filter

	VisibleTo []int64 // the principals of somebody who is no admin
	CreatorID int64
	Recent    *Recent
}

// Recent leaves out unpinned clusters that ended before a time, or before so many others of their kind.
type Recent struct {
	Since            time.Time
	AllPurpose, Jobs int
}

// clusterOrders are spelt as their indexes are.
var clusterOrders = map[compute.Order]string{
	compute.ByName:    "folded_name",
	compute.ByState:   "instr('RUNNING RESIZING UNKNOWN RESTARTING PENDING TERMINATING TERMINATED', state)",
	compute.ByNodes:   "nodes",
	compute.ByDriver:  "spec ->> 'driver_node_type_id'",
	compute.ByWorker:  "spec ->> 'node_type_id'",
	compute.ByRuntime: "spec ->> 'spark_version'",
	compute.ByCreator: creatorName,
	compute.ByPolicy:  policyName,
	compute.ByDBU:     "dbu_per_hour",
}

// Clusters returns a page of the clusters that match.
func (tx *Tx) Clusters(q ClusterQuery) ([]compute.Cluster, error) {
	c, way := q.conditions(), direction(q.Descending)
	groups, order := "pinned DESC, state = 'TERMINATED', ", "created_at DESC, id"
	if expression, ok := clusterOrders[q.Order]; ok {
		groups, order = "pinned DESC, ", expression+way+", id"+way
	} else if q.Order == compute.ByID {
		groups, order = "", "id"+way
		c.addIf(q.AfterID != "" && q.Descending, "id < ?", q.AfterID)
		c.addIf(q.AfterID != "" && !q.Descending, "id > ?", q.AfterID)
	}
	if q.VisibleTo == nil && q.CreatorID == 0 && q.PolicyID == "" { // otherwise a narrower index selects them
		c = q.contenders(c, order)
	} else if q.Recent != nil {
		latest, args := q.Recent.latest()
		c.add(alwaysListed+" OR +rowid IN ("+latest+")", args...)
	}
	return clusters.page(tx, c, groups+order, q.Limit, q.Offset)
}

// contenders selects the few that can be on the page: the pinned, and the first of the live and of the terminated,
// which an index has in order. A group that cannot match is left out, since it would be read to its end.
func (q ClusterQuery) contenders(c conditions, order string) (few conditions) {
	pinned := c.and("rowid IN (SELECT rowid FROM clusters WHERE pinned)")
	selection, args := "SELECT rowid FROM clusters "+pinned.where(), pinned.args
	addFirst := func(group conditions) {
		selection += " UNION ALL SELECT * FROM (SELECT rowid FROM clusters " + group.where() + "ORDER BY " + order + " LIMIT +?)"
		args = slices.Concat(args, group.args, []any{max(0, q.Offset) + q.Limit})
	}
	unpinned := q.Pinned == nil || !*q.Pinned
	if unpinned {
		addFirst(c.and("NOT pinned AND (state = 'TERMINATED') = 0"))
	}
	switch {
	case !unpinned || len(q.States) > 0 && !slices.Contains(q.States, compute.Terminated):
	case q.Recent == nil:
		addFirst(c.and("NOT pinned AND (state = 'TERMINATED') = 1"))
	default:
		latest, latestArgs := q.Recent.latest()
		addFirst(c.and("rowid IN ("+latest+")", latestArgs...))
	}
	few.add("rowid IN ("+selection+")", args...)
	return few
}

// CountClusters returns how many clusters match, on all pages.
func (tx *Tx) CountClusters(q ClusterQuery) (int, error) {
	c := q.conditions()
	count, counted := "SELECT count(*) FROM clusters ", c
	if bySort := q.sortConditions(); len(c.terms) == len(bySort.terms)+1 { // nothing narrows it further
		count, counted = "SELECT coalesce(sum(total), 0) FROM cluster_counts ", bySort
	}
	if q.Recent == nil {
		return scalar[int](tx, count+counted.where(), counted.args...)
	}
	latest, args := q.Recent.latest()
	counted, c = counted.and(alwaysListed), c.and("rowid IN ("+latest+")", args...)
	always, err := scalar[int](tx, count+counted.where(), counted.args...)
	ended, endedErr := scalar[int](tx, "SELECT count(*) FROM clusters "+c.where(), c.args...)
	return always + ended, cmp.Or(err, endedErr)
}

// sortConditions are those that cluster_counts can answer. A + keeps SQLite from an index that would select little.
func (q ClusterQuery) sortConditions() (c conditions) {
	c.add("source != 'POOL'")
	c.addIf(q.Pinned != nil, "pinned = ?", q.Pinned)
	c.addIf(len(q.States) > 0, "+state IN (SELECT value FROM json_each(?))", document{q.States})
	c.addIf(len(q.Sources) > 0, "source IN (SELECT value FROM json_each(?))", document{q.Sources})
	return c
}

func (q ClusterQuery) conditions() conditions {
	c := q.sortConditions()
	c.add("NOT deleted")
	c.visible(access.Clusters, "id", q.VisibleTo)
	c.addIf(q.CreatorID != 0, "creator_id = ?", q.CreatorID)
	c.addIf(q.PolicyID != "", "spec ->> 'policy_id' = ?", q.PolicyID)
	c.addIf(q.Name != "", "folded_name = ?", fold(strings.TrimSpace(q.Name)))
	if search := fold(strings.TrimSpace(q.Search)); search != "" {
		term := "instr(folded_name, ?) OR id = ?"
		if q.VisibleTo == nil { // the index is far shorter than the rows
			term = "rowid IN (SELECT rowid FROM clusters INDEXED BY clusters_by_name WHERE " + term + ")"
		}
		c.add(term, search, search)
	}
	key, value, hasValue := strings.Cut(q.Tag, "=")
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	const tag = "->> ('$.custom_tags.' || json_quote(?))"
	// A tag that is not there compares as NULL, and one with another value as 0.
	c.addIf(q.Tag != "", "(coalesce(spec "+tag+", (SELECT pools.spec "+tag+" FROM pools WHERE pools.id = clusters.spec ->> 'instance_pool_id')) = ?) >= ?", key, key, value, hasValue)
	return c
}

const alwaysListed = "pinned OR state != 'TERMINATED'"

// latest selects the rows of the other clusters that are listed.
func (r Recent) latest() (query string, args []any) {
	const ofOneKind = `SELECT * FROM (SELECT rowid FROM clusters INDEXED BY clusters_ended
		WHERE state = 'TERMINATED' AND NOT pinned AND NOT deleted AND (source = 'JOB') = ? AND terminated_at >= ? ORDER BY terminated_at DESC LIMIT +?)`
	since := r.Since.UnixMilli()
	return ofOneKind + " UNION ALL " + ofOneKind, []any{false, since, r.AllPurpose, true, since, r.Jobs}
}

func direction(descending bool) string {
	if descending {
		return " DESC"
	}
	return ""
}
