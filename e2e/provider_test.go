package e2e

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/provisioner/node"
	"stoker/provisioner/node/local"
	"stoker/provisioner/node/sim"
)

// installation is one place that a provider can be opened on, again and again.
type installation struct {
	open func(context.Context) node.Provider
	kill func(nodeID string) // as something other than Stoker would
}

func nodeRequest() node.Request {
	return node.Request{ID: compute.NewID(), Secret: compute.NewSecret(), Volume: compute.NewID(), Type: compute.NodeType{Cores: 1, MemoryMB: 64}}
}

func listing(t *testing.T, p node.Provider) map[string]node.Instance {
	t.Helper()
	instances, err := p.List(t.Context())
	require.NoError(t, err)
	return instances
}

// checkContract holds a provider to all that the reconciler counts on.
func checkContract(t *testing.T, install func() installation) {
	ours, ctx := install(), t.Context()
	firstLife, crash := context.WithCancel(ctx)
	p, other := ours.open(firstLife), install().open(ctx)
	kept, killed, before := nodeRequest(), nodeRequest(), time.Now().Add(-time.Second)
	require.NoError(t, errors.Join(p.Launch(ctx, kept), p.Launch(ctx, killed)))
	t.Cleanup(func() {
		require.NoError(t, errors.Join(p.Destroy(context.Background(), kept.ID), p.Destroy(context.Background(), killed.ID)))
	})
	require.Len(t, listing(t, p), 2, "a node is listed as soon as it is launched")
	eventually(t, "both to run", func() bool { return new(listing(t, p)[kept.ID]).Running() && new(listing(t, p)[killed.ID]).Running() })
	running := listing(t, p)
	require.WithinRange(t, running[kept.ID].Since, before.Truncate(time.Second), time.Now())
	require.Positive(t, p.Capacity().MemoryMB)

	p.Mark(ctx, node.Marks{Tags: compute.Settings{"team": "data"}}, kept.ID)
	require.NoError(t, errors.Join(p.Launch(ctx, kept), p.Destroy(ctx, "unknown"), other.Destroy(ctx, kept.ID)))
	require.Empty(t, listing(t, other), "another installation has its own")
	crash()
	p = ours.open(ctx)
	require.Equal(t, running, listing(t, p), "the next server finds the very same nodes")

	heard := make(chan string, 100)
	p.OnChange(func(id string) { heard <- id })
	ours.kill(killed.ID)
	eventually(t, "word of its end", func() bool { return len(heard) > 0 && <-heard == killed.ID && !new(listing(t, p)[killed.ID]).Running() })
	require.True(t, listing(t, p)[killed.ID].Exited, "it stays listed until it is destroyed")
	require.NoError(t, errors.Join(p.Launch(ctx, killed), p.Destroy(ctx, kept.ID)))
	require.True(t, listing(t, p)[killed.ID].Exited, "and never runs again")
	require.NoError(t, p.Destroy(ctx, killed.ID))
	require.Empty(t, listing(t, p))
}

func TestSimulatedProviderKeepsTheContract(t *testing.T) {
	checkContract(t, func() installation {
		world := sim.New()
		return installation{
			open: func(context.Context) node.Provider { return world },
			kill: func(id string) { world.Change(id, func(n *sim.Node) { n.Exited = true }) },
		}
	})
}

func TestLocalProviderKeepsTheContract(t *testing.T) {
	checkContract(t, func() installation {
		dir := t.TempDir()
		return installation{
			open: func(ctx context.Context) node.Provider {
				p, err := local.Open(ctx, local.Options{Dir: dir, StorageDir: filepath.Join(dir, "storage"), Executable: binary, MemoryMB: 1024, Sandbox: runtime.GOOS == "linux"})
				require.NoError(t, err)
				return p
			},
			kill: func(id string) {
				text, _ := os.ReadFile(filepath.Join(dir, "nodes", id, "process-group"))
				group, err := strconv.Atoi(string(text))
				require.NoError(t, err)
				require.NoError(t, syscall.Kill(-group, syscall.SIGKILL))
			},
		}
	})
}
