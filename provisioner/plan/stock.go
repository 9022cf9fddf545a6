package plan

import (
	"slices"
	"time"

	"stoker/internal/compute"
)

const (
	// refillPause keeps the launch of new nodes out of the first query of the cluster that has just started.
	refillPause = 3 * time.Second
	// failurePause keeps a pool whose standbys fail from starting one after another.
	failurePause = time.Minute
)

// Restocking is what a pool should do about its standbys.
type Restocking struct {
	Pool   compute.Pool
	Add    []compute.Standby
	Drop   []compute.Cluster
	Held   compute.Footprint // by its standbys afterwards
	WakeAt time.Time
}

// Restock keeps a pool's minimum of idle nodes, within its capacity and the memory and quotas that clusters leave.
// The newest standby beyond that stays for the idle timeout, unless its memory is owed to other pools' minimums.
func Restock(stock compute.Stock, catalog compute.Catalog, quotas compute.Quotas, freeMB, owedMB int, now time.Time) Restocking {
	r, clock := Restocking{Pool: stock.Pool}, planner{now: now}
	pool := &r.Pool
	var standing []compute.Standby
	for _, standby := range stock.Standbys {
		if standby.State.Active() {
			standing = append(standing, standby)
		} else { // it may be the pattern's settings that fail
			r.Drop = append(r.Drop, standby.Cluster)
			pool.Failure, pool.FailedAt, pool.Pattern = standby.Termination, now, nil
		}
	}
	stock.Pool = *pool
	nodeType, _ := catalog.NodeType(pool.Spec.NodeTypeID)
	room := min(pool.Room(stock.Used), quotas.Fitting(nodeType, compute.Footprint{}))
	hold := func(size compute.Footprint) bool {
		fits := r.Held.Nodes+size.Nodes <= room && r.Held.MemoryMB+size.MemoryMB <= freeMB
		if fits {
			r.Held = r.Held.Plus(size)
		}
		return fits
	}

	for _, model := range stock.Wanted(catalog, hold) {
		if i := slices.IndexFunc(standing, func(s compute.Standby) bool { return s.Resembles(model) }); i >= 0 {
			if standing[i].Warm() && standing[i].CreatedAt.After(pool.FailedAt) {
				pool.Failure = nil
			}
			standing = slices.Delete(standing, i, i+1)
		} else if clock.passed(pool.AskedAt.Add(refillPause)) && clock.passed(pool.FailedAt.Add(failurePause)) {
			r.Add = append(r.Add, model)
		}
	}
	freeMB -= owedMB
	for i, spare := range slices.Backward(standing) {
		// One is enough to go back and forth between two patterns.
		expired := i < len(standing)-1 || clock.passed(pool.ChangedAt.Add(time.Duration(pool.Spec.IdleMinutes)*time.Minute))
		if expired || spare.State.Starting() || !hold(spare.Footprint) {
			r.Drop = append(r.Drop, spare.Cluster)
		}
	}
	r.WakeAt = clock.WakeAt
	return r
}
