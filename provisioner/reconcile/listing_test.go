package reconcile_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/provisioner/rig"
)

func TestStandbyClaimedDuringAListingIsNotTakenForLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		pool := r.Pool(`{"instance_pool_name": "pool", "min_idle_instances": 2, "preloaded_spark_versions": ["auto:latest-lts"]}`)
		id := r.Running(`{"num_workers": 1, "instance_pool_id": "` + pool + `"}`).ID
		require.NoError(t, r.Clusters.Terminate(t.Context(), r.Admin, id))
		time.Sleep(30 * time.Second)

		claim := sync.OnceFunc(func() { assert.NoError(t, r.Clusters.Start(t.Context(), r.Admin, id)) })
		r.World.Intercept(func(_ string, effect func()) error { effect(); claim(); return nil })
		r.Reconciler.Wake(id)
		time.Sleep(time.Second)
		require.Equal(t, compute.Running, r.Get(id).State)
		require.True(t, r.Get(id).Run.Claimed)
	})
}
