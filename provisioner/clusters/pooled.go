package clusters

import (
	"cmp"
	"errors"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/store"
)

// usePools gives a draft the node types of the pools that it names. Choosing a pool takes a right;
// keeping the cluster's own does not.
func (c *change) usePools(draft *compute.Draft, before compute.Spec) error {
	spec := &draft.Spec
	if spec.InstancePoolID == "" {
		if spec.DriverInstancePoolID != "" {
			draft.Problems.Add("driver_instance_pool_id", "needs an instance_pool_id for the workers")
		}
		return nil
	}
	for _, side := range []struct {
		field, poolID, formerPool, nodeType, formerType string
	}{
		{"instance_pool_id", spec.InstancePoolID, before.InstancePoolID, spec.NodeTypeID, before.NodeTypeID},
		{"driver_instance_pool_id", cmp.Or(spec.DriverInstancePoolID, spec.InstancePoolID), before.DriverInstancePoolID, spec.DriverNodeTypeID, before.DriverNodeTypeID},
	} {
		pool, err := c.tx.Pool(side.poolID)
		kept := side.poolID == before.InstancePoolID || side.poolID == side.formerPool
		if errors.Is(err, store.ErrNotFound) || err == nil && !kept && !c.actor.Can(access.UsePool, pool) {
			return fault.New(fault.Forbidden, "%s: pool %.100s does not exist, or you may not use it", side.field, side.poolID)
		} else if err != nil {
			return err
		}
		if asked := side.nodeType; asked != "" && asked != side.formerType && !c.Catalog.SameType(asked, pool.Spec.NodeTypeID) {
			draft.Problems.Add(side.field, "the pool %s has nodes of type %s, not %.80s; leave the node type out", pool.Spec.Name, pool.Spec.NodeTypeID, asked)
		}
		if side.field == "instance_pool_id" {
			checkAgainst(pool, draft)
		}
	}
	return TakePoolTypes(c.tx, spec)
}

// TakePoolTypes gives a spec the node types of those of its pools that exist.
func TakePoolTypes(tx *store.Tx, spec *compute.Spec) error {
	for nodeType, id := range map[*string]string{&spec.NodeTypeID: spec.InstancePoolID, &spec.DriverNodeTypeID: cmp.Or(spec.DriverInstancePoolID, spec.InstancePoolID)} {
		if pool, err := tx.Pool(id); err == nil {
			*nodeType = pool.Spec.NodeTypeID
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}

func checkAgainst(pool compute.Pool, draft *compute.Draft) {
	for _, name := range pool.Spec.Tags.Names() {
		if _, taken := draft.Spec.CustomTags[name]; taken {
			draft.Problems.Add("custom_tags."+name, "is a tag of the pool %s, which its clusters inherit", pool.Spec.Name)
		}
	}
	nodes := draft.Spec.MostWorkers()
	if cmp.Or(draft.Spec.DriverInstancePoolID, pool.ID) == pool.ID {
		nodes++
	}
	if nodes > pool.Room(0) {
		draft.Problems.Add("instance_pool_id", "the pool %s holds at most %s, and this cluster may need %d", pool.Spec.Name, compute.Plural(pool.Room(0), "node"), nodes)
	}
}

// admitToPools refuses a cluster that its pools have no room for beside their other clusters.
func (c *change) admitToPools() error {
	blueprint, asked := c.Catalog.Blueprint(c.cluster.Spec), map[string]int{}
	asked[blueprint.DriverPool] += c.cluster.Drivers()
	asked[blueprint.WorkerPool] += c.cluster.Workers()
	delete(asked, "")
	for id, nodes := range asked {
		pool, err := c.tx.Pool(id)
		if errors.Is(err, store.ErrNotFound) {
			return fault.New(fault.Invalid, "The pool of cluster %s has been deleted. Edit the cluster, and choose another or none.", c.cluster.ID)
		}
		used, usedErr := c.tx.ReservedNodes(id, c.cluster.ID)
		if err := cmp.Or(err, usedErr); err != nil {
			return err
		}
		if nodes > pool.Room(used) {
			return fault.New(fault.OverLimit, "This cluster asks the pool %s for %s, but other clusters use %d of its %d. Terminate one, or raise the pool's capacity.",
				pool.Spec.Name, compute.Plural(nodes, "node"), used, pool.Spec.MaxCapacity)
		}
	}
	return nil
}

// claimStandby returns a standby of the pool in place of a new engine, or that engine with the reason why not.
func (c *change) claimStandby(fresh compute.Engine, workers int) (compute.Engine, error) {
	pool, err := c.tx.Pool(fresh.Blueprint.DriverPool)
	if c.preview || errors.Is(err, store.ErrNotFound) {
		return fresh, nil // it has none, or admission says that it has gone
	}
	stock, stockErr := c.tx.Stock(pool)
	if err := cmp.Or(err, stockErr); err != nil {
		return fresh, err
	}
	standby, miss := stock.Match(fresh.Blueprint, workers)
	if pool.AskedAt = c.tx.Now; c.cluster.Software.HasJars() {
		miss = compute.JarMiss
	} else if pool.Follow(fresh.Blueprint, workers) {
		pool.ChangedAt = c.tx.Now
	}
	if fresh.Miss = miss; miss != "" {
		pool.Misses++
		return fresh, c.tx.SavePool(pool)
	}
	pool.Hits++

	engine, err := c.tx.Engine(standby.EngineID)
	engine.ClusterID, engine.Blueprint, engine.Claimed = fresh.ClusterID, fresh.Blueprint, true
	engine.CreatedAt, engine.ActiveAt, engine.ReadyAt = c.tx.Now, c.tx.Now, fresh.ReadyAt
	emptied := standby.Cluster
	emptied.State, emptied.EngineID, emptied.Deleted = compute.Terminated, "", true
	return engine, errors.Join(err, c.tx.SaveCluster(emptied), c.tx.SavePool(pool))
}
