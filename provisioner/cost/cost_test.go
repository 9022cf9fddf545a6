package cost_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"stoker/internal/access"
	"stoker/internal/advisor"
	"stoker/internal/compute"
	"stoker/internal/usage"
	"stoker/provisioner"
	"stoker/provisioner/jobs"
	"stoker/provisioner/node/sim"
	"stoker/provisioner/rig"
)

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func report(t *testing.T, r *rig.Rig, actor access.Actor, by string) *usage.Report {
	t.Helper()
	result, err := r.Cost.Report(t.Context(), actor, usage.Query{By: by, From: time.Now().AddDate(0, 0, -30), To: time.Now().Add(time.Hour)})
	require.NoError(t, err)
	return result
}

func byName(r *usage.Report) map[string]usage.Cost {
	costs := map[string]usage.Cost{}
	for _, g := range r.Groups() {
		costs[g.Name] = g.Cost
	}
	return costs
}

type move struct{ Kind, Pick, Seconds int }

// TestEveryNodeSecondIsCountedOnce compares the books with the provider's own record, whatever befalls nodes and server.
func TestEveryNodeSecondIsCountedOnce(t *testing.T) {
	for seed := range 12 {
		moves := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) move {
			return move{rapid.IntRange(0, 900).Draw(t, "") % 9, rapid.IntRange(0, 99).Draw(t, ""), rapid.IntRange(0, 200).Draw(t, "")}
		}), 30, 30).Example(seed)
		synctest.Test(t, func(t *testing.T) {
			pass(23*time.Hour + 40*time.Minute) // so that it runs over midnight
			r := rig.New(t, func(o *provisioner.Options) { o.Prices = usage.Prices{DBU: 0.3, ManagementFee: 0.1} })
			pool := r.Pool(`{"instance_pool_name": "pool", "min_idle_instances": 2, "custom_tags": {"site": "a"}, "preloaded_spark_versions": ["auto:latest-lts"]}`)
			ids := []string{r.Create(`{"num_workers": 1}`)}
			for _, m := range moves {
				play(t, r, m, pool, &ids)
				pass(time.Duration(m.Seconds) * time.Second)
			}

			hours, price := r.World.Lifetimes()
			for _, by := range append([]string{"tag:team", "tag:site", "tag:ClusterId", "tag:none"}, usage.Dimensions...) {
				whole := report(t, r, r.Admin, by)
				require.InDelta(t, hours, whole.NodeHours, 1e-9, "seed %d", seed)
				require.InDelta(t, price, whole.Machine, 1e-9)
				var ofGroups, ofPeriods float64
				for _, g := range whole.Groups() {
					ofGroups += g.Total
					for _, period := range g.Periods {
						ofPeriods += period.Total
					}
				}
				require.InDeltaSlice(t, []float64{whole.Total, whole.Total, whole.Total}, []float64{ofGroups, ofPeriods, whole.Machine + whole.ForDBUs + whole.Fee}, 1e-9, by)
			}
		})
	}
}

// play makes one move. A refusal is as good as any other outcome.
func play(t *testing.T, r *rig.Rig, m move, pool string, ids *[]string) {
	ctx, id := t.Context(), (*ids)[m.Pick%len(*ids)]
	switch nodes := slices.Sorted(maps.Keys(r.World.Nodes())); {
	case m.Kind == 0 && len(*ids) < 4:
		*ids = append(*ids, r.Create(fmt.Sprintf(`{"num_workers": %d, "node_type_id": "general.medium", "custom_tags": {"team": "t%d"}}`, m.Pick%3, m.Pick%2)))
	case m.Kind == 1 && len(*ids) < 5:
		*ids = append(*ids, r.Create(`{"num_workers": 1, "instance_pool_id": "`+pool+`"}`))
	case m.Kind == 2:
		_ = r.Clusters.Resize(ctx, r.Admin, id, rig.Draft(fmt.Sprintf(`{"num_workers": %d}`, 1+m.Pick%3)))
	case m.Kind == 3:
		_ = r.Clusters.Terminate(ctx, r.Admin, id)
	case m.Kind == 4 && m.Pick%3 == 0:
		_ = r.Clusters.Delete(ctx, r.Admin, id)
	case m.Kind == 5 && len(nodes) > 0:
		r.World.Change(nodes[m.Pick%len(nodes)], func(n *sim.Node) { n.Exited = true })
	case m.Kind == 6: // in the middle of a start
		_, _ = r.Clusters.Start(ctx, r.Admin, id), r.Clusters.Restart(ctx, r.Admin, id)
		r.Restart(func() { time.Sleep(time.Duration(m.Pick) * time.Second) })
	default:
		_ = r.Clusters.Start(ctx, r.Admin, id)
	}
}

func TestCostFollowsWorkloadTagsAndThePricesOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var types []compute.NodeType
		r := rig.New(t, func(o *provisioner.Options) { o.Prices, types = usage.Prices{DBU: 2, ManagementFee: 0.1}, o.NodeTypes })
		ana := r.User("ana", access.CreateClusters)
		r.Pool(`{"instance_pool_name": "pool", "min_idle_instances": 2, "custom_tags": {"team": "pooled"}}`)
		id := r.CreateAs(ana, `{"num_workers": 1, "runtime_engine": "PHOTON", "custom_tags": {"team": "data"}}`)
		jobID, err := r.Jobs.Create(t.Context(), r.Admin, rig.Fields(`{"name": "nightly", "tags": {"team": "etl"}, "tasks": [
			{"task_key": "a", "new_cluster": {}, "spark_jar_task": {"main_class_name": "Main"}}]}`))
		require.NoError(t, err)
		_, err = r.Jobs.RunNow(t.Context(), r.Admin, jobID, jobs.Request{})
		require.NoError(t, err)
		_, err = r.Warehouses.Create(t.Context(), r.Admin, rig.Fields(`{"name": "sql", "cluster_size": "2X-Small", "enable_photon": false, "auto_stop_mins": 0}`))
		require.NoError(t, err)
		pass(time.Hour)

		teams, workloads := byName(report(t, r, r.Admin, "tag:team")), byName(report(t, r, r.Admin, "workload"))
		require.Equal(t, workloads["Jobs"], teams["etl"])
		require.Equal(t, workloads["Jobs"], byName(report(t, r, r.Admin, "job"))["nightly"])
		require.Equal(t, workloads["SQL"], teams["Untagged"])
		require.InDeltaSlice(t, []float64{0.125, 0, 0.25 * 0.75}, []float64{teams["etl"].DBUs, teams["etl"].Idle, workloads["SQL"].DBUs / workloads["SQL"].NodeHours}, 1e-9)
		require.InDeltaSlice(t, []float64{0, 0.08, 0.08}, []float64{teams["pooled"].DBUs, teams["pooled"].Total, teams["pooled"].Idle}, 1e-9)
		const hourly = 2*0.04 + 2*0.25*2*2 + 0.1
		require.InDeltaSlice(t, []float64{hourly, hourly * 119 / 120}, []float64{teams["data"].Total, teams["data"].Idle}, 1e-9)
		require.Equal(t, teams["data"], report(t, r, ana, "user").Cost, "she sees her own")

		r.Restart(func() { types[0].PricePerHour = 1 })
		pass(time.Hour)
		require.InDelta(t, 2*0.04+2*1, report(t, r, ana, "user").Machine, 1e-9)

		t.Log("a host that was off cost nothing, and a deleted cluster's cost stays")
		r.Restart(func() {
			for id := range r.World.Nodes() {
				r.World.Change(id, func(n *sim.Node) { n.Exited = true })
			}
			time.Sleep(48 * time.Hour)
		})
		pass(time.Minute)
		require.NoError(t, r.Clusters.Delete(t.Context(), ana, id))
		pass(time.Minute)
		require.InDelta(t, 4, report(t, r, ana, "cluster").NodeHours, 1e-9)
	})
}

func TestTheAdvisedClusterComesUpAndScalesAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, func(o *provisioner.Options) {
			o.Provider.(*sim.World).SetCapacity(compute.Capacity{MemoryMB: compute.Unlimited})
		})
		options, err := r.Cost.Size(t.Context(), r.Admin, advisor.Workload{Files: 353, Zones: 3, Task: advisor.Task{Cores: 1, Seconds: 600}})
		require.NoError(t, err)
		chosen := options[slices.IndexFunc(options, func(o advisor.Option) bool { return o.Type.ID == "general.large" })]

		id := r.Running(fmt.Sprintf(`{"node_type_id": %q, "driver_node_type_id": "general.small", "num_workers": %d, "autotermination_minutes": 60}`, chosen.Type.ID, chosen.Workers)).ID
		require.Len(t, r.World.Nodes(), 1+90)
		require.NoError(t, r.Clusters.Resize(t.Context(), r.Admin, id, rig.Draft(`{"autoscale": {"min_workers": 1, "max_workers": 90}}`)))
		for _, step := range []struct{ tasks, workers int }{{353, 89}, {200, 50}, {0, 1}} {
			r.World.Change(r.Get(id).Run.Driver().ID, func(n *sim.Node) { n.Report.Tasks, n.Report.Busy = step.tasks, step.tasks > 0 })
			pass(20 * time.Minute)
			require.Len(t, r.World.Nodes(), 1+step.workers)
		}
		pass(time.Hour)
		require.Empty(t, r.World.Nodes())
	})
}
