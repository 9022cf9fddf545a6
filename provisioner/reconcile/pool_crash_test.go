package reconcile_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/clusters"
	"stoker/provisioner/pools"
	"stoker/provisioner/rig"
	"stoker/store"
)

const poolCapacity = 7

// poolMachine is the machine with a pool. Its ids are those of the standbys too, so that faults hit them alike.
type poolMachine struct {
	machine
	pool   string
	users  []string          // the clusters that people made
	serves map[string]string // the cluster that each node was first seen to serve
}

func TestPoolNeverSharesOverfillsOrLeaks(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		m := &poolMachine{machine: machine{wanted: map[string]wish{}, drivers: map[string]string{}}, serves: map[string]string{}}
		m.options, m.world = rig.Options(t.TempDir())
		rapid.SyncTest(rt, m.run)
	})
}

func (m *poolMachine) run(t *rapid.T) {
	m.world.SetManual(true)
	m.boot(t)
	defer func() { require.NoError(t, m.service.Close()) }()
	var err error
	m.pool, err = m.service.Pools.Create(t.Context(), m.admin, poolOf(3, 1))
	require.NoError(t, err)
	m.advance(t, 4)
	t.Repeat(map[string]func(*rapid.T){
		"claims race": m.claimsRace, "command": m.commandUser, "edit": m.edit, "restock": m.restock, "time passes": m.timePasses,
		"pass": m.pass, "crash in a pass": m.crashInPass, "agents move": m.agentsMove, "node dies": m.nodeDies, "": m.checkPool,
	})

	require.NoError(t, m.service.Pools.Delete(t.Context(), m.admin, m.pool))
	for _, id := range m.users {
		require.NoError(t, m.service.Clusters.Terminate(t.Context(), m.admin, id))
	}
	m.advance(t, 4)
	require.Empty(t, m.world.Nodes())
}

func poolOf(minIdle, idleMinutes int) pools.Draft {
	return pools.Draft{Spec: compute.PoolSpec{Name: "pool", MinIdle: compute.Count(minIdle), IdleMinutes: compute.Count(idleMinutes), MaxCapacity: poolCapacity, Runtimes: []string{compute.DefaultRuntime}}}
}

func (m *poolMachine) claimsRace(t *rapid.T) {
	if len(m.users) >= 4 {
		t.Skip("enough to fill the pool")
	}
	ctx, ids, errs := t.Context(), make([]string, 2), make([]error, 2)
	spec := compute.Spec{InstancePoolID: m.pool, NumWorkers: compute.Count(rapid.IntRange(0, 3).Draw(t, "workers"))}
	var claims sync.WaitGroup
	for i := range ids {
		claims.Go(func() {
			ids[i], errs[i] = m.service.Clusters.Create(ctx, m.admin, clusters.Creation{Draft: compute.Draft{Spec: spec}})
		})
	}
	claims.Wait()
	for i, err := range errs {
		if require.True(t, err == nil || fault.Is(err, fault.OverLimit), "%v", err); err == nil {
			m.users, m.ids = append(m.users, ids[i]), append(m.ids, ids[i])
		}
	}
}

func (m *poolMachine) commandUser(t *rapid.T) {
	if len(m.users) == 0 {
		t.Skip("no cluster yet")
	}
	id, service := m.users[rapid.IntRange(0, len(m.users)-1).Draw(t, "cluster")], m.service.Clusters
	var err error
	switch rapid.IntRange(0, 3).Draw(t, "command") {
	case 0:
		err = service.Terminate(t.Context(), m.admin, id)
	case 1:
		err = service.Start(t.Context(), m.admin, id)
	case 2:
		err = service.Restart(t.Context(), m.admin, id)
	default:
		err = service.Resize(t.Context(), m.admin, id, sized(rapid.IntRange(1, 4).Draw(t, "workers")))
	}
	require.False(t, fault.Is(err, fault.Internal), "%v", err)
}

func (m *poolMachine) edit(t *rapid.T) {
	require.NoError(t, m.service.Pools.Edit(t.Context(), m.admin, m.pool, poolOf(rapid.IntRange(0, poolCapacity).Draw(t, "idle"), rapid.IntRange(0, 1).Draw(t, "minutes"))))
}

func (m *poolMachine) restock(t *rapid.T) {
	keeper := m.service.Pools.Keeper
	keeper.Wake = func(id string) { m.ids = append(m.ids, id) }
	_, _, err := keeper.Restock(t.Context())
	require.NoError(t, err)
}

func (m *poolMachine) timePasses(t *rapid.T) {
	time.Sleep(40 * time.Second)
	m.advance(t, rapid.IntRange(1, 4).Draw(t, "rounds"))
}

func (m *poolMachine) advance(t *rapid.T, rounds int) {
	m.restock(t)
	for range rounds {
		m.world.StepAll()
		unsettled, err := store.Get(t.Context(), m.service.Store, (*store.Tx).UnsettledClusters)
		require.NoError(t, err)
		for _, id := range unsettled {
			_, err := m.service.Reconciler.Pass(t.Context(), id)
			require.NoError(t, err)
		}
		m.checkPool(t)
	}
}

func (m *poolMachine) checkPool(t *rapid.T) {
	nodes := m.world.Nodes()
	require.LessOrEqual(t, len(nodes), poolCapacity)
	for _, id := range m.users {
		for _, n := range m.liveNodes(t, id) {
			require.Equal(t, firstSeen(m.serves, n.ID, id), id, "a node served two clusters")
		}
	}
	for id := range nodes {
		_, err := m.service.Reconciler.Identify(t.Context(), id)
		require.NoError(t, err, "a node runs that no row accounts for")
	}
}
