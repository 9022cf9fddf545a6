package e2e

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestServerKilledWhileStartingRunningAndTerminating(t *testing.T) {
	s := startServer(t, "")

	c := s.create(object{"num_workers": 2})
	eventually(t, "the nodes to be launched", func() bool { return len(s.nodeIDs()) == 3 && c.info().Driver.Address != "" })
	launched := s.nodeIDs()
	require.Equal(t, "PENDING", c.info().State)
	s.kill()
	s.start()
	info := c.await("RUNNING")
	require.Equal(t, launched, s.nodeIDs(), "the start went on with the same nodes")

	driver, client := s.jvm(info.Driver.ID, driverClass), c.attach()
	client.run("spark.range(5).createTempView('kept')")
	c.startSlowShuffle(client)
	s.kill()
	s.start()
	result, err := client.receive()
	require.NoError(t, err, "the client reattaches to its query")
	require.Equal(t, slowShuffleSum, result)
	require.Equal(t, "[[5]]", client.sql("select count(*) from kept"))
	require.Equal(t, driver, s.jvm(c.await("RUNNING").Driver.ID, driverClass))
	require.Equal(t, launched, s.nodeIDs())
	require.NotContains(t, c.events(), "NODES_LOST")

	second, err := exec.Command(binary, "serve", "--listen", "127.0.0.1:0", "--data-dir", s.dataDir).CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(second), "another Stoker is serving")

	require.NotEmpty(t, s.nodeProcesses())
	c.do("delete")
	s.kill()
	require.NotEmpty(t, s.nodeIDs(), "the server died before it had finished")
	s.start()
	require.Equal(t, "USER_REQUEST", c.await("TERMINATED").Termination.Code)
	require.Empty(t, s.nodeProcesses())
	require.Empty(t, s.nodeIDs())
	require.Equal(t, 1, c.logMatches("log4j", "Successfully stopped SparkContext"), "its last lines arrived, once")
}
