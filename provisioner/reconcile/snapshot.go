package reconcile

import (
	"errors"

	"stoker/internal/compute"
	"stoker/internal/usage"
	"stoker/provisioner/plan"
	"stoker/store"
)

func (r *Reconciler) snapshot(tx *store.Tx, clusterID string) (plan.Snapshot, error) {
	cluster, err := tx.Cluster(clusterID)
	if err != nil {
		return plan.Snapshot{}, err
	}
	s := plan.Snapshot{Now: tx.Now, Since: r.StartedAt, Limits: r.Limits, Cluster: cluster, Sighted: map[string]plan.Sighting{}}
	s.Runtime = func(edition compute.Edition) compute.RuntimeStatus {
		return r.Runtimes.Require(edition, cluster.StartedAt)
	}
	if cluster.Spec.Autoscale != nil {
		if s.Quotas, s.Free, err = tx.Allowance(r.Provider.Capacity(), cluster.CreatorID, clusterID); err != nil {
			return s, err
		}
	}
	if cores := r.Provider.Capacity().SharedCores; cores > 0 && cluster.Source == compute.FromPool && cluster.State.Starting() {
		working, err := tx.WorkingCores(tx.Now.Add(-plan.WorkLingers))
		if s.Crowded = working > 0 && working+cluster.Footprint.Cores > cores; err != nil {
			return s, err
		}
	}
	if cluster.Software.Count(func(l compute.LibraryState) bool { return l.Status.Unresolved() }) > 0 {
		if s.Installers, err = tx.Installers(); err != nil {
			return s, err
		}
	}
	if s.Pools, err = poolRooms(tx, cluster); err != nil {
		return s, err
	}
	engines, err := tx.UnsettledEngines(clusterID)
	if err != nil {
		return s, err
	}
	for _, engine := range engines {
		e := plan.Engine{Engine: engine}
		if e.Programs, err = tx.RunningPrograms(e.ID); err != nil {
			return s, err
		}
		for i, program := range e.Programs {
			if program.Kind == compute.KernelProgram { // it ends with its user's right to run code
				asUser := engine
				asUser.UserID = program.UserID
				standing, err := r.Standing(tx, cluster, asUser)
				if e.Programs[i].Stop = standing == plan.Barred; err != nil {
					return s, err
				}
			}
		}
		if e.Nodes, err = tx.Nodes(e.ID); err == nil && e.UserID != 0 && e.Serves(cluster) {
			e.Standing, err = r.Standing(tx, cluster, engine)
		}
		if err != nil {
			return s, err
		}
		s.Engines = append(s.Engines, e)
	}
	s.Metering, err = r.metering(tx, s.Engines)
	return s, err
}

func (r *Reconciler) metering(tx *store.Tx, engines []plan.Engine) (plan.Metering, error) {
	var ids []string
	for n := range liveNodes(engines) {
		ids = append(ids, n.ID)
	}
	metering := r.Metering
	metering.Open = map[string]usage.Span{}
	open, err := tx.OpenSpans(ids)
	for _, span := range open {
		metering.Open[span.NodeID] = span
	}
	return metering, err
}

// poolRooms says what a cluster's pools allow. One that has been deleted replaces lost nodes, and adds none.
func poolRooms(tx *store.Tx, cluster compute.Cluster) (map[string]plan.PoolRoom, error) {
	rooms := map[string]plan.PoolRoom{}
	for _, id := range []string{cluster.Spec.InstancePoolID, cluster.Spec.DriverInstancePoolID} {
		if id == "" {
			continue
		}
		pool, err := tx.Pool(id)
		if errors.Is(err, store.ErrNotFound) {
			rooms[id] = plan.PoolRoom{Now: cluster.Footprint.Nodes}
			continue
		}
		live, liveErr := tx.LiveNodes(id)
		reserved, reservedErr := tx.ReservedNodes(id, cluster.ID)
		if err := errors.Join(err, liveErr, reservedErr); err != nil {
			return nil, err
		}
		rooms[id] = plan.PoolRoom{Spec: pool.Spec, Now: pool.Room(live), ForCluster: pool.Room(reserved)}
	}
	return rooms, nil
}
