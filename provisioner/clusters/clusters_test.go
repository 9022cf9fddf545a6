package clusters_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner"
	"stoker/provisioner/clusters"
	"stoker/provisioner/node"
	"stoker/provisioner/rig"
)

func replaceWith(spec string) clusters.Revision {
	return clusters.Revision{Revise: func(compute.Spec) compute.Draft { return rig.Draft(spec) }}
}

func TestStartingARunningClusterChangesNothing(t *testing.T) {
	r := rig.New(t)
	before := r.Running(`{"num_workers": 1}`)
	require.NoError(t, r.Clusters.Start(t.Context(), r.Admin, before.ID))
	require.Equal(t, before, r.Get(before.ID))
	require.Equal(t, []compute.EventType{"CREATING", "RUNNING"}, r.Events(before.ID))
}

func TestClusterThatCannotFitIsRefused(t *testing.T) {
	r := rig.New(t)
	big := r.Running(`{"node_type_id": "general.large", "num_workers": 2}`) // 48 of 64 GiB
	_, err := r.Clusters.Create(t.Context(), r.Admin, clusters.Creation{Draft: rig.Draft(`{"num_workers": 8}`)})
	require.ErrorContains(t, err, "asks for 18 GiB of memory on 9 nodes, but only 16 GiB of 64 GiB is free")
	err = r.Clusters.Resize(t.Context(), r.Admin, big.ID, rig.Draft(`{"num_workers": 4}`))
	require.True(t, fault.Is(err, fault.OverLimit))
	require.Equal(t, big, r.Get(big.ID), "a refused resize leaves no trace")
	require.NoError(t, r.Clusters.Restart(t.Context(), r.Admin, big.ID), "its own memory is free for it")
}

func TestIdempotencyToken(t *testing.T) {
	r := rig.New(t)
	creation := clusters.Creation{Draft: rig.Draft(`{}`), IdempotencyToken: "once"}
	first, err := r.Clusters.Create(t.Context(), r.Admin, creation)
	require.NoError(t, err)
	again, err := r.Clusters.Create(t.Context(), r.Admin, creation)
	require.NoError(t, err)
	others, err := r.Clusters.Create(t.Context(), r.User("other", access.CreateClusters), creation)
	require.NoError(t, err)
	require.Equal(t, first, again)
	require.NotEqual(t, first, others)
}

func TestEditRestartsOnlyWhenItMust(t *testing.T) {
	for spec, restarts := range map[string]bool{
		`{"num_workers": 1, "cluster_name": "new", "custom_tags": {"a": "b"}, "autotermination_minutes": 5}`: false,
		`{"num_workers": 3}`: false,
		`{"num_workers": 1, "spark_version": "auto:latest-lts"}`:           false,
		`{"num_workers": 1, "spark_conf": {"spark.databricks.x": "true"}}`: false,
		`{"num_workers": 1, "spark_conf": {"spark.speculation": "true"}}`:  true,
		`{"num_workers": 1, "spark_env_vars": {"A": "b"}}`:                 true,
		`{"num_workers": 1, "driver_node_type_id": "general.medium"}`:      true,
		`{"num_workers": 1, "data_security_mode": "SINGLE_USER"}`:          true,
		`{"num_workers": 0}`: true,
	} {
		r := rig.New(t)
		before := r.Running(`{"num_workers": 1}`)
		impact, err := r.Clusters.PreviewEdit(t.Context(), r.Admin, before.ID, replaceWith(spec))
		require.NoError(t, err)
		require.Equal(t, restarts, impact.Restarts, spec)
		require.Equal(t, before, r.Get(before.ID), "a preview changes nothing")

		careful := replaceWith(spec)
		careful.KeepRunning = true
		require.Equal(t, restarts, r.Clusters.Edit(t.Context(), r.Admin, before.ID, careful) != nil, spec)
		if restarts {
			require.NoError(t, r.Clusters.Edit(t.Context(), r.Admin, before.ID, replaceWith(spec)))
		}
		after := r.Await(before.ID, compute.Running)
		require.Equal(t, restarts, after.Run.Driver().ID != before.Run.Driver().ID, spec)
		require.Equal(t, after.Spec.Workers(), after.ReadyWorkers)
	}
}

func TestEditOfAStaleVersionIsRefused(t *testing.T) {
	r := rig.New(t)
	cluster := r.Running(`{}`)
	first, second := replaceWith(`{"cluster_name": "first"}`), replaceWith(`{"cluster_name": "second"}`)
	first.Version, second.Version = cluster.Version, cluster.Version
	require.NoError(t, r.Clusters.Edit(t.Context(), r.Admin, cluster.ID, first))
	require.True(t, fault.Is(r.Clusters.Edit(t.Context(), r.Admin, cluster.ID, second), fault.Conflict))
	require.Equal(t, "first", r.Get(cluster.ID).Spec.ClusterName)
}

func TestPins(t *testing.T) {
	r := rig.New(t, func(o *provisioner.Options) { o.Clusters.MaxPinned = 1 })
	pinned, other := r.Create(`{"cluster_name": "z"}`), r.Create(`{"cluster_name": "a"}`)
	require.NoError(t, r.Clusters.Pin(t.Context(), r.Admin, pinned))
	require.NoError(t, r.Clusters.Pin(t.Context(), r.Admin, pinned))
	require.ErrorContains(t, r.Clusters.Pin(t.Context(), r.Admin, other), "The limit is 1 pinned cluster")
	require.ErrorContains(t, r.Clusters.Delete(t.Context(), r.Admin, pinned), "unpin the cluster first")
	page, err := r.Clusters.List(t.Context(), r.Admin, compute.Filter{Order: compute.ByName, Limit: 10})
	require.NoError(t, err)
	require.Equal(t, pinned, page.Clusters[0].ID)
}

func TestRetentionOnlyHides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, func(o *provisioner.Options) {
			o.Clusters.ListedClusters, o.Clusters.ListedFor, o.EventsKept = 2, 24*time.Hour, 48*time.Hour
		})
		var ids []string
		for i := range 4 {
			ids = append(ids, r.Running(fmt.Sprintf(`{"cluster_name": "c%d"}`, i)).ID)
			require.NoError(t, r.Clusters.Terminate(t.Context(), r.Admin, ids[i]))
			time.Sleep(time.Minute)
		}
		require.NoError(t, r.Clusters.Pin(t.Context(), r.Admin, ids[0]))
		listed := func(older bool) (names []string) {
			page, err := r.Clusters.List(t.Context(), r.Admin, compute.Filter{Older: older, Order: compute.ByName, Limit: 10})
			require.NoError(t, err)
			for _, cluster := range page.Clusters {
				names = append(names, cluster.Title())
			}
			return names
		}
		require.Equal(t, []string{"c0", "c2", "c3"}, listed(false))
		time.Sleep(25 * time.Hour)
		require.Equal(t, []string{"c0"}, listed(false))
		require.NotEmpty(t, r.Events(ids[1]))

		time.Sleep(25 * time.Hour)
		require.Empty(t, r.Events(ids[1]))
		require.Equal(t, []string{"c0", "c1", "c2", "c3"}, listed(true))
		require.NoError(t, r.Clusters.Start(t.Context(), r.Admin, ids[1]))
		r.Await(ids[1], compute.Running)
	})
}

func writeLog(t *testing.T, r *rig.Rig, cluster clusters.Detail, name string, offset int64, text string) {
	t.Helper()
	peer := node.Peer{ClusterID: cluster.ID, Node: cluster.Run.Driver()}
	require.NoError(t, r.Listener().Logged(peer, node.Chunk{File: name, Offset: offset, Data: []byte(text)}))
}

func TestHistoryServersStartOnDemandAndStopWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		id := r.Create(`{}`)
		var runs []string
		for range 4 {
			cluster := r.Await(id, compute.Running)
			writeLog(t, r, cluster, node.EventLogFile, 0, "events")
			runs = append(runs, cluster.EngineID)
			require.NoError(t, r.Clusters.Restart(t.Context(), r.Admin, id))
		}
		require.NoError(t, r.Clusters.Terminate(t.Context(), r.Admin, id))
		r.Await(id, compute.Terminated)
		require.Empty(t, r.World.Nodes())

		for i, run := range runs {
			if i == 3 {
				ui, err := r.Clusters.SparkUI(t.Context(), r.Admin, run)
				require.NoError(t, err)
				require.Contains(t, ui.Waiting, "are in use")
				time.Sleep(2 * time.Minute)
			}
			ui, err := r.Clusters.SparkUI(t.Context(), r.Admin, run)
			require.NoError(t, err)
			require.NotEmpty(t, ui.Waiting)
			time.Sleep(time.Second)
			ui, err = r.Clusters.SparkUI(t.Context(), r.Admin, run)
			require.NoError(t, err)
			require.Equal(t, run, r.World.Nodes()[ui.NodeID].Assignment.EngineID)
		}
		require.Len(t, r.World.Nodes(), 3, "the least recently used makes way")
		require.Equal(t, compute.Terminated, r.Get(id).State)
		time.Sleep(11 * time.Minute)
		require.Empty(t, r.World.Nodes())
	})
}

func TestLogsAreDeliveredEveryFiveMinutesAndAtTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := t.TempDir()
		r := rig.New(t, func(o *provisioner.Options) { o.LogDestinations = []string{root} })
		cluster := r.Running(fmt.Sprintf(`{"cluster_log_conf": {"dbfs": {"destination": "%s/team"}}}`, root))
		delivered := func() string {
			synctest.Wait()
			matches, _ := filepath.Glob(filepath.Join(root, "team", cluster.ID, "driver", "*", "stdout"))
			text, _ := os.ReadFile(append(matches, os.DevNull)[0])
			return string(text)
		}
		writeLog(t, r, cluster, "stdout", 0, "one\n")
		time.Sleep(4 * time.Minute)
		require.Empty(t, delivered())
		time.Sleep(70 * time.Second)
		require.Equal(t, "one\n", delivered())

		writeLog(t, r, cluster, "stdout", 4, "two\n")
		time.Sleep(time.Second)
		require.NoError(t, r.Clusters.Delete(t.Context(), r.Admin, cluster.ID))
		require.Equal(t, "one\ntwo\n", delivered())
		require.NoDirExists(t, filepath.Join(r.Clusters.Archive.Dir, cluster.ID))
	})
}
