package e2e

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// The steps share one cluster, and each leaves it whole for the next.
func TestRunningClusterSurvives(t *testing.T) {
	s := startServer(t, "")
	c := s.create(object{"num_workers": 2})
	client := c.attach()
	require.Equal(t, shuffleRows, client.sql(shuffleQuery), "the gateway holds a query until the cluster runs")
	during := func(fault func()) {
		t.Helper()
		c.startSlowShuffle(client)
		fault()
		result, err := client.receive()
		require.NoError(t, err)
		require.Equal(t, slowShuffleSum, result)
	}

	t.Log("the loss of a worker node")
	during(func() { require.NoError(t, syscall.Kill(-s.session(c.info().Executors[0].ID), syscall.SIGKILL)) })
	c.awaitEvent("NODES_LOST: The worker-1 node ended unexpectedly")
	require.Equal(t, addressesOf(c.await("RUNNING").Executors), client.run(executorAddresses))

	t.Log("the loss of the master")
	during(func() { s.killJVM(c.info().Driver.ID, masterClass) })
	c.awaitEvent("master ended (signal: killed) and was started again")

	t.Log("shrinking")
	require.Equal(t, "1000", client.run(`spark.range(1000).write.parquet("/tmp/out"); result = spark.read.parquet("/tmp/out").count()`))
	during(func() { c.do("resize", object{"num_workers": 1}) })
	require.Len(t, c.await("RUNNING").Executors, 1)
	require.Contains(t, c.events(), "DECOMMISSION_ENDED: worker-3 has handed over its data")

	t.Log("growing")
	c.do("resize", object{"num_workers": 2})
	require.Equal(t, addressesOf(c.await("RUNNING").Executors), client.run(executorAddresses))

	t.Log("a task that outgrows its node")
	_, err := client.onExecutor(`hoard = b"x" * (3 << 30); __import__("time").sleep(30)`)
	require.ErrorContains(t, err, "Python worker exited unexpectedly")
	c.awaitEvent("the node outgrew its 2 GiB, so a process (python")
	require.Equal(t, shuffleRows, client.sql(shuffleQuery))

	t.Log("but not the loss of its driver")
	s.killJVM(c.info().Driver.ID, driverClass)
	ended := c.await("TERMINATED")
	require.Equal(t, "DRIVER_UNREACHABLE", ended.Termination.Code)
	require.Contains(t, ended.Message, "signal: killed")
	require.Empty(t, s.nodeProcesses())
	_, err = client.try("spark.range(1).collect()")
	require.ErrorContains(t, err, "is TERMINATED")
}

func TestFailuresAreNamed(t *testing.T) {
	s := startServer(t, "")
	expect := func(c cluster, code, words string) {
		t.Helper()
		reason := c.await("TERMINATED").Termination
		require.Equal(t, code, reason.Code, reason.Parameters)
		require.Contains(t, reason.Parameters.Message+reason.Parameters.Output, words)
		require.Empty(t, s.nodeProcesses())
	}

	expect(s.create(object{"spark_conf": object{"spark.serializer": "com.example.Missing"}}),
		"SPARK_STARTUP_FAILURE", "ClassNotFoundException: com.example.Missing")
	expect(s.create(object{"spark_conf": object{"spark.sql.shuffle.partitions": "many"}}),
		"SPARK_STARTUP_FAILURE", "spark.sql.shuffle.partitions")
	expect(s.create(object{"num_workers": 1, "spark_conf": object{"spark.executor.extraJavaOptions": "-XX:+UseG1GC -XX:+UseSerialGC"}}),
		"SPARK_ERROR", "Multiple garbage collectors selected")

	greedy := s.create(object{})
	_, err := greedy.attach().try(`spark.sql("select size(collect_list(repeat(cast(id as string), 100000))) from range(100000)").collect()`)
	require.Error(t, err)
	expect(greedy, "DRIVER_OUT_OF_MEMORY", "ran out of memory")

	s = startServer(t, "start_timeout: 3s")
	expect(s.create(object{"spark_conf": object{"spark.driver.extraJavaOptions": "-XX:+PauseAtStartup"}}),
		"BOOTSTRAP_TIMEOUT", "Spark did not finish starting")
}

// Spark leaves Python processes behind for each session.
func TestManySessionsDoNotFillASmallNode(t *testing.T) {
	c := startServer(t, "").create(object{})
	client := newPython(t)
	for range 24 {
		client.connect(c.remote())
		require.Equal(t, "45", client.run(`same = F.pandas_udf(lambda numbers: numbers, "long")
result = spark.range(10).agg(F.sum(same("id"))).first()[0]; spark.stop()`))
	}
	require.Equal(t, "RUNNING", c.info().State)
}
