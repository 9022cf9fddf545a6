package store

import (
	"cmp"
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
	if q.Recent != nil {
		latest, args := q.Recent.latest()
		c.add(alwaysListed+" OR +id IN "+latest, args...)
	}
	if q.Order == compute.ByID {
		c.addIf(q.AfterID != "" && q.Descending, "id < ?", q.AfterID)
		c.addIf(q.AfterID != "" && !q.Descending, "id > ?", q.AfterID)
		return clusters.page(tx, c, "id"+way, q.Limit, q.Offset)
	}
	order := "state = 'TERMINATED', created_at DESC, id"
	if expression, ok := clusterOrders[q.Order]; ok {
		order = expression + way + ", id" + way
	}
	if q.VisibleTo != nil { // their grants select them, and no index can order them
		return clusters.page(tx, c, "pinned DESC, "+order, q.Limit, q.Offset)
	}
	// The few that are pinned are read apart, so that one index serves each order in both directions.
	pinned, err := clusters.page(tx, c.and("id IN (SELECT id FROM clusters WHERE pinned)"), order, -1, 0)
	page := pinned[min(max(0, q.Offset), len(pinned)):]
	if page = page[:min(len(page), q.Limit)]; err != nil || q.Pinned != nil && *q.Pinned {
		return page, err
	}
	rest, err := clusters.page(tx, c.and("NOT pinned"), order, q.Limit-len(page), q.Offset-len(pinned))
	return append(page, rest...), err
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
	counted, c = counted.and(alwaysListed), c.and("id IN "+latest, args...)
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

// latest selects the ids of the other clusters that are listed.
func (r Recent) latest() (query string, args []any) {
	const ofOneKind = `SELECT * FROM (SELECT id FROM clusters INDEXED BY clusters_ended
		WHERE state = 'TERMINATED' AND NOT pinned AND NOT deleted AND (source = 'JOB') = ? AND terminated_at >= ? ORDER BY terminated_at DESC LIMIT +?)`
	since := r.Since.UnixMilli()
	return "(" + ofOneKind + " UNION ALL " + ofOneKind + ")", []any{false, since, r.AllPurpose, true, since, r.Jobs}
}

func direction(descending bool) string {
	if descending {
		return " DESC"
	}
	return ""
}
