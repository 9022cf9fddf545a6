package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"
)

// cli runs a client command.
func (s *server) cli(args ...string) (string, error) {
	cmd := exec.CommandContext(s.t.Context(), binary, args...)
	cmd.Env = []string{"STOKER_HOST=" + s.url, "STOKER_TOKEN=" + s.token}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func ipynb(cells ...string) string {
	notebook := object{"nbformat": 4, "nbformat_minor": 4, "metadata": object{}}
	var all []object
	for _, source := range cells {
		cell := object{"cell_type": "code", "metadata": object{}, "source": source, "outputs": []any{}, "execution_count": nil}
		if strings.HasPrefix(source, "# ") {
			cell = object{"cell_type": "markdown", "metadata": object{}, "source": source}
		}
		all = append(all, cell)
	}
	notebook["cells"] = all
	text, _ := json.Marshal(notebook)
	return string(text)
}

// deploy writes a project, and deploys its resources/job.yml.
func (s *server) deploy(files map[string]string) string {
	s.t.Helper()
	dir := s.t.TempDir()
	for name, content := range files {
		require.NoError(s.t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o700))
		require.NoError(s.t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	said, err := s.cli("jobs", "deploy", filepath.Join(dir, "resources", "job.yml"))
	require.NoError(s.t, err, said)
	return said
}

func (s *server) jobClusters() (all []cluster) {
	var list struct {
		Clusters []struct {
			ID string `json:"cluster_id"`
		}
	}
	require.NoError(s.t, s.call("2.1/clusters/list?filter_by.cluster_sources=JOB", nil, &list))
	for _, c := range list.Clusters {
		all = append(all, cluster{s, c.ID})
	}
	return all
}

const salesJob = `
resources:
  jobs:
    sales:
      name: Daily sales
      parameters: [{name: rows, default: 10}]
      job_clusters:
        - job_cluster_key: shared
          new_cluster: {spark_version: "auto:latest-lts", num_workers: 2, instance_pool_id: %[1]s, driver_instance_pool_id: %[1]s}
      tasks:
        - task_key: ingest
          job_cluster_key: shared
          notebook_task: {notebook_path: ../src/ingest.ipynb}
        - task_key: report
          job_cluster_key: shared
          depends_on: [{task_key: ingest}]
          notebook_task: {notebook_path: ../src/report.py}
`

var salesProject = map[string]string{
	"src/pricing.py": "def price(n):\n    return 2 * n\n",
	"src/ingest.ipynb": ipynb("# Ingest", `import os, time, pricing
from pyspark.sql import functions as F
with open("/dbfs/starts", "a") as starts:
    starts.write("x")
while not os.path.exists("/dbfs/go"):
    time.sleep(0.1)`,
		`spark.range(int(dbutils.widgets.get("rows"))).withColumn("price", F.udf(pricing.price, "long")("id")).write.mode("overwrite").saveAsTable("sales")`),
	"src/report.py": "# Databricks notebook source\r\n# MAGIC %sql select sum(price) total from sales\r\n\r\n# COMMAND ----------\r\n\r\n" +
		"dbutils.notebook.exit(f\"{_sqldf.first().total} after {dbutils.fs.head('dbfs:/starts')}\")\r\n",
}

func TestJobsRunOnceOnOneClusterAndTheirTablesLast(t *testing.T) {
	s := startServer(t, "")
	p := s.standbyPool("jobs")
	salesProject["resources/job.yml"] = fmt.Sprintf(salesJob, p.id)
	require.Contains(t, s.deploy(salesProject), "Created job Daily sales, with 3 files")
	require.Contains(t, s.deploy(salesProject), "Updated job Daily sales")
	p.awaitIdle(3)
	require.NoError(t, s.call("2.0/instance-pools/edit", poolSpec(p.id, "jobs", 0), nil)) // so that no refill takes the cores

	followed := make(chan string)
	go func() {
		said, err := s.cli("jobs", "run", "sales", "--param", "rows=100")
		followed <- fmt.Sprint(said, err)
	}()
	storage := filepath.Join(s.dataDir, "storage")
	eventually(t, "the first task", func() bool { _, err := os.Stat(storage + "/starts"); return err == nil })
	t.Log("the task ends while the server is dead")
	s.kill()
	require.NoError(t, os.WriteFile(storage+"/go", nil, 0o644))
	eventually(t, "the table", func() bool {
		written, _ := filepath.Glob(storage + "/tables/default/sales/metadata/*.json")
		return len(written) > 0
	})
	s.start()
	said := <-followed
	require.Regexp(t, `(?s)ingest: SUCCESS.*report: SUCCESS.*Result: 9900 after x\n.*: SUCCESS\n<nil>$`, said)
	require.Len(t, s.jobClusters(), 1)
	shared := s.jobClusters()[0]
	require.Equal(t, "JOB_FINISHED", shared.await("TERMINATED").Termination.Code)
	require.Contains(t, shared.events(), "It claimed a standby")

	ui := s.signIn()
	ui.open(regexp.MustCompile(`/runs/\d+`).FindString(said))
	ui.sees("#task", "9900 after x")
	ui.audit("run")
	ui.follow("Daily sales")
	ui.audit("job")
	ui.press("More actions for Daily sales")
	ui.follow("Edit")
	ui.audit("job-yaml")
	ui.press("Save")
	ui.sees("#runs", "Succeeded")
	ui.open("/jobs")
	ui.audit("jobs")
	ui.follow("Create job")
	ui.audit("job-form")

	t.Log("another cluster has the table, and runs the other kinds of task")
	s.write("/Shared/tools-1.0-py3-none-any.whl", wheel(t, "tools", "import sys\ndef main():\n    print('wheel', *sys.argv[1:])").Buffer)
	s.runSDK("sdk_jobs.py")

	t.Log("a script's own application has a Spark UI")
	ui.open("/runs")
	ui.ok(ui.Locator("#runs a", playwright.PageLocatorOptions{HasText: "kinds"}).Click())
	ui.ok(ui.Locator("#box-classic").Click())
	ui.sees("#task", "given [(0, 2450)")
	ui.audit("repaired-run")
	address, err := ui.role("link", "Spark UI").GetAttribute("href")
	ui.ok(err)
	ui.allow("202", "404")
	ui.open(address)
	ui.sees("body", "collect at")
}
