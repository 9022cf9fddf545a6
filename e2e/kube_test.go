//go:build kube

package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	core "k8s.io/api/core/v1"

	"stoker/provisioner/node"
	"stoker/provisioner/node/kube"
)

// asTheChartsAccount points KUBECONFIG at the release's service account while a provider opens.
func (r release) asTheChartsAccount(ctx context.Context, options kube.Options) *kube.Provider {
	var config object
	require.NoError(r.t, json.Unmarshal([]byte(r.kubectl("config", "view", "--minify", "--flatten", "-o", "json")), &config))
	config["users"].([]any)[0].(object)["user"] = object{"token": r.kubectl("create", "token", "stoker")}
	text, _ := json.Marshal(config)
	path, own := filepath.Join(r.t.TempDir(), "kubeconfig"), os.Getenv("KUBECONFIG")
	require.NoError(r.t, os.WriteFile(path, text, 0o600))
	r.t.Setenv("KUBECONFIG", path)
	defer r.t.Setenv("KUBECONFIG", own)
	p, err := kube.Open(ctx, options)
	require.NoError(r.t, err)
	return p
}

// options returns the chart's settings, for a provider in this process whose agents find no server.
func (r release) options() kube.Options {
	text, err := base64.StdEncoding.DecodeString(r.kubectl("get", "secret", "stoker-config", "-o", `jsonpath={.data.stoker\.yaml}`))
	require.NoError(r.t, err)
	var config struct{ Kubernetes kube.Settings }
	require.NoError(r.t, yaml.Unmarshal(text, &config))
	settings, nothing := config.Kubernetes, &core.VolumeSource{EmptyDir: new(core.EmptyDirVolumeSource)}
	settings.ServerAddress, settings.Storage, settings.Runtimes = "127.0.0.1:1", nothing, nothing
	return kube.Options{Settings: settings, DataDir: r.t.TempDir(), StorageDir: r.t.TempDir(), CacheDir: "/runtimes", User: 185, Group: 185}
}

func podOf(nodeID string) string { return "stoker-node-" + nodeID }

func TestKubernetesProviderKeepsTheContract(t *testing.T) {
	r := install(t, object{})
	checkContract(t, func() installation {
		options := r.options()
		return installation{
			open: func(ctx context.Context) node.Provider { return r.asTheChartsAccount(ctx, options) },
			kill: func(id string) {
				_ = exec.Command("kubectl", "--namespace", r.namespace, "exec", podOf(id), "--", "kill", "1").Run()
			},
		}
	})

	t.Log("each trouble has plain words")
	options := r.options()
	p := r.asTheChartsAccount(t.Context(), options)
	awaitWords := func(p *kube.Provider, request node.Request, words string, provoke func(pod string)) {
		t.Helper()
		require.NoError(t, p.Launch(t.Context(), request))
		if provoke != nil {
			eventually(t, "the pod to run", func() bool { return new(listing(t, p)[request.ID]).Running() })
			provoke(podOf(request.ID))
		}
		eventually(t, words, func() bool {
			instance := listing(t, p)[request.ID]
			return strings.Contains(fmt.Sprint(instance.Waiting, instance.Cause), words)
		})
		require.NoError(t, p.Destroy(t.Context(), request.ID))
	}
	huge, small := nodeRequest(), nodeRequest()
	huge.Type.MemoryMB = 100 << 20
	awaitWords(p, huge, "no machine has room for its pod", nil)
	awaitWords(p, small, "for using more than its memory", func(pod string) {
		// The kernel picks the hoarder. The shell's end then shows what the container died of.
		_ = exec.Command("kubectl", "--namespace", r.namespace, "exec", pod, "--", "sh", "-c", "head -c 1600000000 /dev/zero | tail -c 1500000000 >/dev/null; kill 1").Run()
	})
	awaitWords(p, nodeRequest(), "its machine is being drained", func(pod string) {
		eviction := filepath.Join(t.TempDir(), "eviction.json")
		require.NoError(t, os.WriteFile(eviction, fmt.Appendf(nil, `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, pod), 0o600))
		r.kubectl("create", "--raw", "/api/v1/namespaces/"+r.namespace+"/pods/"+pod+"/eviction", "-f", eviction)
	})
	options.Image, options.PullPolicy = "localhost/absent:1", core.PullNever
	awaitWords(r.asTheChartsAccount(t.Context(), options), nodeRequest(), "cannot get its image", nil)
	r.kubectl("create", "quota", "few", "--hard", "pods=1")
	eventually(t, "the quota", func() bool { return r.kubectl("get", "quota", "few", "-o", "jsonpath={.status.used.pods}") != "" })
	require.ErrorContains(t, p.Launch(t.Context(), nodeRequest()), "it would exceed a ResourceQuota of the namespace "+r.namespace+": few, requested: pods=1")
	eventually(t, "no secret to be left", func() bool { return r.kubectl("get", "secrets", "-o", "name", "-l", "stoker/node") == "" })
}

func TestSparkRunsOnKubernetes(t *testing.T) {
	s, r := serveOnKubernetes(t, object{"node_types": []object{{"id": "small", "cores": 1, "memory_mb": 2048, "disk_gb": 1, "price_per_hour": 0.04}}})
	require.Contains(t, r.kubectl("exec", "deploy/stoker", "--", "stoker", "doctor"), "it may run pods in the namespace "+r.namespace)
	client := newPython(t)
	const doubled = `result = spark.range(0, 100, 1, 4).groupBy(F.udf(lambda n: __import__("ledger").parity(n))("id")).count().count()`
	ledger := wheel(t, "ledger", "def parity(n):\n    return n % 2\n")
	s.write("/Shared/"+ledger.Name, ledger.Buffer)
	s.write("/Shared/init.sh", []byte("echo $DB_IS_DRIVER > /local_disk0/role"))

	began := time.Now()
	c := s.create(object{"num_workers": 2, "custom_tags": object{"team": "data science"}, "init_scripts": []object{{"workspace": object{"destination": "/Shared/init.sh"}}}})
	client.connect(c.remote())
	require.Equal(t, shuffleRows, client.sql(shuffleQuery))
	t.Logf("cold start to first rows: %.1f s", time.Since(began).Seconds())
	info := c.await("RUNNING")
	require.Equal(t, addressesOf(info.Executors), client.run(executorAddresses))
	require.Len(t, r.pods("tags.stoker/team=data_science"), 3)
	c.install(object{"whl": "/Workspace/Shared/" + ledger.Name})
	require.Regexp(t, "^INSTALLED", c.libraries()[0])
	require.Equal(t, "2", client.run(doubled))
	seen, err := client.onExecutor(`return str([os.getuid() != 0, os.path.exists("/var/run/secrets"), open("/local_disk0/role").read().strip(), "BOOTSTRAP" in open("/proc/1/environ").read()])`)
	require.NoError(t, err)
	require.Equal(t, `"[True, False, 'FALSE', False]"`, seen)
	require.Equal(t, "50", client.run(`spark.range(0, 50, 1, 4).write.parquet("/tmp/x"); result = spark.read.parquet("/tmp/x").count()`))

	t.Log("a deleted worker is replaced, and has the library")
	r.kubectl("delete", "pod", podOf(info.Executors[1].ID))
	c.awaitEvent("deleted by something other than Stoker")
	c.awaitEvent("UPSIZE_COMPLETED")
	require.Equal(t, addressesOf(c.info().Executors), client.run(executorAddresses))
	require.Equal(t, "2", client.run(doubled))

	t.Log("the next server adopts the pods")
	pods := r.pods()
	client.run(`spark.range(9).createTempView("kept")`)
	r.kubectl("delete", "pod", "-l", "app.kubernetes.io/component=server")
	r.kubectl("rollout", "status", "deploy/stoker")
	r.reach(s)
	require.Equal(t, "[[9]]", client.sql("select count(*) from kept"))
	require.Equal(t, pods, r.pods())

	t.Log("a notebook saves a table, and a job's script reads it")
	s.write("/Users/admin/Pods.ipynb", []byte(ipynb("")))
	ui := s.signIn()
	ui.open("/workspace/notebook?path=/Users/admin/Pods.ipynb")
	ui.runCell(`spark.range(700).write.saveAsTable("sales"); spark.table("sales").count() + 10`, "710")
	s.deploy(map[string]string{
		"count.py":          "from pyspark.sql import SparkSession\nprint(SparkSession.builder.getOrCreate().table('sales').rdd.count() + 11)",
		"resources/job.yml": "resources: {jobs: {count: {name: count, tasks: [{task_key: a, existing_cluster_id: " + c.id + ", spark_python_task: {python_file: ../count.py}}]}}}",
	})
	said, err := s.cli("jobs", "run", "count")
	require.NoError(t, err, said)
	require.Contains(t, said, "711")
	var history struct{ Points []map[string]float64 }
	c.observe("metrics", url.Values{}, &history)
	require.True(t, slices.ContainsFunc(history.Points, func(p map[string]float64) bool { return p["heap_used_bytes"] > 0 && p["task_slots"] == 2 }))
	require.Positive(t, c.logMatches("log4j", "Finished task"))

	t.Log("termination leaves no pod, and the Spark UI")
	ui.open("/tokens")
	terminate(c)
	require.Empty(t, r.pods())
	ui.allow("202", "404")
	ui.open("/clusters/" + c.id + "/spark-ui")
	ui.sees("body", "Completed Jobs")
	ui.open("/tokens")
	c.do("permanent-delete")

	t.Log("a pool's standby is handed over")
	p := s.standbyPool("pool")
	p.awaitIdle(3)
	const evictable = `jsonpath={.items[*].metadata.annotations.cluster-autoscaler\.kubernetes\.io/safe-to-evict}`
	require.Equal(t, "true true true", r.kubectl("get", "pods", "-l", "stoker/node", "-o", evictable))
	client = newPython(t)
	began = time.Now()
	c = p.create(nil)
	client.connect(c.remote())
	client.run(unrehearsed)
	t.Logf("pooled start to first rows: %.2f s", time.Since(began).Seconds())
	require.Contains(t, c.events(), "It claimed a standby.")
	eventually(t, "new marks", func() bool {
		return r.kubectl("get", "pods", "-l", "tags.stoker/ClusterId="+c.id, "-o", evictable) == "false false false"
	})
	require.NoError(t, s.call("2.0/instance-pools/delete", object{"instance_pool_id": p.id}, nil))
	terminate(c)
	eventually(t, "nothing to be left", func() bool {
		return r.kubectl("get", "pods,secrets", "-o", "name", "-l", "stoker/node") == "" &&
			r.kubectl("exec", "deploy/stoker", "--", "find", "/stoker/storage/engines", "-mindepth", "2") == ""
	})
}
