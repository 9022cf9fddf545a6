// Package spark knows Apache Spark: how to configure and launch its processes, how to read what they
// say, and how to ask them questions. It starts nothing itself.
package spark

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"stoker/internal/compute"
	"stoker/provisioner/node"
)

// Node is the Spark of one node.
type Node struct {
	node.Assignment

	Address    string
	Ports      Ports
	Dir        string // scratch space
	SharedDir  string // what all nodes of the engine see
	StorageDir string // what all clusters see
	Training   bool   // the JVMs write their class archives when they exit
}

// Ports are those that somebody must know in advance. Spark picks the rest itself.
type Ports struct{ Master, Connect, UI int }

// Command is a process to start.
type Command struct {
	Args, Env      []string
	Dir            string
	Stdout, Stderr string // files to append to
}

// The folders under Dir.
const (
	confDir       = "conf"
	logsDir       = "logs"
	eventsDir     = "events"
	taskEventsDir = "task-events"
	executorsDir  = "executors"
	scratchDir    = "scratch"
	recoveryDir   = "recovery"
	tempDir       = "tmp"
	jarsDir       = "jars"
)

func (n Node) path(parts ...string) string {
	return filepath.Join(append([]string{n.Dir}, parts...)...)
}

// Log returns the path of one of the node's own logs.
func (n Node) Log(name string) string { return n.path(logsDir, name) }

// Endpoint returns host:port for one of the node's ports.
func (n Node) Endpoint(port int) string { return net.JoinHostPort(n.Address, strconv.Itoa(port)) }

// Prepare makes the node's folders and writes its configuration.
func (n Node) Prepare() error {
	for _, dir := range []string{confDir, logsDir, eventsDir, executorsDir, scratchDir, recoveryDir, tempDir, jarsDir} {
		if err := os.MkdirAll(n.path(dir), 0o700); err != nil {
			return err
		}
	}
	files := map[string]compute.Settings{loggingProperties: n.logging(), daemonProperties: n.daemonSettings()}
	if n.Role == compute.Driver {
		files[driverProperties] = n.driverSettings()
	}
	err := errors.Join(n.preparePython(), os.WriteFile(n.path(confDir, resourcesFile), n.resourceAllocations(), 0o600))
	for name, settings := range files {
		err = errors.Join(err, os.WriteFile(n.path(confDir, name), properties(settings), 0o600))
	}
	return err
}

// Secrets reach Spark in these files and in the environment, never on a command line.
const (
	daemonProperties = "daemon.conf"
	driverProperties = "driver.conf"
)

const loggingProperties = "log4j2.properties"

// ForgetDriverSettings removes the file that the driver has read, since it may hold users' secrets.
func (n Node) ForgetDriverSettings() error { return os.Remove(n.path(confDir, driverProperties)) }

// MasterCommand starts the standalone master.
func (n Node) MasterCommand() Command {
	return n.daemon(masterJVM, "org.apache.spark.deploy.master.Master",
		"--host", n.Address, "--port", strconv.Itoa(n.Ports.Master), "--webui-port", "0")
}

// WorkerCommand starts a standalone worker, which starts the executors. It offers its node twice: see seats.
func (n Node) WorkerCommand() Command {
	memory := n.Blueprint.ExecutorHeapMB() * n.Blueprint.ExecutorsPerWorker()
	command := n.daemon(workerJVM, "org.apache.spark.deploy.worker.Worker",
		"--host", n.Address, "--webui-port", "0", "--work-dir", n.path(executorsDir),
		"--cores", strconv.Itoa(2*n.Type.Cores), "--memory", fmt.Sprintf("%dm", 2*memory))
	command.Args = append(command.Args, "spark://"+n.Master)
	return command
}

// HistoryCommand starts a history server for the event logs at EventLogCopy.
func (n Node) HistoryCommand() Command {
	return n.daemon(historyJVM, "org.apache.spark.deploy.history.HistoryServer")
}

func (n Node) daemon(kind jvm, class string, args ...string) Command {
	args = append(append([]string{class}, args...), "--properties-file", n.path(confDir, daemonProperties))
	log := n.Log(string(kind))
	return Command{Args: n.java(kind, nil, args...), Env: n.environment(), Dir: n.Dir, Stdout: log, Stderr: log}
}

// DriverCommand starts the driver, which serves Spark Connect.
func (n Node) DriverCommand() Command {
	return n.submit(n.path(confDir, driverProperties), nil, "--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal")
}

// submit starts an application on the engine, with its driver on this node.
func (n Node) submit(properties string, options []string, args ...string) Command {
	kind, master := driverJVM, "spark://"+n.Endpoint(n.Ports.Master)
	if n.Blueprint.SingleNode {
		// Tasks are retried as on any other cluster; plain local[n] would allow one attempt.
		kind, master = singleNodeJVM, fmt.Sprintf("local[%d,%s]", n.Type.Cores, cmp.Or(n.setting("spark.task.maxFailures"), "4"))
	}
	env := append(n.environment(), "SPARK_CONNECT_AUTHENTICATE_TOKEN="+n.Secrets.Connect)
	if libraries := n.setting("spark.driver.extraLibraryPath"); libraries != "" {
		env = append(env, "LD_LIBRARY_PATH="+libraries+":"+n.libraryPath())
	}
	return Command{
		Args: n.java(kind, append(n.userOptions("driver"), options...),
			append([]string{"org.apache.spark.deploy.SparkSubmit", "--master", master, "--properties-file", properties}, args...)...),
		// Relative paths resolve against the driver's folder, so it is one that executors see too.
		Env: env, Dir: n.SharedDir, Stdout: n.Log("stdout"), Stderr: n.Log("stderr"),
	}
}

// environment is all that Spark's processes, and so user code, inherit. Of two entries the later wins.
func (n Node) environment() []string {
	var path string
	for _, prefix := range slices.Concat([]string{n.PythonDir(), n.path(librariesDir, latestBundle)}, n.Runtime.Paths, []string{n.Runtime.JavaHome}) {
		path += prefix + "/bin:"
	}
	path += "/usr/local/bin:/usr/bin:/bin"
	env := []string{
		"PATH=" + path,
		"HOME=" + n.Dir, "TMPDIR=" + n.path(tempDir), "LANG=C.UTF-8", "MALLOC_ARENA_MAX=4", "SPARK_USER=spark",
		"PYSPARK_PYTHON=" + n.Interpreter(), "PIP_INDEX_URL=" + n.Runtime.PyPI, "PIP_DISABLE_PIP_VERSION_CHECK=1",
		"DO_NOT_TRACK=1", // MLflow would otherwise report its use to its makers
	}
	if !n.Standby && n.Role.InEngine() {
		env = append(env, "DB_CLUSTER_ID="+n.ClusterID)
	}
	// A cloud gives a pod its workload identity in these. On a host, an agent has no variables.
	env = append(env, slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return n.Training || !strings.HasPrefix(entry, "AWS_") && !strings.HasPrefix(entry, "AZURE_")
	})...)
	variables := n.Blueprint.Env.Reveal(n.Revealed)
	for name, value := range n.Blueprint.SparkConf.Reveal(n.Revealed) {
		if variable, ok := strings.CutPrefix(name, "spark.executorEnv."); ok && n.Blueprint.SingleNode {
			variables[variable] = value // the driver is the executor
		}
	}
	if own, set := variables["PATH"]; set {
		variables["PATH"] = strings.NewReplacer("${PATH}", path, "$PATH", path).Replace(own)
	}
	for _, name := range variables.Names() {
		env = append(env, name+"="+variables[name])
	}
	if libraries := n.libraryPath(); libraries != "" {
		env = append(env, "LD_LIBRARY_PATH="+libraries)
	}
	if python := n.setting("spark.pyspark.python"); python != "" {
		env = append(env, "PYSPARK_PYTHON="+python) // Spark Connect reads only the variable
	}
	return append(env,
		"JAVA_HOME="+n.Runtime.JavaHome, "SPARK_HOME="+n.Runtime.SparkHome, "SPARK_SCALA_VERSION=2.13",
		"SPARK_CONF_DIR="+n.path(confDir), "SPARK_LOCAL_DIRS="+n.path(scratchDir),
		"SPARK_LOCAL_IP="+n.Address, "SPARK_LOCAL_HOSTNAME="+n.Address)
}

// NVIDIAPrefix is where GKE puts a pod's GPU driver.
const NVIDIAPrefix = "/usr/local/nvidia"

// libraryPath returns where native libraries are looked for. Comet would otherwise unpack its own in every JVM.
func (n Node) libraryPath() string {
	folders := []string{n.Blueprint.Env.Reveal(n.Revealed)["LD_LIBRARY_PATH"], n.Runtime.Comet}
	for _, prefix := range n.Runtime.Paths {
		folders = append(folders, prefix+"/lib")
	}
	if n.Type.GPUs > 0 {
		folders = append(folders, NVIDIAPrefix+"/lib64")
	}
	return strings.Join(slices.DeleteFunc(folders, func(folder string) bool { return folder == "" }), ":")
}

func (n Node) setting(name string) string { return strings.TrimSpace(n.Blueprint.SparkConf[name]) }
