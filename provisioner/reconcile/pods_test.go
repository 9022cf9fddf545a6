package reconcile_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/internal/usage"
	"stoker/provisioner/node/sim"
	"stoker/provisioner/rig"
)

func TestANodeThatWaitsForAMachineSaysSoAndCostsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		r.World.SetManual(true)
		id := r.Create(`{}`)
		synctest.Wait()
		driver := r.Get(id).Run.Driver().ID
		r.World.Change(driver, func(n *sim.Node) { n.Waiting = "no machine has room" })
		time.Sleep(9 * time.Minute)
		require.Equal(t, "Waiting for the driver node: no machine has room", r.Get(id).StateMessage)
		time.Sleep(2 * time.Minute)
		require.Equal(t, "The driver node did not start within 10 minutes: no machine has room.", r.Await(id, compute.Terminated).Termination.Message)
		report, err := r.Cost.Report(t.Context(), r.Admin, usage.Query{By: "user", From: time.Now().Add(-time.Hour), To: time.Now()})
		require.NoError(t, err)
		require.Zero(t, report.NodeHours)
	})
}

func TestOnlyWorkersBeyondTheFirstOnDemandAreSpot(t *testing.T) {
	r := rig.New(t)
	r.Running(`{"num_workers": 3, "aws_attributes": {"availability": "SPOT_WITH_FALLBACK", "first_on_demand": 2}}`)
	spot := map[string]compute.Spot{}
	for _, n := range r.World.Nodes() {
		spot[n.Assignment.Name] = n.Request.Spot
	}
	require.Equal(t, map[string]compute.Spot{"driver": compute.OnDemand, "worker-1": compute.OnDemand, "worker-2": compute.SpotIfAny, "worker-3": compute.SpotIfAny}, spot)
}

func TestARunningClusterOutlastsALackOfMachines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		cluster := r.Running(`{"num_workers": 3}`)
		r.World.Intercept(func(call string, effect func()) error {
			if call == "launch" {
				return errors.New("over a ResourceQuota")
			}
			effect()
			return nil
		})
		for _, n := range cluster.Run.Nodes[1:] {
			r.World.Change(n.ID, func(n *sim.Node) { n.Exited = true })
		}
		time.Sleep(time.Hour)
		require.Equal(t, compute.Resizing, r.Get(cluster.ID).State)
		r.World.Intercept(nil)
		time.Sleep(3 * time.Minute)
		require.Equal(t, 3, r.Await(cluster.ID, compute.Running).ReadyWorkers)
	})
}
