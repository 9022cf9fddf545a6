package store

import (
	"cmp"
	"errors"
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
	if err := clusters.save(tx, &c, column{"folded_name", fold(c.Title())}); err != nil {
		return err
	}
	return cmp.Or(tx.changedCluster(c.ID), tx.AddEvents(events...))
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

// WorkingCores returns the cores of the clusters that are starting, busy, or were given work since a time.
func (tx *Tx) WorkingCores(since time.Time) (int, error) {
	return scalar[int](tx, `
		SELECT coalesce(sum(cores), 0) FROM clusters WHERE id IN (SELECT cluster_id FROM holdings) AND (state IN ('PENDING', 'RESTARTING')
			OR EXISTS (SELECT 1 FROM engines WHERE start_id = clusters.engine_id AND (busy OR engines.active_at >= ?)))`, since.UnixMilli())
}
