package pools

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"time"

	"stoker/internal/compute"
	"stoker/provisioner/plan"
	"stoker/store"
)

// Keeper adds and drops standbys. It only writes their rows: the reconciler does the rest, as for any cluster.
type Keeper struct {
	Store    *store.Store
	Catalog  compute.Catalog
	MemoryMB int // the provider's capacity
	// Serverless names the pool whose first standbys run Comet, as serverless compute does.
	Serverless string
	Wake       func(clusterID string)
}

const fallbackInterval = time.Minute

// Run restocks after each change, until the context ends.
func (k *Keeper) Run(ctx context.Context) error {
	return k.Store.Changes.Follow(ctx, "restock pools", k.Restock)
}

// Restock plans every pool in one transaction, so that no claim slips in between, and returns when to look again.
func (k *Keeper) Restock(ctx context.Context) (wakeAt time.Time, err error) {
	wakeAt = time.Now().Add(fallbackInterval)
	if some, err := store.Get(ctx, k.Store, (*store.Tx).HasPools); !some {
		return wakeAt, err
	}
	var touched []string
	err = k.Store.Write(ctx, func(tx *store.Tx) error {
		all, err := tx.Pools()
		if err != nil {
			return err
		}
		reserved, err := tx.Reserved("")
		takenMB, owedMB, held := reserved.MemoryMB, 0, heldIdle{}
		for _, p := range all {
			owedMB += k.minimumMB(p)
		}
		for _, p := range all {
			owedMB -= k.minimumMB(p)
			stock, stockErr := tx.Stock(p)
			quotas, quotasErr := tx.Quotas(p.CreatorID, "")
			if err := errors.Join(err, stockErr, quotasErr); err != nil {
				return err
			}
			if stock.Pattern == nil && strings.EqualFold(p.Spec.Name, k.Serverless) {
				stock.Pattern = &compute.Spec{NumWorkers: compute.ServerlessWorkers, RuntimeEngine: compute.CometEngine}
			}
			next := plan.Restock(stock, k.Catalog, held.countIn(quotas), k.MemoryMB-takenMB, owedMB, tx.Now)
			held.add(quotas, next.Held)
			if takenMB += next.Held.MemoryMB; !next.WakeAt.IsZero() && next.WakeAt.Before(wakeAt) {
				wakeAt = next.WakeAt
			}
			if !reflect.DeepEqual(p, next.Pool) {
				err = tx.SavePool(next.Pool)
			}
			for _, standby := range stock.Standbys {
				if standby.State.Starting() { // the change may be work that it must yield to
					touched = append(touched, standby.ID)
				}
			}
			for _, standby := range next.Drop {
				touched, err = append(touched, standby.ID), errors.Join(err, tx.SaveCluster(standby.Dropped(tx.Now)))
			}
			for _, model := range next.Add {
				id := compute.NewClusterID(tx.Now)
				touched, err = append(touched, id), errors.Join(err, add(tx, p, id, model))
			}
		}
		return err
	})
	for _, id := range touched {
		k.Wake(id)
	}
	return wakeAt, err
}

// heldIdle is what the pools that are planned already hold, by a quota's holder. A pool counts as its creator's.
type heldIdle map[int64]compute.Footprint

func (h heldIdle) add(quotas compute.Quotas, standbys compute.Footprint) {
	for _, q := range quotas {
		h[q.Holder.ID] = h[q.Holder.ID].Plus(standbys)
	}
}

func (h heldIdle) countIn(quotas compute.Quotas) compute.Quotas {
	for _, q := range quotas {
		for resource, amount := range h[q.Holder.ID].Amounts() {
			q.Used[resource] += amount
		}
	}
	return quotas
}

func (k *Keeper) minimumMB(p compute.Pool) int {
	size, _ := k.Catalog.NodeType(p.Spec.NodeTypeID)
	return int(p.Spec.MinIdle) * size.MemoryMB
}

func add(tx *store.Tx, p compute.Pool, id string, model compute.Standby) error {
	engine := compute.NewEngine(id, model.Blueprint, tx.Now)
	engine.Scripts = model.Scripts
	return errors.Join(tx.SaveCluster(compute.Cluster{
		ID: id, Spec: model.Spec, Source: compute.FromPool, CreatorID: p.CreatorID, State: compute.Pending, EngineID: engine.ID,
		Footprint: model.Footprint, CreatedAt: tx.Now, StartedAt: tx.Now,
	}), tx.SaveEngine(engine))
}
