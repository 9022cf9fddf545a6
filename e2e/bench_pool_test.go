package e2e

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// unrehearsedQuery shuffles twice, by a plan and with functions that no warm-up has.
const unrehearsedQuery = `select length(hex(id)) digits, bit_xor(id) bits, count_if(pmod(id, 2) = 1) odd
	from range(0, 100000, 1, 4) group by rollup(digits) order by digits nulls last`

// BenchmarkPool times each way to a standby beside stock Spark, and holds it to its ratio.
func BenchmarkPool(b *testing.B) {
	const poolRounds, speedUp = 3, 30
	s := startServer(b, "serverless: {pool: bench, policy: bench}")
	require.NoError(b, s.call("2.0/instance-pools/create", object{"instance_pool_name": "bench", "min_idle_instances": 3}, nil))
	require.NoError(b, s.call("2.0/policies/clusters/create", object{"name": "bench"}, nil))
	p, ui, times := s.firstPool(), s.signIn(), timings{}
	var stockRows string
	measure := func(way string, launch func() (remote string)) {
		client := newPython(b)
		defer client.process.Kill() //nolint:errcheck // it would retry against the engine that has gone
		p.awaitIdle(3)              // so that neither side shares the cores with an earlier refill
		times.time(way, func() {
			client.connect(launch())
			rows := client.sql(unrehearsedQuery)
			stockRows = cmp.Or(stockRows, rows)
			require.Equal(b, stockRows, rows)
		})
	}
	terminate := func(c cluster) {
		c.do("delete")
		c.await("TERMINATED")
	}

	var c cluster
	custom := object{"spark_conf": object{"spark.sql.session.timeZone": "UTC", "spark.sql.ansi.enabled": false}, "custom_tags": object{"team": "data"}}
	for range poolRounds {
		engine := newStock(b)
		measure("stock", func() string { return engine.launch(2) })
		engine.kill()
		measure("create, with settings", func() string { c = p.create(custom); return c.remote() })
		terminate(c)
		measure("create", func() string { c = p.create(nil); return c.remote() })
		measure("restart", func() string { c.do("restart"); return c.remote() })
		terminate(c)
		measure("wake on connect", c.remote)
		terminate(c)
		p.awaitIdle(3)
		ui.open("/clusters/new")
		measure("console", func() string { ui.press("Create"); c = cluster{s, ui.clusterID()}; return c.remote() })
		ui.open("/tokens")
		terminate(c)
		measure("serverless", func() string { return fmt.Sprintf("sc://localhost:%s/;token=%s", s.port, s.token) })
		var running struct {
			Clusters []struct {
				ID string `json:"cluster_id"`
			}
		}
		require.NoError(b, s.call("2.1/clusters/list?filter_by.cluster_states=RUNNING", nil, &running))
		terminate(cluster{s, running.Clusters[0].ID})
	}
	for _, way := range []string{"create", "create, with settings", "restart", "wake on connect", "console", "serverless"} {
		compare(b, timings{way: times["stock"]}, times, way, speedUp)
	}
}
