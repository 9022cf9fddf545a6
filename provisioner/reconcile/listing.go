package reconcile

import (
	"context"
	"errors"
	"fmt"

	"stoker/provisioner/node"
	"stoker/store"
)

// errUnasked says that a cluster has claimed a standby since its nodes were listed.
var errUnasked = errors.New("the provider was not asked about a node")

// listing is what the provider said of some nodes. It has a nil for each that it was asked about and does not have.
type listing map[string]*node.Instance

// list asks about one cluster's nodes only, so that a pass takes no longer for all the others.
func (r *Reconciler) list(ctx context.Context, clusterID string) (listing, error) {
	ids, err := store.Get(ctx, r.Store, func(tx *store.Tx) ([]string, error) { return tx.LiveNodeIDsOf(clusterID) })
	if err != nil {
		return nil, err
	}
	instances, err := r.Provider.List(ctx, append([]string{}, ids...)...) // never nil, which would be all
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	listed := listing{}
	for _, id := range ids {
		listed[id] = nil
		if instance, has := instances[id]; has {
			listed[id] = &instance
		}
	}
	return listed, nil
}
