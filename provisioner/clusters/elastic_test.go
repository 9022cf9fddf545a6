package clusters_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/provisioner/clusters"
	"stoker/provisioner/node/sim"
	"stoker/provisioner/rig"
)

// after has a cluster's driver report so many tasks, and returns its workers some time later.
func after(r *rig.Rig, id string, tasks int, wait time.Duration) int {
	r.World.Change(r.Get(id).Run.Driver().ID, func(n *sim.Node) { n.Report.Tasks = tasks })
	time.Sleep(wait)
	synctest.Wait()
	return r.Get(id).ReadyWorkers
}

func TestAutoscalingGrowsQuicklyAndShrinksCautiously(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		id := r.Running(`{"node_type_id": "compute.small", "autoscale": {"min_workers": 1, "max_workers": 20}}`).ID
		require.Equal(t, 1, after(r, id, 500, 3*time.Second))
		require.Equal(t, 1, after(r, id, 0, time.Minute), "a short backlog adds nothing")
		require.Equal(t, 3, after(r, id, 5, time.Minute), "two tasks fit on a worker")
		require.Equal(t, 11, after(r, id, 500, 5*time.Second))
		require.Equal(t, 20, after(r, id, 500, 5*time.Second))

		require.NoError(t, r.Clusters.Edit(t.Context(), r.Admin, id, patch(`{"cluster_name": "renamed"}`, "cluster_name")))
		require.Equal(t, 20, after(r, id, 20, time.Minute))
		require.Equal(t, 20, after(r, id, 0, time.Minute))
		require.Equal(t, 15, after(r, id, 0, time.Minute), "half of the way to the peak of the window")
		require.NoError(t, r.Clusters.Resize(t.Context(), r.Admin, id, rig.Draft(`{"autoscale": {"min_workers": 2, "max_workers": 6}}`)))
		require.Equal(t, 6, after(r, id, 0, time.Second))
		require.Equal(t, 2, after(r, id, 0, time.Hour))
		require.Len(t, r.World.Nodes(), 3)
		require.Equal(t, 3, r.Get(id).Footprint.Nodes)
	})
}

func TestJobClusterGoesStraightToItsNeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		id, err := r.Clusters.Create(t.Context(), r.Admin, clusters.Creation{Draft: rig.Draft(`{"autoscale": {"min_workers": 1, "max_workers": 20}}`), Source: compute.FromJob})
		require.NoError(t, err)
		r.Await(id, compute.Running)
		require.Equal(t, 20, after(r, id, 500, 5*time.Second))
		require.Equal(t, 20, after(r, id, 2, 39*time.Second))
		require.Equal(t, 2, after(r, id, 2, 2*time.Second))
	})
}

func TestAutoscalingStopsAtTheFreeMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		other := r.Running(`{"num_workers": 27}`).ID
		id := r.Running(`{"autoscale": {"min_workers": 1, "max_workers": 6}}`).ID
		require.Equal(t, 3, after(r, id, 500, 10*time.Minute))
		events := r.Events(id)
		require.Equal(t, []compute.EventType{compute.EventUpsizeCompleted, compute.EventAutoscalingFailed}, events[len(events)-2:])
		require.NoError(t, r.Clusters.Terminate(t.Context(), r.Admin, other))
		require.Equal(t, 6, after(r, id, 500, 2*time.Minute))
	})
}

func TestOnlyAnIdleClusterTerminatesAndAQueryWakesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		c := share(t, r, `{"num_workers": 1}`)
		stateAfter := func(wait time.Duration) compute.State {
			time.Sleep(wait)
			synctest.Wait()
			return r.Get(c.id).State
		}
		require.Equal(t, compute.Running, stateAfter(48*time.Hour))
		require.NoError(t, r.Clusters.Edit(t.Context(), r.Admin, c.id, patch(`{"autotermination_minutes": 1}`, "autotermination_minutes")))
		require.Equal(t, compute.Running, stateAfter(59*time.Second), "a new timeout counts from the edit")
		driver := c.work(r.Admin)
		require.Equal(t, compute.Running, stateAfter(time.Hour))

		t.Log("while its agent is away, nobody knows that it is idle")
		c.setBusy(driver, false)
		require.Equal(t, compute.Running, stateAfter(50*time.Second))
		r.World.SetManual(true)
		r.World.Disconnect()
		require.Equal(t, compute.Unknown, stateAfter(time.Minute))
		r.World.SetManual(false)
		require.Equal(t, compute.Terminated, stateAfter(0), "but the clock has run on")
		require.Equal(t, compute.Inactivity, r.Get(c.id).Termination.Code)

		user := r.User("user")
		_, err := r.Clusters.Attach(t.Context(), user, c.id)
		require.ErrorContains(t, err, "is TERMINATED")
		r.Grant(access.Clusters, c.id, "user", access.CanRestart)
		_, err = r.Clusters.Rejoin(t.Context(), user, c.id)
		require.ErrorContains(t, err, "is TERMINATED")
		require.NotEqual(t, driver, c.work(user))
	})
}

func TestAutoscalingFollowsEachUsersOwnTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		c := share(t, r, `{"autoscale": {"min_workers": 1, "max_workers": 12}}`)
		a, b := c.work(r.User("a")), c.work(r.User("b"))
		r.World.Change(a, func(n *sim.Node) { n.Report.Tasks = 8 })
		time.Sleep(time.Minute)
		require.Equal(t, map[string]int{"a": 8, "b": 1}, c.workers())
		c.setBusy(b, false)
		time.Sleep(10 * time.Minute)
		require.Equal(t, map[string]int{"a": 8}, c.workers())
	})
}
