//go:build chaos && linux

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	storms = 5
	// notice is how long a cluster whose driver has died may still be RUNNING, while a server runs.
	notice = 5 * time.Second
)

// killsPerStorm counts by kind, and victims finds the kinds that run in nodes.
var (
	killsPerStorm = map[string]int{"server": 8, "agent": 8, "master": 8, "driver": 8, "worker": 8, "executor": 2}
	victims       = map[string]func(nodeProcess) bool{
		"agent":    nodeProcess.isAgent,
		"master":   func(p nodeProcess) bool { return p.runs(masterClass) },
		"driver":   func(p nodeProcess) bool { return p.runs(driverClass) },
		"worker":   func(p nodeProcess) bool { return p.runs("deploy.worker.Worker") },
		"executor": func(p nodeProcess) bool { return p.runs(executorClass) },
	}
)

// chaos is a server under kills, with its clients.
type chaos struct {
	*witness
	dice   *rand.Rand
	down   bool
	kills  map[string]int
	client *python
	tasks  *submitter

	pool   pool
	steady cluster   // it gets only the kills that a cluster is promised to survive
	fodder []cluster // these get any, and are started again
	calms  []time.Duration
}

// TestChaosKills alternates storms of kill -9 with calms, in which every cluster must settle and be as it says.
func TestChaosKills(t *testing.T) {
	s := startServer(t, "")
	c := &chaos{witness: s.witness(), dice: rand.New(rand.NewPCG(*seed, 0)), kills: map[string]int{}, client: newPython(t), tasks: s.submitter()}
	c.steady = s.create(object{"cluster_name": "steady", "num_workers": 1})
	driver := c.steady.await("RUNNING").Driver
	require.NoError(t, s.call("2.0/instance-pools/create", poolSpec("", "pool", 2), nil))
	c.pool = s.firstPool()
	await(t, "a warm standby", func() bool { idle, _ := c.pool.nodes(); return idle > 0 })
	c.fodder = []cluster{s.create(object{"num_workers": 1}), s.create(object{"num_workers": 1}), c.pool.create(object{"num_workers": 1})}

	writes := &ledger{server: s}
	stopWriting := repeat(t, 100*time.Millisecond, func() {
		err := writes.write()
		assert.False(t, err != nil && answered(err), "a write was refused: %v", err)
	})
	release := c.tasks.hold() // so that a task which begins in a calm meets the next storm
	for storm := range storms {
		began := time.Now()
		c.storm()
		lasted := time.Since(began)
		release()
		if storm < storms-1 {
			c.tasks.submit(object{"existing_cluster_id": c.fodder[0].id})
			c.tasks.submit(c.onJobCluster())
		}
		time.Sleep(notice)
		release = c.tasks.hold()
		t.Logf("storm %d took %.0f s, and left %s", storm+1, lasted.Seconds(), c.calm())
		require.Equal(t, driver, c.steady.await("RUNNING").Driver, "the steady cluster keeps its driver")
	}
	stopWriting()
	release()

	total := 0
	for kills := range maps.Values(c.kills) {
		total += kills
	}
	t.Logf("seed %d: %d kills, %v", *seed, total, c.kills)
	t.Logf("no cluster was stuck or falsely RUNNING; the slowest calm took %.0f s", slices.Max(c.calms).Seconds())
	writes.check()
	c.tasks.check()
	await(t, "the pool to refill", func() bool {
		var info struct {
			Stats struct {
				Idle    int `json:"idle_count"`
				Pending int `json:"pending_idle_count"`
			}
		}
		require.NoError(t, s.call("2.0/instance-pools/get?instance_pool_id="+c.pool.id, nil, &info))
		return info.Stats.Idle+info.Stats.Pending > 0
	})
	require.NoError(t, s.call("2.0/instance-pools/delete", object{"instance_pool_id": c.pool.id}, nil))
	for _, each := range append(c.fodder, c.steady) {
		each.do("delete")
	}
	c.checkNodesAndBill()
}

// storm deals out kills in a random order. One that finds no victim goes to the back.
func (c *chaos) storm() {
	var deck []string
	for _, kind := range slices.Sorted(maps.Keys(killsPerStorm)) {
		deck = append(deck, slices.Repeat([]string{kind}, killsPerStorm[kind])...)
	}
	c.dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	stopUsers := c.use(rand.New(rand.NewPCG(*seed, c.dice.Uint64())))
	moments := rand.New(rand.NewPCG(*seed, c.dice.Uint64())) // how often this is thrown is up to the machine

	steady, steadyTook := c.steady.info(), map[string]bool{}
	await(c.t, "victims", func() bool {
		time.Sleep(time.Duration(moments.IntN(600)) * time.Millisecond)
		if c.down && moments.IntN(2) == 0 {
			c.revive()
		}
		if !c.down {
			steady = c.steady.info()
		}
		found := c.processes()
		moments.Shuffle(len(found), func(i, j int) { found[i], found[j] = found[j], found[i] })
		i := slices.IndexFunc(deck, func(kind string) bool {
			if kind == "server" {
				return c.killServer()
			}
			return slices.ContainsFunc(found, func(p nodeProcess) bool {
				isSteady := c.engineOf(p.nodeID) == c.engineOf(steady.Driver.ID)
				if !victims[kind](p) || isSteady && (steadyTook[kind] || !steady.survives(p, kind)) {
					return false
				}
				steadyTook[kind] = steadyTook[kind] || isSteady
				return syscall.Kill(p.pid, syscall.SIGKILL) == nil
			})
		})
		if i >= 0 {
			c.kills[deck[i]]++
			deck = slices.Delete(deck, i, i+1)
		}
		return len(deck) == 0
	})
	if c.down {
		c.revive()
	}
	stopUsers()
}

// survives reports whether a cluster must outlive the death of a process of its own. That of its driver
// ends it, and so may those of workers that have not yet joined.
func (info clusterInfo) survives(p nodeProcess, kind string) bool {
	return info.State == "RUNNING" && (kind == "master" || slices.ContainsFunc(info.Executors, func(n nodeInfo) bool { return n.ID == p.nodeID }))
}

// engineOf returns the engine of a node, which its volume is named for.
func (c *chaos) engineOf(nodeID string) string {
	engine, _ := os.Readlink(filepath.Join(c.dataDir, "local", "nodes", nodeID, "volume"))
	return engine
}

func (c *chaos) killServer() (killed bool) {
	if killed = !c.down; killed {
		c.kill()
		c.down = true
	}
	return killed
}

func (c *chaos) revive() {
	c.start()
	c.down = false
}

func (c *chaos) onJobCluster() object {
	return object{"new_cluster": object{"instance_pool_id": c.pool.id, "num_workers": 1}}
}

// use has users start, resize, restart and stop clusters, and submit runs. A refusal is as good as any other outcome.
func (c *chaos) use(dice *rand.Rand) (stop func()) {
	ask := func(action string, of cluster, workers int) {
		body := object{"cluster_id": of.id}
		if action == "resize" {
			body["num_workers"] = workers
		}
		assert.NotContains(c.t, fmt.Sprint(c.call("2.1/clusters/"+action, body, nil)), "INTERNAL_ERROR")
	}
	runs := []object{{"existing_cluster_id": c.steady.id}, c.onJobCluster(), {"existing_cluster_id": c.steady.id}}
	turn := 0
	return repeat(c.t, 500*time.Millisecond, func() {
		if turn%10 == 0 && len(runs) > 0 {
			c.tasks.submit(runs[0])
			runs = runs[1:]
		}
		turn++
		actions := []string{"resize", "resize", "restart", "delete"}
		action, of, workers := "start", c.fodder[turn%len(c.fodder)], 1+dice.IntN(2)
		if i := dice.IntN(4 * len(actions)); i < len(actions) {
			action = actions[i]
		}
		ask(action, of, workers)
	})
}

// calm waits for each cluster to be TERMINATED with a reason, or RUNNING and to answer. It returns what it found.
func (c *chaos) calm() string {
	began, found := time.Now(), map[string]int{}
	for _, each := range slices.Concat([]cluster{c.steady}, c.fodder, c.jobClusters()) {
		var info clusterInfo
		await(c.t, "cluster "+each.id+" to settle", func() bool {
			info = each.info()
			return info.State == "TERMINATED" || info.State == "RUNNING" && c.answers(each, info)
		})
		require.Equal(c.t, info.State == "TERMINATED", info.Termination.Code != "")
		found[strings.TrimSpace(info.State+" "+info.Termination.Code)]++
	}
	c.calms = append(c.calms, time.Since(began))
	return fmt.Sprintf("%v after %.0f s", found, time.Since(began).Seconds())
}

// answers queries a cluster that is RUNNING. It may fail to answer only by ending, as a job's cluster does.
func (c *chaos) answers(running cluster, was clusterInfo) bool {
	require.True(c.t, slices.ContainsFunc(c.processes(), func(p nodeProcess) bool { return p.nodeID == was.Driver.ID && p.runs(driverClass) }) ||
		running.info().State != "RUNNING", "cluster %s is RUNNING without a driver", running.id)
	sum, err := c.client.try("spark = SparkSession.builder.remote(%q).create(); result = spark.range(100).agg(F.sum('id')).first()[0]; spark.stop()", running.remote())
	if err != nil {
		time.Sleep(notice)
		now := running.info()
		require.False(c.t, now.State == "RUNNING" && now.Driver == was.Driver, "cluster %s is RUNNING, and does not answer: %v", running.id, err)
		return false
	}
	require.Equal(c.t, "4950", sum)
	return true
}
