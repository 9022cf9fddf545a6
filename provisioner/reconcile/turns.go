package reconcile

import (
	"context"
	"sync"
	"sync/atomic"

	"stoker/provisioner/node"
)

// turns has passes decide one at a time, as the store's one writer would anyway. So a use case waits behind one of
// them and not a whole resync, and those that have queued together share one listing of the nodes.
type turns struct {
	once sync.Once
	turn chan struct{}

	begun     atomic.Int64 // listings
	listing   int64        // the last that succeeded
	instances map[string]node.Instance
}

// take waits for the caller's turn, and returns a listing that began after the call. It is not to be changed.
func (t *turns) take(ctx context.Context, provider node.Provider) (instances map[string]node.Instance, done func(), err error) {
	t.once.Do(func() { t.turn = make(chan struct{}, 1) })
	tooOld := t.begun.Load()
	t.turn <- struct{}{}
	if done = func() { <-t.turn }; t.listing > tooOld {
		return t.instances, done, nil
	}
	listing := t.begun.Add(1)
	if instances, err = provider.List(ctx); err != nil {
		done()
		return nil, nil, err
	}
	t.listing, t.instances = listing, instances
	return instances, done, nil
}
