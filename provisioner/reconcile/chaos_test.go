//go:build chaos

package reconcile_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/internal/job"
	"stoker/provisioner/clusters"
	"stoker/provisioner/node/sim"
	"stoker/provisioner/rig"
	"stoker/provisioner/workspace"
)

var seed = flag.Uint64("seed", 1, "picks the moves and their order")

const (
	episodes = 6 // each on a data directory of its own
	rounds   = 8
	moves    = 40
	// notice is how long a cluster whose driver is lost may be RUNNING, while the server can list and write.
	notice = 6 * time.Second
	// recovery is longer than a start may hang, and the pause that follows its failure.
	recovery = 13 * time.Minute
)

// chaos plays users and faults against the whole service, whose loops run by themselves.
type chaos struct {
	*rig.Rig
	t      *testing.T
	dice   *rand.Rand
	counts map[string]int
	pool   string

	// What was acknowledged.
	ids       []string
	wanted    map[string]wish
	files     []string
	runs      []int64
	succeeded map[int64]bool // the programs that were made to end well
}

func TestChaosOnTheSimulator(t *testing.T) {
	counts := map[string]int{}
	var lasted, lived, unbilled time.Duration
	for episode := range uint64(episodes) {
		simulated(t, func(t *testing.T, r *rig.Rig) {
			c := &chaos{Rig: r, t: t, dice: rand.New(rand.NewPCG(*seed, episode)), counts: counts, wanted: map[string]wish{}, succeeded: map[int64]bool{}}
			began := time.Now()
			c.play()
			ran, short := bill(t, r)
			require.GreaterOrEqual(t, short, time.Duration(0), "nodes were billed for more than they ran")
			require.Less(t, short, time.Minute) // a server that dies as it destroys a node cannot tell when that took effect
			lasted, lived, unbilled = lasted+time.Since(began), lived+ran, unbilled+short
		})
	}
	t.Logf("seed %d: %.1f simulated hours, and %.1f node hours, of which %s went unbilled and none was billed twice", *seed, lasted.Hours(), lived.Hours(), unbilled)
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%6d %s", counts[what], what)
	}
}

func (c *chaos) play() {
	c.Write(c.Admin, "/Shared/n.py", "")
	c.pool = c.Pool(`{"instance_pool_name": "pool", "min_idle_instances": 2, "preloaded_spark_versions": ["auto:latest-lts"]}`)
	c.World.SetManual(true)
	for range rounds {
		for range moves {
			oneOf(c, c.use, c.use, c.use, c.strike, c.strike, c.crash, c.crash, c.outage)()
			c.pass(time.Duration(c.dice.IntN(2000)) * time.Millisecond)
		}
		c.checkTruth()
		c.checkRecovery()
	}
	c.checkWork()

	for _, id := range c.ids {
		require.NoError(c.t, c.Clusters.Terminate(c.t.Context(), c.Admin, id))
	}
	c.World.SetManual(false)
	after(recovery)
	require.GreaterOrEqual(c.t, len(c.World.Nodes()), 2, "the pool has refilled")
	require.NoError(c.t, c.Pools.Delete(c.t.Context(), c.Admin, c.pool))
	after(time.Minute)
	require.Empty(c.t, c.World.Nodes(), "nodes have leaked")
}

func oneOf[T any](c *chaos, choices ...T) T { return choices[c.dice.IntN(len(choices))] }

// nodes returns them in an order that does not depend on their random ids.
func (c *chaos) nodes() []sim.Node {
	return slices.SortedFunc(maps.Values(c.World.Nodes()), func(a, b sim.Node) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Assignment.Name, b.Assignment.Name))
	})
}

// pass lets time go by, in which some agents get on and some tasks end.
func (c *chaos) pass(d time.Duration) {
	after(d)
	for _, n := range c.nodes() {
		if c.dice.IntN(4) > 0 {
			c.World.Step(n.Request.ID)
		}
	}
	for _, p := range c.Programs() {
		if c.dice.IntN(4) == 0 {
			failure := oneOf(c, "", "", "broken")
			c.succeeded[p.ID] = failure == ""
			c.End(p, failure)
		}
	}
}

// use makes one request. A refusal is as good as any other outcome.
func (c *chaos) use() {
	err := oneOf(c, c.create, c.command, c.command, c.command, c.submit, c.write)()
	if err == nil {
		c.counts["writes acknowledged"]++
	} else if fault.Is(err, fault.Internal) {
		require.ErrorContains(c.t, err, "FOREIGN KEY", "only the full disk may fail a request")
	}
}

func (c *chaos) spec(workers int) string {
	return fmt.Sprintf(`{"num_workers": %d, "instance_pool_id": %q}`, workers, oneOf(c, "", c.pool))
}

func (c *chaos) create() error {
	if len(c.ids) >= 4 {
		return c.command()
	}
	workers := 1 + c.dice.IntN(2)
	id, err := c.Clusters.Create(c.t.Context(), c.Admin, clusters.Creation{Draft: rig.Draft(c.spec(workers))})
	if err == nil {
		c.ids, c.wanted[id] = append(c.ids, id), wish{active: true, workers: workers}
	}
	return err
}

func (c *chaos) command() (err error) {
	if len(c.ids) == 0 {
		return c.create()
	}
	ctx, id := c.t.Context(), oneOf(c, c.ids...)
	next := c.wanted[id]
	switch c.dice.IntN(12) {
	case 0:
		if next.deleted, err = true, c.Clusters.Delete(ctx, c.Admin, id); err == nil {
			c.ids = slices.DeleteFunc(c.ids, func(other string) bool { return other == id })
		}
	case 1:
		next.active, err = false, c.Clusters.Terminate(ctx, c.Admin, id)
	case 2:
		err = c.Clusters.Restart(ctx, c.Admin, id)
	case 3, 4, 5:
		next.workers = 1 + c.dice.IntN(3)
		err = c.Clusters.Resize(ctx, c.Admin, id, sized(next.workers))
	default:
		next.active, err = true, c.Clusters.Start(ctx, c.Admin, id)
	}
	if err == nil {
		c.wanted[id] = next
	}
	return err
}

func (c *chaos) submit() error {
	settings, token := rig.Fields(fmt.Sprintf(`{"job_clusters": [{"job_cluster_key": "c", "new_cluster": %s}], "tasks": [
		{"task_key": "a", %[2]s}, {"task_key": "b", "depends_on": [{"task_key": "a"}], %[2]s}]}`,
		c.spec(1), `"job_cluster_key": "c", "max_retries": 1, "notebook_task": {"notebook_path": "/Shared/n"}`)), fmt.Sprint(len(c.runs))
	id, err := c.Jobs.Submit(c.t.Context(), c.Admin, settings, token)
	if err == nil {
		c.runs = append(c.runs, id)
	}
	return err
}

func (c *chaos) write() error {
	path := fmt.Sprint("/Shared/file-", len(c.files))
	_, err := c.Workspace.Write(c.t.Context(), c.Admin, workspace.Upload{Path: path, Content: strings.NewReader(path), Format: "RAW"})
	if err == nil {
		c.files = append(c.files, path)
	}
	return err
}

// strike hits one node.
func (c *chaos) strike() {
	running := slices.DeleteFunc(c.nodes(), func(n sim.Node) bool { return n.Exited })
	if len(running) == 0 {
		return
	}
	c.World.Change(oneOf(c, running...).Request.ID, func(n *sim.Node) {
		switch role := string(cmp.Or(n.Assignment.Role, "new")); c.dice.IntN(4) {
		case 0:
			n.Frozen = true
			c.counts["agents frozen"]++
		case 1:
			n.Report.Failure = compute.Because(compute.SparkError, "It was killed.")
			c.counts["kills of Spark on a "+role+" node"]++
		default:
			kill(n)
			c.counts["kills of a "+role+" node"]++
		}
	})
}

// crash has the server die in the midst of what a request sets off. Nodes live and die without it.
func (c *chaos) crash() {
	synctest.Wait()
	c.World.Intercept(rig.Dying(c.dice.IntN(6), c.dice.IntN(2) == 0, c.Halt))
	c.use()
	synctest.Wait()
	c.Restart(func() {
		c.World.Intercept(nil)
		for range c.dice.IntN(3) {
			c.pass(time.Duration(c.dice.IntN(30)) * time.Second)
			oneOf(c, c.strike, func() {})()
		}
	})
	c.counts["kills of the server"]++
}

// outage has life go on without the disk, or without one of the provider's calls.
func (c *chaos) outage() {
	meanwhile := func() {
		for range 3 {
			oneOf(c, c.use, c.strike)()
			c.pass(time.Duration(c.dice.IntN(3000)) * time.Millisecond)
		}
		synctest.Wait()
	}
	synctest.Wait()
	if call := oneOf(c, "", "", "list", "launch", "destroy"); call == "" {
		c.WithoutWrites(meanwhile)
		c.counts["full disks"]++
	} else {
		c.World.Intercept(failing(call, errors.New("the provider is down")))
		meanwhile()
		c.World.Intercept(nil)
		c.counts["outages of the provider"]++
	}
}

// checkTruth expects every RUNNING cluster to have a driver that would answer.
func (c *chaos) checkTruth() {
	after(notice)
	for _, id := range c.ids {
		if cluster := c.Get(id); cluster.State == compute.Running {
			driver, exists := c.World.Nodes()[cluster.Run.Driver().ID]
			require.True(c.t, exists && driver.Running() && !driver.Frozen && driver.Report.Ready && driver.Report.Failure == nil, "cluster %s is falsely RUNNING", id)
			c.counts["RUNNING clusters checked"]++
		}
	}
}

// checkRecovery lets the faults end, but for frozen agents, and expects each cluster to be as its user was promised or to have failed.
func (c *chaos) checkRecovery() {
	c.World.SetManual(false)
	defer c.World.SetManual(true)
	after(recovery)
	for id, wish := range c.wanted {
		cluster, err := c.Clusters.Get(c.t.Context(), c.Admin, id)
		if wish.deleted {
			require.True(c.t, fault.Is(err, fault.NotFound), "a deleted cluster is back")
			continue
		}
		require.NoError(c.t, err)
		require.Equal(c.t, wish.workers, cluster.Spec.Workers(), "an acknowledged resize is lost")
		if !wish.active || cluster.Termination.Failed() {
			require.Equal(c.t, compute.Terminated, cluster.State, cluster.StateMessage)
		} else {
			require.Equal(c.t, []any{compute.Running, wish.workers}, []any{cluster.State, cluster.ReadyWorkers}, cluster.StateMessage)
		}
	}
	for id, n := range c.World.Nodes() {
		require.True(c.t, n.Running() && !n.Frozen && n.Report.Ready && n.Report.Failure == nil, "a node that does not work is kept: %+v", n)
		require.Equal(c.t, 1, c.World.Launches(id))
	}
}

// checkWork lets the runs finish, and expects every file and run to be there.
func (c *chaos) checkWork() {
	for _, path := range c.files {
		_, file, err := c.Workspace.Open(c.t.Context(), c.Admin, path)
		require.NoError(c.t, err)
		content, err := io.ReadAll(file)
		require.NoError(c.t, errors.Join(err, file.Close()))
		require.Equal(c.t, path, string(content))
	}
	for _, id := range c.runs {
		var run job.Run
		for deadline := time.Now().Add(2 * recovery); !run.Ended(); c.pass(time.Second) {
			detail, err := c.Jobs.GetRun(c.t.Context(), c.Admin, id)
			require.NoError(c.t, err)
			run = detail.Run
			require.True(c.t, time.Now().Before(deadline), "run %d is stuck: %+v", id, run.Attempts)
		}
		for _, attempt := range run.Attempts {
			require.LessOrEqual(c.t, c.World.Handouts(attempt.ID), 1, "an attempt ran twice")
			require.True(c.t, attempt.Result != job.Success || c.succeeded[attempt.ID], "an attempt succeeded without running")
			c.counts["task attempts run"] += c.World.Handouts(attempt.ID)
		}
	}
}
