package e2e

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// as returns the cluster as a new user, who may attach to it, sees it.
func (c cluster) as(user string) cluster {
	c.t.Helper()
	require.NoError(c.t, c.call("2.0/preview/scim/v2/Users", object{"userName": user}, nil))
	c.grant(user)
	theirs := *c.server
	theirs.token = c.command("token", "create", "--user", user)
	return cluster{&theirs, c.id}
}

func (c cluster) grant(user string) {
	c.t.Helper()
	entry := object{"user_name": user, "permission_level": "CAN_ATTACH_TO"}
	require.NoError(c.t, c.send("PATCH", "2.0/permissions/clusters/"+c.id, object{"access_control_list": []object{entry}}, nil))
}

// longQuery holds every slot, with many tasks of a second each, before a shuffle. It ends with the time.
const longQuery = `
def dawdle(batches):
    __import__("time").sleep(1)
    yield from batches
total = spark.range(0, 1000, 1, %d).mapInArrow(dawdle, "id long").repartition(3).agg(F.sum("id")).first()[0]
result = [total, __import__("time").time()]`

func finishedAt(t *testing.T, client *python) time.Time {
	t.Helper()
	result, err := client.receive()
	require.NoError(t, err)
	var total int
	var seconds float64
	_, err = fmt.Sscanf(result, "[%d, %f]", &total, &seconds)
	require.NoError(t, err)
	require.Equal(t, 499500, total)
	return time.UnixMilli(int64(seconds * 1000))
}

func TestSharedModeKeepsUsersApartAndFair(t *testing.T) {
	c := startServer(t, "").create(object{"num_workers": 2})
	first, second := c.as("first"), c.as("second")
	a := first.attach()
	a.run(`spark.range(3).createTempView("mine"); spark.range(3).createGlobalTempView("ours"); spark.range(3).write.saveAsTable("saved")`)
	require.Equal(t, addressesOf(c.info().Executors), a.run(executorAddresses), "the first user has every worker")
	_, err := a.onExecutor(`open("/tmp/first.txt", "w").write("private")`)
	require.NoError(t, err)
	a.send(longQuery, 80)
	eventually(t, "the query to hold every slot", func() bool { return first.logMatches("log4j", "/80)") >= 2 })

	b := second.attach()
	require.Equal(t, shuffleRows, b.sql(shuffleQuery))
	secondDone := time.Now()
	require.Contains(t, c.events(), "DECOMMISSION_STARTED: worker-2, taken back from first for a fair share")
	for _, name := range []string{"mine", "global_temp.ours"} {
		_, err := b.try("spark.table(%q).count()", name)
		require.ErrorContains(t, err, "TABLE_OR_VIEW_NOT_FOUND")
	}
	require.Equal(t, "3", b.run(`result = spark.table("saved").count()`), "saved tables are in the common area")
	_, err = b.onExecutor(`open("/tmp/second.txt", "w").close(); open("/tmp/first.txt")`)
	require.ErrorContains(t, err, "FileNotFoundError")
	require.True(t, finishedAt(t, a).After(secondDone), "the second user's query finished first")
	_, err = a.onExecutor(`open("/tmp/first.txt"); open("/tmp/second.txt")`)
	require.ErrorContains(t, err, "No such file or directory: '/tmp/second.txt'")

	var runs struct {
		Runs []struct {
			ID string `json:"run_id"`
		}
	}
	c.observe("runs", url.Values{}, &runs)
	require.Len(t, runs.Runs, 2)
	require.ErrorContains(t, second.call("stoker/clusters/logs/read?cluster_id="+c.id+"&run_id="+runs.Runs[1].ID, nil, nil), "PERMISSION_DENIED")

	t.Log("one user's driver dies alone")
	c.killJVM(second.info().Driver.ID, driverClass)
	c.awaitEvent("DRIVER_UNAVAILABLE: The engine of second has failed")
	require.Equal(t, "[[3]]", a.sql("select count(*) from mine"))

	t.Log("taking the permission away ends a running query")
	a.send(longQuery, 200)
	eventually(t, "the query to run", func() bool { return first.logMatches("log4j", "/200)") >= 1 })
	require.NoError(t, c.send("PUT", "2.0/permissions/clusters/"+c.id, object{}, nil))
	_, err = a.receive()
	require.ErrorContains(t, err, "does not exist")
}

func TestNoIsolationModeWithSecrets(t *testing.T) {
	const value = "s3cr3t-v4lue-of-the-test"
	s := startServer(t, "")
	require.NoError(t, s.call("2.0/secrets/scopes/create", object{"scope": "vault"}, nil))
	require.NoError(t, s.call("2.0/secrets/put", object{"scope": "vault", "key": "k", "string_value": value}, nil))
	c := s.create(object{
		"num_workers": 1, "node_type_id": "compute.small", "data_security_mode": "NONE",
		"spark_env_vars": object{"GIVEN": "{{secrets/vault/k}}"}, "spark_conf": object{"spark.given": "a {{secrets/vault/k}} b"},
	})
	a, user := c.attach(), c.as("user")
	b := user.attach()
	_, err := b.try("spark.range(1).count()")
	require.ErrorContains(t, err, "holds a secret from the scope vault")
	require.NoError(t, s.call("2.0/secrets/acls/put", object{"scope": "vault", "principal": "user", "permission": "READ"}, nil))

	t.Log("a secret reaches the code, and no log")
	setting, err := a.onExecutor(`return __import__("pyspark").TaskContext.get().getLocalProperty("spark.given")`)
	require.NoError(t, err)
	require.Equal(t, `"a `+value+` b"`, setting)
	_, err = a.onExecutor(`raise ValueError("leaked " + os.environ["GIVEN"])`)
	require.ErrorContains(t, err, value)
	eventually(t, "the error to be logged", func() bool { return c.logMatches("log4j", "leaked [REDACTED]") > 0 })
	require.NoError(t, filepath.WalkDir(s.dataDir, func(path string, entry os.DirEntry, _ error) error {
		if onNode := strings.Contains(path, "/work/logs/") || strings.Contains(path, "/work/executors/"); entry != nil && entry.Type().IsRegular() && !onNode {
			text, _ := os.ReadFile(path)
			require.False(t, strings.Contains(string(text), value), path)
		}
		return nil
	}))
	ui := s.signIn()
	ui.allow("404")
	ui.open("/clusters/" + c.id + "/spark-ui")
	ui.follow("Environment")
	ui.sees("body", "spark.given")
	require.NotContains(t, ui.text("body"), value)

	t.Log("one engine, with a session and a scheduler pool for each user")
	a.run(`spark.range(3).createTempView("mine")`)
	a.send(longQuery, 24)
	eventually(t, "the query to hold both slots", func() bool { return c.logMatches("log4j", "/24)") >= 1 })
	require.Equal(t, "[[45]]", b.sql("select sum(id) from range(0, 10, 1, 2)"))
	secondDone := time.Now()
	require.True(t, finishedAt(t, a).After(secondDone))
	require.Positive(t, c.logMatches("log4j", "to pool user"))
	_, err = b.try(`spark.table("mine").count()`)
	require.ErrorContains(t, err, "TABLE_OR_VIEW_NOT_FOUND")
	require.Len(t, s.nodeIDs(), 2)
}
