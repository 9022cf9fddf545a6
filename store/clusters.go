package store

import (
	"errors"
	"strings"
	"time"

	"stoker/internal/access"
	"stoker/internal/compute"
)

var creatorName = nameOf("creator_id")

const policyName = "(SELECT coalesce(max(name), '') FROM policies WHERE policies.id = spec ->> 'policy_id')"

const poolSpec = "(SELECT coalesce(max(pools.spec), '{}') FROM pools WHERE pools.id = clusters.spec ->> 'instance_pool_id')"

var clusters = table[compute.Cluster]{"clusters", func(c *compute.Cluster) []column {
	return []column{
		{"id", &c.ID}, {"spec", document{&c.Spec}}, {"submitted", document{&c.Submitted}}, {"version", &c.Version}, {"source", &c.Source},
		{"creator_id", &c.CreatorID}, {creatorName, &c.Creator}, {"author_id", &c.AuthorID}, {"only_for_id", &c.OnlyForID},
		{"pinned", &c.Pinned}, {"deleted", &c.Deleted},
		{policyName, &c.Policy}, {poolSpec, document{&c.Pool}}, {grantsOn(access.Clusters, "clusters.id"), document{&c.Grants}},
		{"state", &c.State}, {"state_message", &c.StateMessage}, {"termination", document{&c.Termination}},
		{"engine_id", &c.EngineID}, {"ready_workers", &c.ReadyWorkers}, {"scaling", document{&c.Scaling}}, {"active_at", millis{&c.ActiveAt}},
		{"libraries", document{&c.Libraries}}, {"software", document{&c.Software}}, {"gpus", &c.Footprint.GPUs},
		{"nodes", &c.Footprint.Nodes}, {"cores", &c.Footprint.Cores}, {"memory_mb", &c.Footprint.MemoryMB},
		{"dbu_per_hour", &c.Footprint.DBUPerHour}, {"price_per_hour", &c.Footprint.PricePerHour},
		{"created_at", millis{&c.CreatedAt}}, {"started_at", millis{&c.StartedAt}}, {"terminated_at", millis{&c.TerminatedAt}},
	}
}}

// Cluster returns a cluster, even a deleted one that is not purged yet.
func (tx *Tx) Cluster(id string) (compute.Cluster, error) {
	return clusters.one(tx, "WHERE id = ?", id)
}

// SaveCluster stores a cluster, and the events that tell what happened to it.
func (tx *Tx) SaveCluster(c compute.Cluster, events ...compute.Event) error {
	tx.touched[c.ID] = true
	if err := clusters.save(tx, &c, column{"folded_name", strings.ToLower(c.Title())}); err != nil {
		return err
	}
	return tx.AddEvents(events...)
}

// PurgeCluster removes a cluster with its engines, nodes and events.
func (tx *Tx) PurgeCluster(id string) error {
	tx.touched[id] = true
	return errors.Join(tx.exec(`DELETE FROM clusters WHERE id = ?`, id), tx.SaveGrants(access.Clusters, id, nil), tx.SaveGrants(access.Warehouses, id, nil))
}

// ClusterByToken returns the cluster that a user created with an idempotency token.
func (tx *Tx) ClusterByToken(creatorID int64, token string) (compute.Cluster, error) {
	return clusters.one(tx, "WHERE idempotency_token = ? AND idempotency_token != '' AND creator_id = ? AND NOT deleted", token, creatorID)
}

// SaveClusterToken records the idempotency token that a cluster was created with.
func (tx *Tx) SaveClusterToken(id, token string) error {
	return tx.exec(`UPDATE clusters SET idempotency_token = ? WHERE id = ?`, token, id)
}

// UnsettledClusters returns the ids of the clusters that have nodes, or may need some.
func (tx *Tx) UnsettledClusters() ([]string, error) {
	return scalars[string](tx, `
		SELECT id FROM clusters WHERE state != 'TERMINATED' OR deleted
		UNION SELECT cluster_id FROM engines WHERE history_until != 0
		UNION SELECT cluster_id FROM engines JOIN nodes ON engine_id = engines.id WHERE phase != 'gone'`)
}

const activeCluster = "state IN ('PENDING', 'RUNNING', 'RESIZING', 'UNKNOWN', 'RESTARTING') AND source != 'POOL'"

// WorkingCores returns the cores of the clusters that are starting, busy, or were given work since a time.
func (tx *Tx) WorkingCores(since time.Time) (int, error) {
	return scalar[int](tx, `
		SELECT coalesce(sum(cores), 0) FROM clusters WHERE `+activeCluster+` AND (state IN ('PENDING', 'RESTARTING')
			OR EXISTS (SELECT 1 FROM engines WHERE start_id = clusters.engine_id AND (busy OR engines.active_at >= ?)))`, since.UnixMilli())
}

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
	c := q.conditions()
	order := "pinned DESC, state = 'TERMINATED', created_at DESC, id"
	if expression, ok := clusterOrders[q.Order]; ok {
		order = "pinned DESC, " + expression + direction(q.Descending) + ", id"
	} else if q.Order == compute.ByID {
		order = "id" + direction(q.Descending)
		c.addIf(q.AfterID != "" && q.Descending, "id < ?", q.AfterID)
		c.addIf(q.AfterID != "" && !q.Descending, "id > ?", q.AfterID)
	}
	return clusters.list(tx, c.where()+"ORDER BY "+order+" LIMIT ? OFFSET ?", append(c.args, q.Limit, q.Offset)...)
}

// CountClusters returns how many clusters match, on all pages.
func (tx *Tx) CountClusters(q ClusterQuery) (int, error) {
	c := q.conditions()
	return scalar[int](tx, "SELECT count(*) FROM clusters "+c.where(), c.args...)
}

func (q ClusterQuery) conditions() (c conditions) {
	c.add("NOT deleted AND source != 'POOL'")
	c.addIf(q.VisibleTo != nil, "id IN "+grantedTo, access.Clusters.Path, document{q.VisibleTo})
	c.addIf(q.CreatorID != 0, "creator_id = ?", q.CreatorID)
	c.addIf(q.Pinned != nil, "pinned = ?", q.Pinned)
	c.addIf(q.PolicyID != "", "spec ->> 'policy_id' = ?", q.PolicyID)
	c.addIf(len(q.States) > 0, "state IN (SELECT value FROM json_each(?))", document{q.States})
	c.addIf(len(q.Sources) > 0, "source IN (SELECT value FROM json_each(?))", document{q.Sources})
	search := strings.ToLower(strings.TrimSpace(q.Search))
	c.addIf(search != "", "instr(folded_name, ?) OR id = ?", search, search)
	key, value, hasValue := strings.Cut(q.Tag, "=")
	c.addIf(q.Tag != "", "EXISTS (SELECT 1 FROM json_each(json_patch("+poolSpec+", spec), '$.custom_tags') WHERE key = ? AND (value = ? OR NOT ?))",
		strings.TrimSpace(key), strings.TrimSpace(value), hasValue)
	if r := q.Recent; r != nil {
		const latest = `id IN (
			SELECT id FROM clusters WHERE state = 'TERMINATED' AND terminated_at >= ? AND NOT pinned AND NOT deleted
			AND (source = 'JOB') = ? ORDER BY terminated_at DESC LIMIT ?)`
		since := r.Since.UnixMilli()
		c.add("pinned OR state != 'TERMINATED' OR "+latest+" OR "+latest, since, false, r.AllPurpose, since, true, r.Jobs)
	}
	return c
}

func direction(descending bool) string {
	if descending {
		return " DESC"
	}
	return ""
}
