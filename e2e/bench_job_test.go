package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkJob times a pooled notebook job by the command line, beside starting stock Spark and submitting the same code.
func BenchmarkJob(b *testing.B) {
	const jobRounds, speedUp, way = 3, 10, "notebook job"
	s := startServer(b, "")
	p := s.standbyPool("jobs")
	s.deploy(map[string]string{
		"src/small.ipynb": ipynb(unrehearsed, "dbutils.notebook.exit(result)"),
		"resources/job.yml": fmt.Sprintf(`{name: small, tasks: [{task_key: only, notebook_task: {notebook_path: ../src/small.ipynb},
  new_cluster: {num_workers: 2, instance_pool_id: %s}}]}`, p.id),
	})
	script := filepath.Join(b.TempDir(), "small.py")
	require.NoError(b, os.WriteFile(script, []byte("from pyspark.sql import SparkSession\nspark = SparkSession.builder.getOrCreate()\n"+
		unrehearsed+"\nprint('Result:', result, flush=True)"), 0o600))

	stock, stoker := timings{}, timings{}
	for range jobRounds {
		var result string
		p.awaitIdle(3)
		engine := newStock(b)
		stock.time(way, func() {
			engine.run("driver", "spark-submit", "--master", engine.standalone(2), script)
			eventually(b, "the result", func() bool {
				_, after, _ := strings.Cut(engine.log("driver"), "Result: ")
				var whole bool
				result, _, whole = strings.Cut(after, "\n")
				return whole
			})
		})
		engine.kill()
		stoker.time(way, func() {
			said, err := s.cli("jobs", "run", "small")
			require.NoError(b, err, said)
			require.Contains(b, said, "Result: "+result+"\n")
		})
		require.Contains(b, s.jobClusters()[0].events(), "It claimed a standby")
		eventually(b, "a refill", func() bool { _, pending := p.nodes(); return pending > 0 })
	}
	compare(b, stock, stoker, way, speedUp)
}
