package e2e

import (
	"cmp"
	"fmt"
	"net/url"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// unrehearsed shuffles twice, by a plan and with functions that no warm-up has.
	unrehearsed = `result = spark.sql("""select length(hex(id)) digits, bit_xor(id) bits, count_if(pmod(id, 2) = 1) odd
		from range(0, 100000, 1, 4) group by rollup(digits) order by digits nulls last""").collect()`
	// importsLibrary needs the library on every executor.
	importsLibrary = `size = F.udf(lambda n: __import__("humanize").naturalsize(n, format="%.0f"))
result = spark.range(0, 4000, 1, 4).groupBy(size("id").alias("size")).count().orderBy("count", "size").limit(5).collect()`
	benchLibrary = "humanize==4.12.1"
)

// poolBench times ways to a standby. Its pool holds two, so that one is being replaced while the other is claimed.
type poolBench struct {
	pool
	b     *testing.B
	times timings
	rows  map[string]string // by code
}

func poolSpec(id, name string, nodes int) object {
	return object{"instance_pool_id": id, "instance_pool_name": name, "min_idle_instances": nodes, "preloaded_spark_versions": []string{"auto:latest-lts"}}
}

// standbyPool creates one that keeps a driver and two workers.
func (s *server) standbyPool(name string) pool {
	var created struct {
		ID string `json:"instance_pool_id"`
	}
	require.NoError(s.t, s.call("2.0/instance-pools/create", poolSpec("", name, 3), &created))
	return pool{s, created.ID}
}

func terminate(c cluster) {
	c.do("delete")
	c.await("TERMINATED")
}

// awaitRefill returns when a standby is warm, and the JVMs of another are at work.
func (p poolBench) awaitRefill() {
	for {
		p.awaitIdle(3)
		if idle, _ := p.nodes(); idle >= 6 {
			terminate(p.create(nil))
		}
		eventually(p.b, "a refill", func() bool { idle, pending := p.nodes(); return idle+pending >= 6 })
		time.Sleep(2 * time.Second)
		if idle, pending := p.nodes(); idle >= 3 && pending >= 3 {
			return
		}
	}
}

func (p poolBench) measure(way, code string, ready func(), launch func() (remote string), then func(*python)) {
	client := newPython(p.b)
	defer client.process.Kill() //nolint:errcheck // it would retry against the engine that has gone
	ready()
	p.times.time(way, func() {
		client.connect(launch())
		rows := client.run("%s", code)
		p.rows[code] = cmp.Or(p.rows[code], rows)
		require.Equal(p.b, p.rows[code], rows)
	})
	then(client)
}

// stock has the cores to itself, and the library installed already.
func (p poolBench) stock(way, code, libraries string) {
	engine := newStock(p.b)
	engine.env = append(engine.env, "PYTHONPATH="+libraries)
	p.measure(way, code, func() { p.awaitIdle(6) }, func() string { return engine.launch(2) }, func(*python) { engine.kill() })
}

// stoker also checks that the cluster got a standby, and that both of its executors ran the query's first stage.
func (p poolBench) stoker(way, code string, launch func() (remote string), launched func() cluster) {
	p.measure(way, code, p.awaitRefill, launch, func(client *python) {
		c := launched()
		require.Regexp(p.b, `It claimed a standby.$`, c.events())
		client.run("spark.range(0, 7, 1, 7).collect()") // once its lines have arrived, so have the query's
		eventually(p.b, "the log", func() bool { return c.logMatches("log4j", "(7/7)") > 0 })
		var log struct{ Text string }
		c.observe("logs/read", url.Values{"search": {"/4)"}}, &log)
		tasks, executors := regexp.MustCompile(`\(executor (\d+)\)`).FindAllString(log.Text, -1), map[string]bool{}
		for _, executor := range tasks[len(tasks)-4:] {
			executors[executor] = true
		}
		require.Len(p.b, executors, 2)
	})
}

func (s *server) running() cluster {
	var list struct {
		Clusters []struct {
			ID string `json:"cluster_id"`
		}
	}
	require.NoError(s.t, s.call("2.1/clusters/list?filter_by.cluster_states=RUNNING", nil, &list))
	require.Len(s.t, list.Clusters, 1)
	return cluster{s, list.Clusters[0].ID}
}

// BenchmarkPool times each way to a standby beside stock Spark, and holds it to its ratio.
func BenchmarkPool(b *testing.B) {
	const poolRounds, speedUp = 3, 30
	s := startServer(b, "serverless: {pool: serverless, policy: bench}")
	require.NoError(b, s.call("2.0/policies/clusters/create", object{"name": "bench"}, nil))
	p, serverless, ui := poolBench{s.standbyPool("bench"), b, timings{}, map[string]string{}}, s.standbyPool("serverless"), s.signIn()
	terminate(p.create(nil)) // from now on its standbys have two workers, however many nodes it keeps
	require.NoError(b, s.call("2.0/instance-pools/edit", poolSpec(p.id, "bench", 6), nil))

	libraries := b.TempDir()
	require.NoError(b, exec.Command(runtimePython(b, ""), "-m", "pip", "install", "--target", libraries, benchLibrary).Run())
	withLibrary := p.create(object{"no_start": true})
	withLibrary.install(pypi(benchLibrary))
	withLibrary.do("start") // which fills the cache
	withLibrary.await("RUNNING")
	terminate(withLibrary)

	custom := object{"spark_conf": object{"spark.sql.session.timeZone": "UTC", "spark.sql.ansi.enabled": false}, "custom_tags": object{"team": "data"}}
	for range poolRounds {
		serverless.awaitIdle(3)
		p.stock("stock", unrehearsed, libraries)
		p.stock("stock, with a library", importsLibrary, libraries)
		p.stoker("serverless", unrehearsed, func() string { return fmt.Sprintf("sc://localhost:%s/;token=%s", s.port, s.token) }, s.running)
		terminate(s.running())
		p.stoker("create, with settings", unrehearsed, func() string { return p.create(custom).remote() }, s.running)
		terminate(s.running())
		p.stoker("create", unrehearsed, func() string { return p.create(nil).remote() }, s.running)
		c := s.running()
		p.stoker("restart", unrehearsed, func() string { c.do("restart"); return c.remote() }, s.running)
		terminate(c)
		p.stoker("wake on connect", unrehearsed, c.remote, s.running)
		terminate(c)
		p.stoker("start, with a library", importsLibrary, func() string { withLibrary.do("start"); return withLibrary.remote() }, s.running)
		terminate(withLibrary)
		ui.open("/clusters/new?pool=" + p.id)
		p.stoker("console", unrehearsed, func() string { ui.press("Create"); return cluster{s, ui.clusterID()}.remote() }, s.running)
		ui.open("/tokens")
		terminate(s.running())
	}
	for _, way := range []string{"create", "create, with settings", "restart", "wake on connect", "console", "serverless"} {
		compare(b, timings{way: p.times["stock"]}, p.times, way, speedUp)
	}
	compare(b, timings{"start, with a library": p.times["stock, with a library"]}, p.times, "start, with a library", speedUp)
}
