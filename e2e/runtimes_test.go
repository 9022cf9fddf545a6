//go:build runtimes

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOlderKeyRunsSecuredSpark40WithSpark3Defaults(t *testing.T) {
	s := startServer(t, "")
	c := s.create(object{"spark_version": "14.3.x-scala2.12", "runtime_engine": "PHOTON", "num_workers": 1})
	client := newPythonOf(t, "17.3.x-scala2.13")
	client.connect(c.remote())
	require.Contains(t, c.events(), "It runs Apache Spark 4.0")
	require.Regexp(t, `^\[\["4.0.\d+ \w+", null, true\]\]$`, client.sql("select version(), cast('x' as int), 1 ! in (2)"))
	require.Equal(t, slowShuffleSum, client.run(slowShuffle))
	client.run(`spark.range(0, 100000, 1, 4).write.parquet("ids")`)
	query := strings.Replace(shuffleQuery, "range(0, 100000, 1, 4)", "parquet.`/tmp/ids`", 1)
	require.Equal(t, shuffleRows, client.sql(query))
	require.Contains(t, client.sql("explain "+query), "CometHashAggregate")
	checkPortsNeedSecrets(t, c, client)
}

const trainsAndLogs = `import mlflow, mlflow.sklearn, torch, xgboost
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
x, y = load_iris(return_X_y=True)
os.chdir("/tmp")
mlflow.set_tracking_uri("sqlite:////tmp/mlflow.db")
with mlflow.start_run():
    logged = mlflow.sklearn.log_model(LogisticRegression(max_iter=500).fit(x, y), name="iris", pip_requirements=[])
score = mlflow.sklearn.load_model(logged.model_uri).score(x, y)
boosted = xgboost.XGBClassifier(n_estimators=5).fit(x, y).score(x, y)
return f"{score > 0.9} {boosted > 0.9} {torch.ones(3).sum().item()} {len(mlflow.search_runs())}"`

func TestMLRuntimeTrainsAndLogsInEveryAccessMode(t *testing.T) {
	s := startServer(t, "")
	for _, mode := range []string{"USER_ISOLATION", "SINGLE_USER", "NONE"} {
		c := s.create(object{"spark_version": "auto:latest-lts-ml", "data_security_mode": mode, "node_type_id": "general.medium", "num_workers": 1})
		client := c.attach()
		outcome, err := client.onExecutor(trainsAndLogs)
		require.NoError(t, err)
		require.Equal(t, `"True True 3.0 1"`, outcome, mode)
		sum, err := client.onExecutor(`return subprocess.getoutput("python -c 'import tensorflow as tf; print(int(tf.reduce_sum([1, 2])))' | tail -1")[-1]`)
		require.NoError(t, err)
		require.Equal(t, `"3"`, sum)
		c.do("delete")
	}
}
