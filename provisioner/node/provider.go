// Package node is the server's view of nodes: the provider that makes them, the protocol that their
// agents speak, and the hub that agents connect to.
package node

import (
	"context"
	"iter"
	"maps"
	"time"

	"stoker/internal/compute"
)

// Provider launches, destroys and lists nodes. It knows nothing of Spark.
type Provider interface {
	// Launch starts a node's agent. For an id that List already shows, it does nothing.
	Launch(ctx context.Context, request Request) error
	// Destroy returns once nothing is left of the node. For an unknown id, it does nothing.
	Destroy(ctx context.Context, id string) error
	// List returns this installation's nodes by id: those among some ids, or with nil all. After an error nothing is known.
	List(ctx context.Context, among ...string) (map[string]Instance, error)
	// OnChange sets the function that hears of a node which ended by itself, or waits for something else than before.
	OnChange(notify func(id string))
	// Mark changes what nodes are known by outside Stoker. It does not wait, and may have to be repeated.
	Mark(ctx context.Context, marks Marks, ids ...string)
	// Capacity returns what all nodes together may have.
	Capacity() compute.Capacity
}

// Among yields what List is asked for, of all that a provider has by id.
func Among[T any](all map[string]T, ids []string) iter.Seq2[string, T] {
	if ids == nil {
		return maps.All(all)
	}
	return func(yield func(string, T) bool) {
		for _, id := range ids {
			if one, has := all[id]; has && !yield(id, one) {
				return
			}
		}
	}
}

// Request asks for a node.
type Request struct {
	ID     string
	Secret string
	Type   compute.NodeType
	Mounts []string // host folders that the node may read
	// Storage gives it the common storage, and the host paths that an admin has named.
	Storage bool
	Volume  string // names a folder that lasts while any node that shares it does
	Spot    compute.Spot
	Marks   Marks
}

// Marks tell a provider's other tools whose a node is.
type Marks struct {
	Tags compute.Settings
	Idle bool // it is a pool's, so nobody's work is lost with it
}

// Instance is a node as its provider sees it.
type Instance struct {
	Waiting string    // why it does not run yet, as a clause
	Since   time.Time // when it began to run
	Exited  bool
	Until   time.Time // when it exited, or was last known to run, if the provider knows
	Output  string    // the last that an exited node said
	// Cause is why it exited, if the provider knows. Its message ends a sentence that starts with the node.
	Cause *compute.Termination
}

// Running reports whether the node has its machine's time.
func (i *Instance) Running() bool { return i != nil && !i.Exited && i.Waiting == "" }

// Agents is how the reconciler hears from agents and tells them what to do.
type Agents interface {
	// Contact returns the latest that is known of a node's agent.
	Contact(nodeID string) Contact
	// Assign sets what the agent should be doing. It is told now, or when it next connects.
	Assign(nodeID string, assignment Assignment)
	// Forget drops a node that is gone.
	Forget(nodeID string)
}
