package metrics_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/provisioner/clusters"
	"stoker/provisioner/node"
	"stoker/provisioner/rig"
)

func TestSamplesAreSummedDownsampledAndKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		cluster := r.Running(`{"num_workers": 1}`)
		driver, worker := node.Peer{ClusterID: cluster.ID, Node: cluster.Run.Nodes[0]}, node.Peer{ClusterID: cluster.ID, Node: cluster.Run.Nodes[1]}
		time.Sleep(time.Minute - time.Second/2)
		for second := range 60 {
			r.Listener().Sampled(driver, node.Sample{
				Address: "d", Own: compute.Values{compute.CPUUsed: 1}, ByAddress: map[string]compute.Values{"w": {compute.StorageUsed: 7}},
			})
			r.Listener().Sampled(worker, node.Sample{
				Address: "w", Own: compute.Values{compute.CPUUsed: float64(second % 2)}, ByAddress: map[string]compute.Values{"d": {compute.StorageUsed: 99}},
			})
			time.Sleep(time.Second)
		}
		require.NoError(t, r.Clusters.Terminate(t.Context(), r.Admin, cluster.ID))
		r.Await(cluster.ID, compute.Terminated)
		read := func(nodeID string, span time.Duration) []compute.Point {
			history, err := r.Clusters.Metrics(t.Context(), r.Admin, cluster.ID, clusters.MetricsQuery{NodeID: nodeID, Span: span})
			require.NoError(t, err)
			return history.Points
		}

		require.Len(t, read("", 15*time.Minute), 60)
		require.Equal(t, compute.Values{compute.CPUUsed: 1, compute.StorageUsed: 7}, read(worker.ID, 15*time.Minute)[1].Values)
		require.Equal(t, compute.Values{compute.CPUUsed: 1}, read(driver.ID, 15*time.Minute)[1].Values, "a worker is believed about itself alone")
		average := compute.Values{compute.CPUUsed: 1.5, compute.StorageUsed: 7}
		require.Len(t, read("", time.Hour), 6)
		require.Equal(t, average, read("", time.Hour)[0].Values)

		time.Sleep(3 * 24 * time.Hour)
		require.Len(t, read("", 15*time.Minute), 1, "only coarser tiers are left")
		require.Equal(t, average, read("", 15*time.Minute)[0].Values)
	})
}
