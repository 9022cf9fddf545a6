package quotas_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/provisioner/clusters"
	"stoker/provisioner/node/sim"
	"stoker/provisioner/quotas"
	"stoker/provisioner/rig"
)

func set(t *testing.T, r *rig.Rig, kind access.PrincipalKind, name string, limits compute.Amounts) {
	t.Helper()
	require.NoError(t, r.Quotas.Set(t.Context(), r.Admin, quotas.Draft{Kind: kind, Name: name, Limits: limits}))
	time.Sleep(10 * time.Second)
	synctest.Wait()
}

func TestQuotasRefuseWithTheirFiguresAndKillNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		ana, ben := r.User("ana", access.CreateClusters), r.User("ben", access.CreateClusters)
		_, err := r.Identity.CreatePrincipal(t.Context(), r.Admin, access.Group, func(p *access.Principal) error {
			p.Name, p.Members = "data", []access.Link{{Ref: ana.Ref}, {Ref: ben.Ref}}
			return nil
		})
		require.NoError(t, err)
		create := func(actor access.Actor, spec string) error {
			_, err := r.Clusters.Create(t.Context(), actor, clusters.Creation{Draft: rig.Draft(spec)})
			return err
		}
		set(t, r, access.Group, "data", compute.Amounts{compute.Cores: 5, compute.GPUs: 0})
		set(t, r, access.User, "ana", compute.Amounts{compute.Memory: 6 << 10})
		r.Running(`{"num_workers": 3}`)
		id := r.Await(r.CreateAs(ana, `{"num_workers": 2}`), compute.Running).ID

		require.ErrorContains(t, create(ben, `{"num_workers": 2}`), "asks for 3 cores, but the quota of the group data is 5 cores, and other clusters use 3 cores")
		require.ErrorContains(t, create(ana, `{}`), "asks for 2 GiB of memory, but the quota of the user ana is 6 GiB of memory")
		require.ErrorContains(t, r.Clusters.Resize(t.Context(), r.Admin, id, rig.Draft(`{"num_workers": 3}`)), "the user ana", "whoever resizes it")
		_, err = r.Jobs.Create(t.Context(), ben, rig.Fields(`{"tasks": [{"task_key": "a", "new_cluster": {"num_workers": 5}, "spark_jar_task": {"main_class_name": "Main"}}]}`))
		require.ErrorContains(t, err, "asks for 6 cores, but the quota of the group data is 5 cores")
		require.NoError(t, create(ben, `{"num_workers": 1}`))
		own, err := r.Quotas.List(t.Context(), ben)
		require.NoError(t, err)
		require.Len(t, own, 1)
		require.Equal(t, compute.Amounts{compute.Nodes: 5, compute.Cores: 5, compute.Memory: 10 << 10, compute.GPUs: 0}, own[0].Used)

		set(t, r, "", "", compute.Amounts{compute.Nodes: 1})
		require.Len(t, r.World.Nodes(), 9)
		require.ErrorContains(t, create(r.Admin, `{}`), "the installation's quota is 1 node, and other clusters use 9 nodes")
		r.World.SetManual(true)
		require.NoError(t, r.Clusters.Resize(t.Context(), ana, id, rig.Draft(`{"num_workers": 1}`)))
		set(t, r, "", "", nil)
		require.ErrorContains(t, r.Clusters.Resize(t.Context(), ana, id, rig.Draft(`{"num_workers": 2}`)), "still draining, this cluster asks for 4 cores")
		require.NoError(t, create(r.Admin, `{}`))
	})
}

func TestAutoscalingAndPoolsStopAtTheQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		r.Pool(`{"instance_pool_name": "one", "min_idle_instances": 2}`)
		r.Pool(`{"instance_pool_name": "two", "min_idle_instances": 2}`)
		set(t, r, "", "", compute.Amounts{compute.Nodes: 3})
		require.Len(t, r.World.Nodes(), 3)

		cluster := r.Running(`{"autoscale": {"min_workers": 1, "max_workers": 8}}`)
		r.World.Change(cluster.Run.Driver().ID, func(n *sim.Node) { n.Report.Tasks = 100 })
		time.Sleep(time.Minute)
		synctest.Wait()
		require.Equal(t, 2, r.Get(cluster.ID).ReadyWorkers)
		require.Len(t, r.World.Nodes(), 3, "idle nodes give way")
		page, err := r.Clusters.Events(t.Context(), r.Admin, cluster.ID, compute.EventFilter{Types: []compute.EventType{compute.EventAutoscalingFailed}, Limit: 9})
		require.NoError(t, err)
		require.Len(t, page.Events, 1)
		require.Contains(t, page.Events[0].Details.Message, "asks for 4 nodes, but the installation's quota is 3 nodes")

		set(t, r, "", "", compute.Amounts{compute.Nodes: 6})
		require.Equal(t, 5, r.Get(cluster.ID).ReadyWorkers)
	})
}
