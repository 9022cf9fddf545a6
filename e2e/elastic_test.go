package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestClusterFollowsItsWork(t *testing.T) {
	s := startServer(t, "")
	c := s.create(object{
		"autoscale": object{"min_workers": 1, "max_workers": 3}, "autotermination_minutes": 1,
		"spark_conf": object{"spark.databricks.aggressiveWindowDownS": 3},
	})
	client := c.attach()

	t.Log("a burst grows it, and it shrinks under the last task of the same query")
	client.send(`
def dawdle(seconds):
    def task(batches):
        __import__("time").sleep(seconds)
        yield from batches
    return task
burst = spark.range(0, 1000, 1, 24).mapInArrow(dawdle(1), "id long")
result = burst.repartition(1).mapInArrow(dawdle(12), "id long").agg(F.sum("id")).first()[0]`)
	c.awaitEvent("Autoscaling from 1 to 3 workers")
	c.awaitEvent("UPSIZE_COMPLETED: Running with 3 workers")
	c.awaitEvent("DECOMMISSION_STARTED")
	sum, err := client.receive()
	require.NoError(t, err)
	require.Equal(t, slowShuffleSum, sum)
	c.awaitEvent("UPSIZE_COMPLETED: Running with 1 worker")
	ui := s.signIn()
	ui.open("/clusters/" + c.id + "/metrics")
	ui.sees("#metrics-time", "Values at")
	ui.audit("autoscaling")

	t.Log("a stream keeps it awake between its triggers, while a cluster with only a connection stops")
	idle := s.create(object{"autotermination_minutes": 1})
	client.run(`stream = spark.readStream.format("rate").load().writeStream.format("noop").trigger(processingTime="1 hour").start()`)
	started, idler := time.Now(), idle.attach()
	idler.sql("select 1")
	ui.open("/clusters/" + c.id)
	ui.sees("#idle", "keeps it awake")
	t.Run("cost and advice", checkCostAndAdvice)
	require.Equal(t, "INACTIVITY", idle.await("TERMINATED").Termination.Code)
	require.Greater(t, time.Since(started), time.Minute)
	require.Equal(t, "RUNNING", c.info().State)

	t.Log("what Python sends as it exits does not wake it, but a query does")
	idler.run("spark.client._cleanup_ml_cache()")
	require.Equal(t, "TERMINATED", idle.info().State)
	require.Equal(t, shuffleRows, idle.attach().sql(shuffleQuery))
	require.Contains(t, idle.events(), "STARTING: Starting on a single node for a query.")
}
