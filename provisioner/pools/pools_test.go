package pools_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/provisioner"
	"stoker/provisioner/clusters"
	"stoker/provisioner/node/sim"
	"stoker/provisioner/policies"
	"stoker/provisioner/pools"
	"stoker/provisioner/rig"
)

type pool struct {
	*rig.Rig
	t  *testing.T
	id string
}

func withPool(t *testing.T, fields string, test func(*testing.T, pool)) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t)
		p := pool{r, t, r.Pool(`{"instance_pool_name": "pool", "preloaded_spark_versions": ["auto:latest-lts"], ` + fields + `}`)}
		p.idleAfter(0)
		test(t, p)
	})
}

func (p pool) stock() compute.Stock {
	stock, err := p.Pools.Get(p.t.Context(), p.Admin, p.id)
	require.NoError(p.t, err)
	return stock
}

func (p pool) idleAfter(wait time.Duration) int {
	time.Sleep(wait)
	synctest.Wait()
	idle, _ := p.stock().Idle()
	return idle
}

func (p pool) spec(fields string) string {
	return fmt.Sprintf(`{"instance_pool_id": %q, %s}`, p.id, fields)
}

func (p pool) create(actor access.Actor, fields string) error {
	_, err := p.Clusters.Create(p.t.Context(), actor, clusters.Creation{Draft: rig.Draft(p.spec(fields))})
	return err
}

func TestClaimHandsOverAStandbyAndThePoolRefills(t *testing.T) {
	withPool(t, `"min_idle_instances": 3, "node_type_id": "compute.small", "custom_tags": {"team": "data"}`, func(t *testing.T, p pool) {
		standby, before := p.stock().Standbys[0], p.World.Nodes()
		_, err := p.Clusters.Get(t.Context(), p.Admin, standby.ID)
		require.ErrorContains(t, err, "does not exist")

		c := p.Running(p.spec(`"num_workers": 3, "spark_conf": {"spark.sql.shuffle.partitions": "8"}`))
		require.Equal(t, standby.EngineID, c.EngineID)
		require.Contains(t, before, c.Run.Driver().ID)
		require.Equal(t, "compute.small", c.Spec.DriverNodeTypeID)
		endpoint, err := p.Clusters.Attach(t.Context(), p.Admin, c.ID)
		require.NoError(t, err)
		require.Equal(t, compute.Settings{"spark.sql.shuffle.partitions": "8"}, endpoint.SessionSettings)
		tagged, err := p.Clusters.List(t.Context(), p.Admin, compute.Filter{Tag: "team=data", Limit: 10})
		require.NoError(t, err)
		require.Equal(t, 1, tagged.Total)

		require.Equal(t, 0, p.idleAfter(time.Second))
		require.Equal(t, 3, p.idleAfter(time.Minute))
		require.Equal(t, 4, p.stock().Used)
		impact, err := p.Clusters.PreviewEdit(t.Context(), p.Admin, c.ID, clusters.Revision{Revise: func(compute.Spec) compute.Draft { return rig.Draft(p.spec(`"num_workers": 3`)) }})
		require.NoError(t, err)
		require.True(t, impact.Restarts)
		require.NoError(t, p.Clusters.Restart(t.Context(), p.Admin, c.ID))
		require.True(t, p.Await(c.ID, compute.Running).Run.Claimed)

		p.idleAfter(time.Minute)
		require.NoError(t, p.Pools.Delete(t.Context(), p.Admin, p.id))
		synctest.Wait()
		require.Len(t, p.World.Nodes(), 4, "its cluster runs on")
		require.ErrorContains(t, p.Clusters.Restart(t.Context(), p.Admin, c.ID), "has been deleted")
	})
}

func TestEveryMissSaysWhyAndThePoolLearns(t *testing.T) {
	withPool(t, `"min_idle_instances": 2, "idle_instance_autotermination_minutes": 10`, func(t *testing.T, p pool) {
		require.Contains(t, p.Running(p.spec(`"num_workers": 1, "spark_env_vars": {"A": "b"}`)).Run.Miss, "environment variables")
		require.Contains(t, p.Running(p.spec(`"num_workers": 1, "spark_conf": {"spark.jars": "/a.jar"}`)).Run.Miss, "no standby is given: spark.jars")
		require.Nil(t, p.stock().Pattern)
		const tuned = `"num_workers": 1, "spark_conf": {"spark.task.maxFailures": "2"}`
		require.Contains(t, p.Running(p.spec(tuned)).Run.Miss, "reads at start-up: spark.task.maxFailures")
		require.Equal(t, 4, p.idleAfter(time.Minute))
		require.Equal(t, 2, p.idleAfter(10*time.Minute), "the earlier standby has expired")
		require.True(t, p.Running(p.spec(tuned)).Run.Claimed)
		require.Contains(t, p.Running(p.spec(tuned)).Run.Miss, "no standby")

		p.idleAfter(time.Minute)
		for id, n := range p.World.Nodes() {
			if n.Assignment.Standby && n.Assignment.Role == compute.Driver {
				p.World.Change(id, func(n *sim.Node) { n.Report.Failure = compute.Because(compute.SparkError, "Broken.") })
			}
		}
		require.Equal(t, 0, p.idleAfter(time.Second))
		require.Equal(t, "Broken.", p.stock().Failure.Message)
		require.Equal(t, 2, p.idleAfter(time.Minute))
		require.Nil(t, p.stock().Failure)
		require.Empty(t, p.stock().Standbys[0].Spec.SparkConf)
	})
}

func TestStandbysGiveWayAndAFullPoolRefuses(t *testing.T) {
	withPool(t, `"min_idle_instances": 3, "max_capacity": 4`, func(t *testing.T, p pool) {
		large := p.Running(`{"num_workers": 30}`)
		require.Equal(t, 1, p.idleAfter(time.Minute), "a plain node is all that fits")
		require.NoError(t, p.Clusters.Terminate(t.Context(), p.Admin, large.ID))
		require.Equal(t, 4, p.idleAfter(time.Second), "and it stays as a spare")

		require.ErrorContains(t, p.create(p.User("user", access.CreateClusters), `"num_workers": 1`), "may not use it")
		require.ErrorContains(t, p.create(p.Admin, `"autoscale": {"max_workers": 4}`), "holds at most 4 nodes")
		require.ErrorContains(t, p.create(p.Admin, `"node_type_id": "general.large"`), "leave the node type out")
		p.Running(p.spec(`"num_workers": 2, "spark_env_vars": {"A": "b"}`))
		require.ErrorContains(t, p.create(p.Admin, `"num_workers": 1`), "other clusters use 3 of its 4")
		smaller := p.stock().Spec
		smaller.MinIdle, smaller.MaxCapacity = 0, 2
		require.ErrorContains(t, p.Pools.Edit(t.Context(), p.Admin, p.id, pools.Draft{Spec: smaller}), "clusters are using 3 nodes")
	})
}

func TestPlainNodesMakeUpTheMinimum(t *testing.T) {
	plain := func(p pool) (count int) {
		for _, n := range p.World.Nodes() {
			if n.Assignment.Blueprint.Plain {
				count++
			}
		}
		return count
	}
	withPool(t, `"min_idle_instances": 3, "max_capacity": 4, "preloaded_spark_versions": []`, func(t *testing.T, p pool) {
		require.Equal(t, 3, plain(p))
		require.Contains(t, p.Running(p.spec(`"num_workers": 2`)).Run.Miss, "no preloaded runtime")
		require.Equal(t, 1, p.idleAfter(time.Minute), "the cluster has taken their places")
	})
	withPool(t, `"min_idle_instances": 3`, func(t *testing.T, p pool) {
		require.Zero(t, plain(p))
		p.Running(p.spec(`"num_workers": 1`))
		require.Equal(t, 3, p.idleAfter(time.Minute))
		require.Equal(t, 1, plain(p), "beside a standby with one worker")
	})
}

func TestRefillYieldsWhileUsersWorkAndAClaimedEngineNever(t *testing.T) {
	withPool(t, `"min_idle_instances": 3`, func(t *testing.T, p pool) {
		yielding := func(wait time.Duration) (count int) {
			p.idleAfter(wait)
			for _, n := range p.World.Nodes() {
				if n.Assignment.Yield {
					require.True(t, n.Assignment.Standby)
					count++
				}
			}
			return count
		}
		c := p.Running(p.spec(`"num_workers": 2`))
		p.World.SetManual(true)
		require.Equal(t, 3, yielding(5*time.Second))
		require.Zero(t, yielding(10*time.Second))
		_, err := p.Clusters.Attach(t.Context(), p.Admin, c.ID)
		require.NoError(t, err)
		require.Equal(t, 3, yielding(0))
	})
}

func TestAnOlderRuntimesDefaultsStayOutOfStandbys(t *testing.T) {
	withPool(t, `"min_idle_instances": 2, "preloaded_spark_versions": ["15.4.x-scala2.12"]`, func(t *testing.T, p pool) {
		require.Empty(t, p.stock().Standbys[0].Blueprint.SparkConf)
		c := p.Running(p.spec(`"num_workers": 1, "spark_version": "15.4.x-scala2.12"`))
		endpoint, err := p.Clusters.Attach(t.Context(), p.Admin, c.ID)
		require.NoError(t, err)
		require.Equal(t, "false", endpoint.SessionSettings["spark.sql.ansi.enabled"])
	})
}

func TestServerlessGivesEachUserComputeOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, func(o *provisioner.Options) {
			o.Clusters.Serverless = clusters.Serverless{Policy: "small", Pool: "pool"}
		})
		p, user := pool{r, t, r.Pool(`{"instance_pool_name": "pool", "preloaded_spark_versions": ["auto:latest-lts"], "min_idle_instances": 2}`)}, r.User("user")
		small, err := r.Policies.Create(t.Context(), r.Admin, policies.Draft{Name: "small", Definition: `{"num_workers": {"type": "range", "maxValue": 1}}`})
		require.NoError(t, err)
		_, err = r.Clusters.Serverless(t.Context(), user, clusters.ServerlessRequest{Prepare: true})
		require.ErrorContains(t, err, "takes Can Use on the policy small")
		r.Grant(access.Policies, small.ID, "user", access.CanUse)
		r.Grant(access.Pools, p.id, "user", access.CanAttachTo)

		connect := func(actor access.Actor) clusters.Detail {
			p.idleAfter(time.Minute)
			id, err := r.Clusters.Serverless(t.Context(), actor, clusters.ServerlessRequest{Prepare: true})
			require.NoError(t, err)
			_, err = r.Clusters.Attach(t.Context(), actor, id)
			require.NoError(t, err)
			return r.Get(id)
		}
		own := connect(user)
		require.True(t, own.Run.Claimed)
		require.Equal(t, 1, own.ReadyWorkers)
		require.NotEqual(t, own.ID, connect(r.Admin).ID)
		require.Equal(t, own.EngineID, connect(user).EngineID)
		p.idleAfter(time.Hour)
		require.Zero(t, p.stock().Used)
		again := connect(user)
		require.True(t, again.ID == own.ID && again.EngineID != own.EngineID && again.Run.Claimed)
		p.idleAfter(time.Hour)
		r.Grant(access.Pools, p.id, "user", "")
		_, err = r.Clusters.Serverless(t.Context(), user, clusters.ServerlessRequest{Prepare: true, Standard: true})
		require.NoError(t, err)
		require.Empty(t, r.Get(own.ID).Spec.InstancePoolID)
		_, err = r.Clusters.Serverless(t.Context(), user, clusters.ServerlessRequest{Prepare: true})
		require.ErrorContains(t, err, "takes Can Attach To")
	})
}
