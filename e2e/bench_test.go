package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	rounds = 5
	// heavyQuery differs on each call, so that nothing of one is reused by the next.
	heavyQuery = `select id %% 100003 k, sum(id * %d) s, avg(length(cast(id as string))) a, max(xxhash64(cast(id as string))) x
		from range(0, 60000000, 1, 4) group by 1 order by 2 desc limit 5`
)

// timings are one side's seconds, by what was timed.
type timings map[string][]float64

const (
	firstRows  = "start to first rows"
	heavyCold  = "heavy aggregation, first"
	heavyAgain = "heavy aggregation, again"
)

func (ts timings) time(what string, do func()) {
	start := time.Now()
	do()
	ts[what] = append(ts[what], time.Since(start).Seconds())
}

func (ts timings) median(what string) float64 {
	return slices.Sorted(slices.Values(ts[what]))[len(ts[what])/2]
}

// measure times an engine from the call that launches it, and returns the heavy queries' rows. The
// client is already imported.
func (ts timings) measure(b *testing.B, launch func() (remote string)) (rows string) {
	b.Helper()
	client := newPython(b)
	defer client.process.Kill() //nolint:errcheck // it would retry against the engine that has gone
	ts.time(firstRows, func() {
		client.connect(launch())
		require.Equal(b, shuffleRows, client.sql(shuffleQuery))
	})
	ts.time(heavyCold, func() { rows += client.sql(fmt.Sprintf(heavyQuery, 2)) })
	ts.time(heavyAgain, func() { rows += client.sql(fmt.Sprintf(heavyQuery, 3)) })
	return rows
}

// BenchmarkColdStart launches stock Spark and Stoker in turn, and holds Stoker to its ratios.
func BenchmarkColdStart(b *testing.B) {
	for _, shape := range []struct {
		name    string
		workers int
		speedUp float64
	}{{"two workers", 2, 2.5}, {"single node", 0, 1.5}} {
		b.Run(shape.name, func(b *testing.B) {
			s := startServer(b, "")
			stock, stoker := timings{}, timings{}
			for range rounds {
				engine := newStock(b)
				stockRows := stock.measure(b, func() string { return engine.launch(shape.workers) })
				engine.kill()

				var c cluster
				rows := stoker.measure(b, func() string {
					c = s.create(object{"num_workers": shape.workers})
					return c.remote() // the gateway holds the query until the cluster is RUNNING
				})
				require.Equal(b, stockRows, rows)
				c.do("delete")
				c.await("TERMINATED")
			}
			compare(b, stock, stoker, firstRows, shape.speedUp)
			compare(b, stock, stoker, heavyCold, 0.95)
			compare(b, stock, stoker, heavyAgain, 0.95)
		})
	}
}

func compare(b *testing.B, stock, stoker timings, what string, least float64) {
	b.Helper()
	ratio := stock.median(what) / stoker.median(what)
	fmt.Printf("%-26s stock %6.2f s   Stoker %6.2f s   ratio %5.2f (at least %g)   runs: %.1f and %.2f\n",
		what, stock.median(what), stoker.median(what), ratio, least, stock[what], stoker[what])
	if ratio < least {
		b.Errorf("%s: %.2f times as fast as stock, but must be %g", what, ratio, least)
	}
}

// stock is the runtime's own Spark, launched by its own scripts with its defaults. It is given only
// its addresses and its shape: one core and 1 GiB for each executor, as on general.small.
type stock struct {
	b         *testing.B
	dir, home string
	env       []string
	processes []*exec.Cmd
}

func newStock(b *testing.B) *stock {
	b.Helper()
	python := runtimePython(b, "")
	homes, _ := filepath.Glob(filepath.Join(python, "../../lib/python*/site-packages/pyspark"))
	require.Len(b, homes, 1)
	s := &stock{b: b, dir: b.TempDir(), home: homes[0]}
	s.env = append(os.Environ(), "SPARK_HOME="+s.home, "PYSPARK_PYTHON="+python, "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_DIRS="+s.dir)
	b.Cleanup(s.kill)
	return s
}

func (s *stock) run(log, script string, args ...string) {
	output, err := os.Create(filepath.Join(s.dir, log))
	require.NoError(s.b, err)
	defer output.Close()
	cmd := exec.Command(filepath.Join(s.home, "bin", script), args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = s.dir, s.env, output, output, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(s.b, cmd.Start())
	s.processes = append(s.processes, cmd)
}

func (s *stock) log(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(text)
}

// standalone starts the master and the workers, and returns the master's address.
func (s *stock) standalone(workers int) (master string) {
	if workers == 0 {
		return "local[1]"
	}
	port := freePort(s.b)
	master = "spark://127.0.0.1:" + port
	s.run("master", "spark-class", "org.apache.spark.deploy.master.Master", "--host", "127.0.0.1", "--port", port)
	awaitPort(s.b, port) // the others would otherwise back off for ten seconds or more
	for i := range workers {
		name := fmt.Sprint("worker", i)
		s.run(name, "spark-class", "org.apache.spark.deploy.worker.Worker", "--cores", "1", "--memory", "1g", "--work-dir", filepath.Join(s.dir, name+".d"), master)
	}
	return master
}

// launch returns once Spark is as ready as a RUNNING cluster: its port open, its executors registered.
func (s *stock) launch(workers int) (remote string) {
	master, connectPort := s.standalone(workers), freePort(s.b)
	s.run("driver", "spark-submit", "--master", master, "--class", "org.apache.spark.sql.connect.service.SparkConnectServer",
		"--conf", "spark.connect.grpc.binding.address=127.0.0.1", "--conf", "spark.connect.grpc.binding.port="+connectPort, "spark-internal")
	awaitPort(s.b, connectPort)
	eventually(s.b, "the executors", func() bool { return strings.Count(s.log("driver"), "Registered executor") >= workers })
	return "sc://127.0.0.1:" + connectPort
}

func (s *stock) kill() {
	for _, cmd := range s.processes {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	}
	s.processes = nil
}
