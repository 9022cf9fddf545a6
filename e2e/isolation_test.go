package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	psnet "github.com/shirou/gopsutil/v4/net"
	"github.com/stretchr/testify/require"
)

func TestUserCodeStaysInItsNode(t *testing.T) {
	s := startServer(t, "")
	other := s.create(object{})
	_, err := other.attach().onExecutor(`[open(d + "/theirs.txt", "w").write("private") for d in ("/tmp", "/dev/shm", "/local_disk0")]`)
	require.NoError(t, err)
	c := s.create(object{
		"num_workers": 1, "node_type_id": "compute.small", "spark_env_vars": object{"GREETING": "hello, \"world\"\nagain"},
		"spark_conf": object{"spark.mine": "a\\b = é\nc", "fs.mine": "hadoop", "spark.executor.extraJavaOptions": `-Dmine="two words"`},
	})
	client := c.attach()
	refused := func(what, code, reason string) {
		t.Helper()
		_, err := client.onExecutor(code)
		require.Error(t, err, what)
		require.Regexp(t, reason, err.Error(), what)
	}
	answer := func(code string) string {
		t.Helper()
		result, err := client.onExecutor(code)
		require.NoError(t, err)
		return result
	}

	t.Log("it gets what its spec asked for")
	require.Equal(t, `"hello, \"world\"\nagain"`, answer(`return os.environ["GREETING"]`))
	require.Equal(t, `["a\\b = \u00e9\nc", "hadoop"]`, client.run(`result = [spark.conf.get("spark.mine"), spark.conf.get("spark.hadoop.fs.mine")]`))
	require.Equal(t, `[["two words"]]`, client.sql(`select reflect('java.lang.System', 'getProperty', 'mine') from range(1)`))
	require.Equal(t, "[100, 100]", client.run(`spark.range(100).write.saveAsTable("t"); spark.range(100).write.parquet("relative")
result = [spark.table("t").count(), spark.read.parquet("/tmp/relative").count()]`))

	t.Log("and nothing else")
	require.NotEqual(t, `"0"`, answer(`return os.getuid()`))
	refused("the database", fmt.Sprintf(`open(%q).read()`, filepath.Join(s.dataDir, "stoker.db")), "FileNotFoundError")
	refused("the configuration", fmt.Sprintf(`open(%q).read()`, s.config), "FileNotFoundError")
	refused("the runtime", `open(__import__("pyspark").__file__, "a")`, "Read-only file system|Permission denied")
	refused("Spark's jars", `open(os.environ["SPARK_HOME"] + "/jars/mine.jar", "w")`, "Read-only file system|Permission denied")
	refused("the server", fmt.Sprintf(`os.kill(%d, 0)`, s.process.Process.Pid), "ProcessLookupError")
	environments := answer(`return subprocess.getoutput("cat /proc/*/environ /proc/*/cmdline")`)
	require.Contains(t, environments, "GREETING=hello")
	require.NotContains(t, environments, serverSecret)
	require.NotContains(t, environments, "stoker serve")
	const find = `return subprocess.getoutput("find / /proc/*/root/tmp/ -path /proc -prune -o -path /usr -prune -o -name %s -print 2>/dev/null")`
	require.Contains(t, answer(`open("/tmp/mine.txt", "w").close(); `+fmt.Sprintf(find, "mine.txt")), "/tmp/mine.txt")
	require.Equal(t, `""`, answer(fmt.Sprintf(find, "theirs.txt")))
	_, err = client.try(`spark.read.format("binaryFile").load(%q).collect()`, s.dataDir)
	require.ErrorContains(t, err, "PATH_NOT_FOUND", "nor can the driver read the server's files")

	t.Log("Spark is told who really calls")
	require.Positive(t, c.logMatches("log4j", "ExecuteKey(admin,"))
	require.Zero(t, c.logMatches("log4j", "claimed-by-the-client"))
	for address, reason := range map[string]string{
		strings.Replace(c.remote(), s.token, "wrong", 1): "UNAUTHENTICATED",
		strings.Replace(c.remote(), c.id, "missing", 1):  "Cluster missing does not exist",
		strings.Split(c.remote(), ";x-databricks")[0]:    "names no cluster",
	} {
		_, err := client.try("SparkSession.builder.remote(%q).create().range(1).collect()", address)
		require.ErrorContains(t, err, reason)
	}

	checkPortsNeedSecrets(t, c, client)
	checkNoSecretIsLogged(t, c, client)
}

// checkPortsNeedSecrets tries each port that the cluster's own JVMs listen on.
func checkPortsNeedSecrets(t *testing.T, c cluster, client *python) {
	t.Helper()
	info := c.info()
	uis := 0
	for _, n := range append(info.Executors, info.Driver) {
		for _, pid := range c.processesOf(n.ID) {
			connections, _ := psnet.ConnectionsPid("tcp", int32(pid))
			for _, connection := range connections {
				if connection.Status != "LISTEN" {
					continue
				}
				require.Contains(t, connection.Laddr.IP, "127.", "it listens on loopback only")
				address := fmt.Sprintf("%s:%d", strings.TrimPrefix(connection.Laddr.IP, "::ffff:"), connection.Laddr.Port)
				if !strings.HasPrefix(address, n.Address+":") {
					continue // a Python worker's, which Spark gives a secret of its own
				}
				if response, err := (&http.Client{Timeout: patience / 90}).Get("http://" + address + "/"); err == nil {
					require.Equal(t, http.StatusForbidden, response.StatusCode, address)
					require.NoError(t, response.Body.Close())
					uis++
				}
			}
		}
	}
	require.Equal(t, 3, uis, "the master's, the worker's and the driver's")

	port := client.run(`result = int(spark.conf.get("spark.connect.grpc.binding.port"))`)
	_, err := client.try(`SparkSession.builder.remote("sc://%s:%s").create().range(1).collect()`, info.Driver.Address, port)
	require.ErrorContains(t, err, "UNAUTHENTICATED")

	// An application with the wrong secret gets no further than the master's door.
	master := strings.Trim(client.run(`result = spark.conf.get("spark.master")`), `"`)
	submit := exec.CommandContext(t.Context(), runtimePython(t, ""), "-c", fmt.Sprintf(`from pyspark.sql import SparkSession
SparkSession.builder.master(%q).config("spark.ui.enabled", "false").getOrCreate()`, master))
	submit.Dir, submit.Env = t.TempDir(), append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1")
	require.NoError(t, submit.Start())
	defer func() { _ = submit.Process.Kill(); _ = submit.Wait() }()
	eventually(t, "the master to refuse it", func() bool { return c.logMatches("master", "Expected SaslMessage") > 0 })
	require.Equal(t, 1, c.logMatches("master", "Registered app"))
}

func checkNoSecretIsLogged(t *testing.T, c cluster, client *python) {
	t.Helper()
	settings, err := client.onExecutor(`return open("/local_disk0/conf/daemon.conf").read()`)
	require.NoError(t, err)
	secrets := regexp.MustCompile(`[A-Z2-7]{52}`).FindAllString(settings, -1)
	require.Len(t, secrets, 2)
	logs, err := filepath.Glob(filepath.Join(c.dataDir, "logs", c.id, "*", "*", "*", "*"))
	require.NoError(t, err)
	require.NotEmpty(t, logs)
	for _, path := range append(logs, c.output) {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, secret := range append(secrets, c.token) {
			require.False(t, strings.Contains(string(text), secret), "%s holds a secret", path)
		}
	}
}
