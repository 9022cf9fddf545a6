package clusters_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/provisioner/clusters"
	"stoker/provisioner/rig"
	"stoker/provisioner/scripts"
)

func (w workshop) globalScript(name, content string, position int, enabled bool) string {
	id, err := w.Scripts.Create(w.t.Context(), w.Admin, scripts.Draft{Name: &name, Content: new([]byte(content)), Position: &position, Enabled: &enabled})
	require.NoError(w.t, err)
	return id
}

func (w workshop) refusal(actor access.Actor, spec string) error {
	_, err := w.Clusters.Create(w.t.Context(), actor, clusters.Creation{Draft: rig.Draft(spec)})
	return err
}

func TestScriptsRunInOrderAndOnlyIfTheirAuthorMayReadThem(t *testing.T) {
	inWorkshop(t, func(t *testing.T, w workshop) {
		user := w.User("user", access.CreateClusters)
		w.globalScript("second", "b", 9, true)
		w.globalScript("first", "a", 0, true)
		w.globalScript("off", "c", 0, false)
		w.Write(w.Admin, "/Users/admin/own.sh", "d")
		const spec = `{"init_scripts": [{"workspace": {"destination": "/Users/admin/own.sh"}}]}`
		require.ErrorContains(t, w.refusal(user, spec), "init_scripts.0: The workspace has no file /Users/admin/own.sh")
		require.ErrorContains(t, w.refusal(w.Admin, `{"init_scripts": [{"dbfs": {"destination": "dbfs:/a.sh"}}]}`), "upload the script to the workspace")

		c := w.Running(spec)
		var names []string
		for _, script := range w.World.Nodes()[c.Run.Driver().ID].Assignment.Scripts {
			names = append(names, script.Name)
		}
		require.Equal(t, []string{"first", "second", "/Users/admin/own.sh"}, names)
		require.Equal(t, []compute.EventType{"CREATING", "INIT_SCRIPTS_STARTED", "INIT_SCRIPTS_FINISHED", "RUNNING"}, w.Events(c.ID))

		w.Grant(access.Clusters, c.ID, "user", access.CanManage)
		require.NoError(t, w.Clusters.Restart(t.Context(), user, c.ID))
		w.Await(c.ID, compute.Running)
		reading := clusters.Revision{Revise: func(s compute.Spec) compute.Draft {
			s.SparkEnvVars = compute.Settings{"BASH_ENV": "/tmp/x"}
			return compute.Draft{Spec: s}
		}}
		require.ErrorContains(t, w.Clusters.Edit(t.Context(), user, c.ID, reading), "init_scripts.0")
	})
}

func TestStandbysFollowTheGlobalScripts(t *testing.T) {
	inWorkshop(t, func(t *testing.T, w workshop) {
		pool := w.Pool(`{"instance_pool_name": "pool", "min_idle_instances": 1, "preloaded_spark_versions": ["auto:latest-lts"]}`)
		start := func() clusters.Run {
			time.Sleep(time.Minute)
			return w.Running(fmt.Sprintf(`{"instance_pool_id": %q}`, pool)).Run
		}
		time.Sleep(time.Minute)
		id := w.globalScript("proxy", "true", 0, true)
		run := start()
		require.True(t, run.Claimed)
		require.Len(t, run.Scripts, 1)
		require.NoError(t, w.Scripts.Update(t.Context(), w.Admin, id, scripts.Draft{Content: new([]byte("echo $DB_CLUSTER_NAME"))}))
		require.Contains(t, start().Miss, "proxy reads the cluster's name")
	})
}

func TestGPUsNeedTheirRuntimeAndAreCounted(t *testing.T) {
	inWorkshop(t, func(t *testing.T, w workshop) {
		const gpu = `{"spark_version": "18.0.x-gpu-ml-scala2.13", "node_type_id": "gpu.small", `
		require.ErrorContains(t, w.refusal(w.Admin, `{"node_type_id": "gpu.small"}`), "needs a GPU runtime")
		require.ErrorContains(t, w.refusal(w.Admin, gpu+`"num_workers": 1, "driver_node_type_id": "general.small"}`), "driver_node_type_id: the runtime")
		require.ErrorContains(t, w.refusal(w.Admin, gpu+`"num_workers": 1, "spark_conf": {"spark.task.resource.gpu.amount": "0.7"}}`), "up to 0.5")
		w.Running(gpu + `"num_workers": 1, "spark_conf": {"spark.task.resource.gpu.amount": "0.25"}}`)
		require.ErrorContains(t, w.refusal(w.Admin, gpu+`"num_workers": 0}`), "only 0 of 2 are free")
		w.Clusters.Capacity.GPUs = 0
		require.ErrorContains(t, w.refusal(w.Admin, gpu+`"num_workers": 0}`), "this host has no GPU")
	})
}
