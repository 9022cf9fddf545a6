package clusters

import (
	"context"
	"errors"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/node"
	"stoker/store"
)

// UserOf returns whose rights a node's program has, to read secrets with. Any code on the engine could ask
// in the program's name, so the engine must be that user's alone.
func UserOf(ctx context.Context, db *store.Store, peer node.Peer, programID int64) (access.Actor, error) {
	return store.Get(ctx, db, func(tx *store.Tx) (access.Actor, error) {
		program, err := tx.Program(programID)
		if err != nil || program.EngineID != peer.EngineID {
			return access.Actor{}, fault.New(fault.Forbidden, "The task has ended.")
		}
		engine, err := tx.Engine(peer.EngineID)
		if err != nil {
			return access.Actor{}, err
		}
		cluster, err := tx.Cluster(engine.ClusterID)
		if err != nil {
			return access.Actor{}, err
		}
		dedicated := engine.Blueprint.Mode == compute.SingleUser && cluster.OnlyForID == program.UserID
		unshared := cluster.Source == compute.FromJob && len(cluster.Grants) == 1 && cluster.Grants[program.UserID] != ""
		if engine.UserID != program.UserID && !dedicated && !unshared {
			return access.Actor{}, fault.New(fault.Forbidden, "Other users can run code beside this, so it is given no secrets. Run it on a cluster in shared mode, on one of your own, or on a job cluster.")
		}
		user, err := tx.Actor(program.UserID)
		if errors.Is(err, store.ErrNotFound) {
			err = fault.New(fault.Forbidden, "Its user has been deactivated or deleted.")
		}
		return user, err
	})
}
