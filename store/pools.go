package store

import (
	"errors"

	"stoker/internal/access"
	"stoker/internal/compute"
)

var pools = table[compute.Pool]{"pools", func(p *compute.Pool) []column {
	return []column{
		{"id", &p.ID}, {"spec", document{&p.Spec}}, {"other", document{&p.Other}}, {"version", &p.Version}, {"pinned", &p.Pinned},
		{"pattern", document{&p.Pattern}}, {"changed_at", millis{&p.ChangedAt}}, {"asked_at", millis{&p.AskedAt}},
		{"hits", &p.Hits}, {"misses", &p.Misses}, {"failure", document{&p.Failure}}, {"failed_at", millis{&p.FailedAt}},
		{"creator_id", &p.CreatorID}, {creatorName, &p.Creator}, {"created_at", millis{&p.CreatedAt}},
		{grantsOn(access.Pools, "pools.id"), document{&p.Grants}},
	}
}}

// Pool returns a pool.
func (tx *Tx) Pool(id string) (compute.Pool, error) { return pools.one(tx, "WHERE id = ?", id) }

// Pools returns every pool: the pinned first, then by name.
func (tx *Tx) Pools() ([]compute.Pool, error) {
	return pools.list(tx, "ORDER BY pinned DESC, spec ->> 'instance_pool_name' COLLATE NOCASE")
}

// SavePool stores a pool.
func (tx *Tx) SavePool(p compute.Pool) error {
	tx.touched[p.ID] = true
	return pools.save(tx, &p)
}

// DeletePool removes a pool with its grants.
func (tx *Tx) DeletePool(id string) error {
	tx.touched[id] = true
	return errors.Join(tx.exec(`DELETE FROM pools WHERE id = ?`, id), tx.SaveGrants(access.Pools, id, nil))
}

// Stock returns a pool with what it holds.
func (tx *Tx) Stock(p compute.Pool) (stock compute.Stock, err error) {
	stock.Pool = p
	hidden, err := clusters.list(tx, "WHERE source = 'POOL' AND spec ->> 'instance_pool_id' = ? AND NOT deleted ORDER BY rowid", p.ID)
	for _, c := range hidden {
		engine, engineErr := tx.Engine(c.EngineID)
		stock.Standbys, err = append(stock.Standbys, compute.Standby{Cluster: c, Blueprint: engine.Blueprint, Scripts: engine.Scripts}), errors.Join(err, engineErr)
	}
	if err == nil {
		stock.Scripts, err = tx.EnabledScripts()
	}
	if err == nil {
		stock.Used, err = tx.ReservedNodes(p.ID, "")
	}
	return stock, err
}

// ReservedNodes returns how many of a pool's nodes active clusters, but for one, hold or are about to.
func (tx *Tx) ReservedNodes(poolID, exceptClusterID string) (int, error) {
	return scalar[int](tx, `
		SELECT coalesce(sum(drivers * (blueprint ->> 'driver_pool' = ?1) + (nodes - drivers) * (blueprint ->> 'worker_pool' = ?1)), 0) FROM (
			SELECT nodes, (SELECT blueprint FROM engines WHERE id = engine_id) AS blueprint,
				max(1, (SELECT count(*) FROM engines WHERE start_id = engine_id AND NOT retired)) AS drivers
			FROM clusters WHERE `+activeCluster+` AND id != ?2)`, poolID, exceptClusterID)
}

// LiveNodes returns how many of a pool's nodes exist or are requested, whether idle, used or on their way out.
func (tx *Tx) LiveNodes(poolID string) (int, error) {
	return scalar[int](tx, `
		SELECT count(*) FROM nodes JOIN engines ON engines.id = engine_id
		WHERE phase != 'gone' AND blueprint ->> (role || '_pool') = ?`, poolID)
}

// HasPools reports whether there is any pool.
func (tx *Tx) HasPools() (bool, error) {
	return scalar[bool](tx, `SELECT EXISTS (SELECT 1 FROM pools)`)
}
