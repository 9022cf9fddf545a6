package clusters_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/node/sim"
	"stoker/provisioner/policies"
	"stoker/provisioner/rig"
)

// sharedCluster is a running cluster in the default mode, that every user may attach to.
type sharedCluster struct {
	*rig.Rig
	t  *testing.T
	id string
}

func share(t *testing.T, r *rig.Rig, spec string) sharedCluster {
	t.Helper()
	c := sharedCluster{r, t, r.Running(spec).ID}
	r.Grant(access.Clusters, c.id, "users", access.CanAttachTo)
	return c
}

// work has a user attach and stay busy, and returns their driver.
func (c sharedCluster) work(user access.Actor) string {
	endpoint, err := c.Clusters.Attach(c.t.Context(), user, c.id)
	require.NoError(c.t, err)
	c.setBusy(endpoint.NodeID, true)
	return endpoint.NodeID
}

func (c sharedCluster) setBusy(driver string, busy bool) {
	c.World.Change(driver, func(n *sim.Node) { n.Report.Busy = busy })
	synctest.Wait()
}

func (c sharedCluster) workers() map[string]int {
	synctest.Wait()
	held := map[string]int{}
	for _, run := range c.Get(c.id).Runs {
		for _, n := range run.Nodes {
			if n.Role == compute.Worker && n.Phase != compute.Gone {
				held[run.User]++
			}
		}
	}
	return held
}

func TestWorkersAreDividedFairlyAndGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		c, a, b, d := share(t, r, `{"num_workers": 6}`), r.User("a"), r.User("b"), r.User("d")
		first := c.work(a)
		require.Equal(t, r.Get(c.id).Runs[0].Driver().ID, first, "the first user takes the engine that is there")
		require.Equal(t, map[string]int{"a": 6}, c.workers())
		second := c.work(b)
		require.Equal(t, map[string]int{"a": 3, "b": 3}, c.workers())
		third := c.work(d)
		require.Equal(t, map[string]int{"a": 2, "b": 2, "d": 2}, c.workers())
		require.Equal(t, 9, r.Get(c.id).Footprint.Nodes, "added drivers count")
		require.Equal(t, second, c.work(b))

		runs, err := r.Clusters.Runs(t.Context(), b, c.id)
		require.NoError(t, err)
		require.Len(t, runs, 1)
		_, err = r.Clusters.SparkUI(t.Context(), a, runs[0].ID)
		require.True(t, fault.Is(err, fault.NotFound))
		_, err = r.Clusters.Logs(t.Context(), a, c.id, runs[0].ID)
		require.True(t, fault.Is(err, fault.Forbidden))
		_, err = r.Clusters.Logs(t.Context(), b, c.id, runs[0].ID)
		require.NoError(t, err)

		t.Log("one user's crash is theirs alone")
		r.World.Change(third, func(n *sim.Node) { n.Report.Failure = compute.Because(compute.DriverOutOfMemory, "Full.") })
		require.Equal(t, map[string]int{"a": 3, "b": 3}, c.workers())
		require.Equal(t, compute.Running, r.Get(c.id).State)

		t.Log("an idle engine is retired, and a busy one never")
		c.setBusy(first, false)
		time.Sleep(29 * time.Minute)
		require.Len(t, c.workers(), 2)
		time.Sleep(2 * time.Hour)
		require.Equal(t, map[string]int{"b": 6}, c.workers())
		require.Equal(t, 7, r.Get(c.id).Footprint.Nodes)
		require.Len(t, r.World.Nodes(), 7)

		c.setBusy(second, false)
		time.Sleep(2 * time.Hour)
		require.Equal(t, second, c.work(b), "the last engine stays")
	})
}

func TestUserWhoMustWaitIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		c, b := share(t, r, `{"num_workers": 1}`), r.User("b")
		first := c.work(r.User("a"))
		outcome := make(chan error)
		attach := func() {
			_, err := r.Clusters.Attach(t.Context(), b, c.id)
			outcome <- err
		}
		go attach()
		time.Sleep(time.Minute)
		require.Contains(t, r.Get(c.id).StateMessage, "Waiting for one: b")
		require.ErrorContains(t, <-outcome, "all are busy with other users' work")
		require.Equal(t, map[string]int{"a": 1}, c.workers())

		go attach()
		c.setBusy(first, false)
		require.NoError(t, <-outcome)
		require.Equal(t, map[string]int{"b": 1}, c.workers())
	})
}

func TestAddedDriverCountsTowardPolicyAndQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		a, b := r.User("a"), r.User("b")
		capped := addPolicy(t, r, policies.Draft{Name: "capped", Definition: `{"dbus_per_hour": {"type": "range", "maxValue": 0.75}}`})
		for spec, refusal := range map[string]string{
			`{"num_workers": 2, "policy_id": "` + capped + `"}`: "dbus_per_hour: must be at most 0.75, but is 1",
			`{"node_type_id": "general.2xlarge"}`:               "asks for 128 GiB",
		} {
			c := share(t, r, spec)
			c.work(a)
			_, err := r.Clusters.Attach(t.Context(), b, c.id)
			require.ErrorContains(t, err, refusal)
			require.Len(t, r.Get(c.id).Runs, 1)
			require.NoError(t, r.Clusters.Delete(t.Context(), r.Admin, c.id))
		}
	})
}

func TestNobodyKeepsOthersOffASharedCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		a, b := r.User("a"), r.User("b")
		oneDriver := addPolicy(t, r, policies.Draft{Name: "capped", Definition: `{"dbus_per_hour": {"type": "range", "maxValue": 0.5}}`})
		c := share(t, r, `{"num_workers": 1, "policy_id": "`+oneDriver+`"}`)

		t.Log("by crashing the only driver")
		r.World.Change(c.work(a), func(n *sim.Node) { n.Report.Failure = compute.Because(compute.DriverOutOfMemory, "Full.") })
		require.Equal(t, map[string]int{"": 1}, c.workers())
		require.Equal(t, compute.Running, r.Get(c.id).State)

		t.Log("by idling")
		c.setBusy(c.work(a), false)
		time.Sleep(time.Hour)
		c.work(b)
		require.Equal(t, map[string]int{"b": 1}, c.workers())

		t.Log("by work that outlasts their right to it")
		r.Grant(access.Clusters, c.id, "a", access.CanAttachTo)
		r.Grant(access.Clusters, c.id, "users", "")
		time.Sleep(time.Minute)
		require.Equal(t, map[string]int{"": 1}, c.workers())
		c.work(a)
		require.Equal(t, map[string]int{"a": 1}, c.workers())
		require.Len(t, r.World.Nodes(), 2)
	})
}
