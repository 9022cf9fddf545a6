package compute_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

var catalog = compute.Catalog{
	NodeTypes: compute.BuiltinNodeTypes(), Runtimes: []compute.Runtime{{Key: "18.0.x-scala2.13"}},
	LogDestinations: []string{"/var/log/spark", "s3://bucket/logs"},
}

func draft(t *testing.T, text string) compute.Draft {
	t.Helper()
	fields, err := compute.ParseFields([]byte(text))
	require.NoError(t, err)
	return compute.NewDraft(fields)
}

func fields(problems fault.Problems) (names []string) {
	for _, problem := range problems {
		names = append(names, problem.Field)
	}
	return names
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	problems := catalog.Validate(draft(t, `{
		"cluster_name": 7, "spark_version": "1.0", "node_type_id": "huge", "num_workers": "two", "autotermination_minutes": -1,
		"spark_conf": {"spark.authenticate": "false"}, "spark_env_vars": {"1X": "y"}, "custom_tags": {"": "x"}, "init_scripts": [{}]}`))
	require.ElementsMatch(t, []string{
		"cluster_name", "spark_version", "node_type_id", "num_workers", "autotermination_minutes",
		"spark_conf.spark.authenticate", "spark_env_vars.1X", "custom_tags", "init_scripts.0",
	}, fields(problems))
}

func TestSparkSettings(t *testing.T) {
	for settings, refused := range map[string]string{
		`"spark.executor.memory": "1408m"`:                                         "",
		`"spark.executor.memory": "2g"`:                                            "spark.executor.memory",
		`"spark.driver.memory": "1024"`:                                            "spark.driver.memory",
		`"spark.driver.memory": "lots"`:                                            "spark.driver.memory",
		`"spark.memory.offHeap.enabled": true, "spark.memory.offHeap.size": "1g"`:  "spark.memory.offHeap.size",
		`"spark.memory.offHeap.enabled": true, "spark.memory.offHeap.size": "64m"`: "",
		`"spark.executor.cores": 2`:                                                "spark.executor.cores",
		`"spark.task.cpus": 2`:                                                     "spark.task.cpus",
		`"spark.ui.allowFramingFrom": "https://example.test"`:                      "spark.ui.allowFramingFrom",
		`"spark.driver.extraJavaOptions": "-agentpath:/jdk/libjdwp.so=server=y"`:   "spark.driver.extraJavaOptions",
		`"spark.driver.extraJavaOptions": "-Dcom.sun.management.config.file=/f"`:   "spark.driver.extraJavaOptions",
		`"spark.ui.filters": ""`:                                                   "spark.ui.filters",
		`"spark.connect.grpc.binding.address": "0.0.0.0"`:                          "spark.connect.grpc.binding.address",
		`"spark.master": "local[4]"`:                                               "spark.master",
		`"spark.driver.extraJavaOptions": "-Dmine=1 -XX:+UseG1GC"`:                 "",
		`"spark.driver.extraJavaOptions": "-Xm'x'8g"`:                              "spark.driver.extraJavaOptions",
		`"spark.executor.extraJavaOptions": "-Dspark.authenticate=false"`:          "spark.executor.extraJavaOptions",
		`"spark.executorEnv._SPARK_AUTH_SECRET": "x"`:                              "spark.executorEnv._SPARK_AUTH_SECRET",
		`"spark.a\nspark.authenticate": "false"`:                                   "spark.a\nspark.authenticate",
		`"spark.dynamicAllocation.enabled": "false"`:                               "",
	} {
		problems := catalog.Validate(draft(t, `{"num_workers": 1, "spark_conf": {`+settings+`}}`))
		if refused == "" {
			require.Empty(t, problems, settings)
		} else {
			require.Equal(t, []string{"spark_conf." + refused}, fields(problems), settings)
		}
	}
}

func TestLogDestinations(t *testing.T) {
	for destination, allowed := range map[string]bool{
		"/var/log/spark": true, "dbfs:/var/log/spark/team/": true, "s3://bucket/logs/a": true,
		"/var/log/sparkle": false, "/var/log/spark/../../../etc": false, "s3://bucket/other": false, "": false,
	} {
		problems := catalog.Validate(compute.Draft{Spec: compute.Spec{ClusterLogConf: compute.NewLogConf(destination)}})
		require.Equal(t, allowed, len(problems) == 0, destination)
	}
}

func TestSpecAsPeopleWriteIt(t *testing.T) {
	spec := draft(t, "\uFEFF"+`{"num_workers": "2", "is_single_node": "False", "custom_tags": null, "cluster_id": "x", "state": "RUNNING",`+"\r\n"+`
		"spark_conf": {"spark.speculation": true, "spark.sql.shuffle.partitions": 8}, "aws_attributes": {"first_on_demand": 1}}`)
	require.Empty(t, catalog.Validate(spec))
	saved, err := json.Marshal(spec.Spec)
	require.NoError(t, err)
	require.JSONEq(t, `{"num_workers": 2, "aws_attributes": {"first_on_demand": 1},
		"spark_conf": {"spark.speculation": "true", "spark.sql.shuffle.partitions": "8"}}`, string(saved))

	_, err = compute.ParseFields([]byte("{\n\"a\": 1,\n}"))
	require.ErrorContains(t, err, "line 3")
}

func TestWhatHasNoEffectIsNamed(t *testing.T) {
	spec := draft(t, `{"num_worker": 2, "aws_attributes": {"zone_id": "a"}, "ssh_public_keys": [],
		"spark_conf": {"spark.databricks.cluster.profile": "singleNode", "spark.master": "local[*]", "fs.s3a.endpoint": "e",
			"spark.kubernetes.namespace": "n", "spark.dynamicAllocation.maxExecutors": 9, "spark.sql.shuffle.partitions": "auto"},
		"spark_env_vars": {"PYSPARK_PYTHON": "/databricks/python3/bin/python3"}}`)
	require.Empty(t, catalog.Validate(spec))
	require.ElementsMatch(t, []string{
		"num_worker", "aws_attributes", "spark_conf.spark.master", "spark_env_vars.PYSPARK_PYTHON",
		"spark_conf.spark.kubernetes.namespace", "spark_conf.spark.dynamicAllocation.maxExecutors", "spark_conf.spark.sql.shuffle.partitions",
	}, fields(catalog.NoEffect(spec.Spec)))
	blueprint := catalog.Blueprint(spec.Spec)
	require.Equal(t, compute.Settings{"fs.s3a.endpoint": "e"}, blueprint.SparkConf)
	require.Empty(t, blueprint.Env)
}

func TestPatchAndRebase(t *testing.T) {
	stored := draft(t, `{"cluster_name": "a", "num_workers": 1, "spark_conf": {"spark.x": "1", "spark.y": "2"}}`).Spec
	patch := draft(t, `{"cluster_name": "unmasked", "autoscale": {"max_workers": 3}, "spark_conf": {"spark.z": "3"}}`).Spec.Fields()
	patched := stored.Patch(patch, []string{"autoscale", "spark_conf.spark.z", "spark_conf.spark.x"})
	require.Equal(t, draft(t, `{"cluster_name": "a", "autoscale": {"max_workers": 3}, "spark_conf": {"spark.y": "2", "spark.z": "3"}}`), patched)
	require.Equal(t, []string{"update_mask"}, fields(stored.Patch(patch, []string{"nmu_workers"}).Problems))

	theirs := draft(t, `{"cluster_name": "theirs", "num_workers": 1, "spark_conf": {"spark.x": "9", "spark.y": "2"}}`).Spec
	mine := draft(t, `{"cluster_name": "a", "num_workers": 4, "spark_conf": {"spark.x": "1"}}`).Spec
	require.Equal(t, draft(t, `{"cluster_name": "theirs", "num_workers": 4, "spark_conf": {"spark.x": "9"}}`).Spec, theirs.Rebase(stored, mine))
}
