package jobs_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/provisioner/clusters"
	"stoker/provisioner/node"
	"stoker/provisioner/rig"
)

func TestATaskReadsSecretsOnlyWhileItsClusterIsItsUsersAlone(t *testing.T) {
	onSimulator(t, func(b bench) {
		id := b.runNow(b.create(b.Admin, rig.Fields(`{"tasks": [
			{"task_key": "a", "new_cluster": {"data_security_mode": "NONE"}, "notebook_task": {"notebook_path": "/Shared/n"}}]}`)))
		task, clusterID := b.running("a"), b.run(id).Attempts[0].ClusterID
		driver := node.Peer{Node: compute.Node{EngineID: task.EngineID}}
		user, err := clusters.UserOf(b.t.Context(), b.Store, driver, task.ID)
		require.NoError(b.t, err)
		require.Equal(b.t, b.Admin.ID, user.ID)

		b.Grant(access.Clusters, clusterID, "users", access.CanAttachTo)
		b.Grant(access.Clusters, clusterID, b.Admin.Name, "")
		_, err = clusters.UserOf(b.t.Context(), b.Store, driver, task.ID)
		require.ErrorContains(b.t, err, "Other users can run code beside this")
	})
}
