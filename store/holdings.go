package store

import (
	"cmp"

	"stoker/internal/compute"
)

// changedCluster follows each write to a cluster, its engines or its nodes.
func (tx *Tx) changedCluster(id string) error {
	tx.touched[id] = true
	return cmp.Or(tx.exec(`DELETE FROM holdings WHERE cluster_id = ?`, id), tx.exec(`INSERT INTO holdings SELECT * FROM holdings_now WHERE cluster_id = ?`, id))
}

// Reserved returns what active clusters, but for one, hold or are about to. Standbys give way to clusters, so
// they are not counted.
func (tx *Tx) Reserved(exceptClusterID string) (compute.Footprint, error) {
	return tx.reserved(0, exceptClusterID)
}

// reserved counts the clusters of a principal and of all its members, or with 0 everybody's.
func (tx *Tx) reserved(holderID int64, exceptClusterID string) (compute.Footprint, error) {
	return only(collect(tx, `
		WITH holders AS MATERIALIZED `+below+`
		SELECT coalesce(sum(nodes), 0), coalesce(sum(cores), 0), coalesce(sum(memory_mb), 0), coalesce(sum(gpus), 0) FROM (
			SELECT nodes, cores, memory_mb, gpus FROM holders CROSS JOIN held ON creator_id = holders.id
			UNION ALL SELECT -nodes, -cores, -memory_mb, -gpus FROM holdings WHERE cluster_id = ?2 AND (?1 = 0 OR creator_id IN holders))`,
		[]any{holderID, exceptClusterID}, func(f *compute.Footprint) []any { return []any{&f.Nodes, &f.Cores, &f.MemoryMB, &f.GPUs} }))
}

// reservedOfPool selects how many of a pool's nodes the active clusters that meet a condition hold or are about to.
func reservedOfPool(poolID, condition string) string {
	return `(SELECT coalesce(sum(drivers), 0) FROM holdings WHERE driver_pool = ` + poolID + ` AND ` + condition + `)
		+ (SELECT coalesce(sum(asked_nodes - drivers), 0) FROM holdings WHERE worker_pool = ` + poolID + ` AND ` + condition + `)`
}

// ReservedNodes returns that for all clusters but one.
func (tx *Tx) ReservedNodes(poolID, exceptClusterID string) (int, error) {
	return scalar[int](tx, "SELECT "+reservedOfPool("?1", "cluster_id != ?2"), poolID, exceptClusterID)
}
