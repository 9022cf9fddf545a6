package spark

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"stoker/internal/compute"
)

// This file is why clusters start fast. docs/performance.md says what each measure buys.

// TuningRevision changes whenever class archives must be made anew.
const TuningRevision = "2"

// ProofQuery is the query that a driver must answer before its cluster is RUNNING. It runs tasks,
// and no more: on few cores, a shuffle here costs the first query more than it saves it.
const ProofQuery = "select id from range(0, 2, 1, 2)"

// jvm is a kind of process. Each has a class archive of its own, and the daemons' logs bear its name.
type jvm string

const (
	masterJVM     jvm = "master"
	workerJVM     jvm = "worker"
	driverJVM     jvm = "driver"
	singleNodeJVM jvm = "single-node"
	executorJVM   jvm = "executor"
	historyJVM    jvm = "history"
)

func (kind jvm) isDaemon() bool { return kind == masterJVM || kind == workerJVM }

// moduleOptions are what Spark's own launcher gives every JVM.
var moduleOptions = func() []string {
	options := strings.Fields(`-XX:+IgnoreUnrecognizedVMOptions --add-opens=java.security.jgss/sun.security.krb5=ALL-UNNAMED
		--enable-native-access=ALL-UNNAMED -Djdk.reflect.useDirectMethodHandle=false -Dio.netty.tryReflectionSetAccessible=true
		-Dio.netty.allocator.type=pooled -Dio.netty.handler.ssl.defaultEndpointVerificationAlgorithm=NONE`)
	for _, opened := range strings.Fields(`java.lang java.lang.invoke java.lang.reflect java.io java.net java.nio java.util
		java.util.concurrent java.util.concurrent.atomic jdk.internal.ref sun.nio.ch sun.nio.cs sun.security.action sun.util.calendar`) {
		options = append(options, "--add-opens=java.base/"+opened+"=ALL-UNNAMED")
	}
	return options
}()

// java returns the command line of one of the JVMs that the agent starts.
func (n Node) java(kind jvm, userOptions []string, args ...string) []string {
	classPath, heapMB := n.classPath(kind), 512
	command := []string{filepath.Join(n.Runtime.JavaHome, "bin", "java")}
	switch kind {
	case driverJVM, singleNodeJVM:
		classPath, heapMB = n.withUserClassPath("driver", classPath), n.Blueprint.DriverHeapMB()
		// Spark puts a stream's temporary checkpoint there, and executors must find it.
		command = append(command, "--add-modules=jdk.incubator.vector", "-Djava.io.tmpdir="+n.SharedDir)
	case historyJVM:
		heapMB = 1024
	default:
	}
	return slices.Concat(command, []string{"-cp", classPath, fmt.Sprintf("-Xmx%dm", heapMB)},
		moduleOptions, n.tuning(kind, n.Type, userOptions), userOptions, args)
}

// executorSettings have the worker launch executors as the agent launches the rest.
func (n Node) executorSettings() compute.Settings {
	options := n.userOptions("executor")
	return compute.Settings{
		"spark.executor.memory":             fmt.Sprintf("%dm", n.Blueprint.ExecutorHeapMB()),
		"spark.executor.extraClassPath":     n.withUserClassPath("executor", n.classPath(executorJVM)),
		"spark.executor.extraJavaOptions":   sparkQuote(append(n.tuning(executorJVM, n.Blueprint.Worker, options), options...)),
		"spark.executor.defaultJavaOptions": "",
	}
}

func (n Node) classPath(kind jvm) string {
	core := filepath.Join(n.Runtime.SparkHome, coreJarsDir, "*")
	if kind.isDaemon() {
		return core
	}
	// All else comes after Spark's own, which the class archive must find first.
	folders := []string{core, filepath.Join(n.Runtime.SparkHome, otherJarsDir, "*")}
	if n.Blueprint.Comet {
		folders = append(folders, filepath.Join(n.Runtime.Comet, "*"))
	}
	if n.Jars != "" || len(n.Scripts) > 0 {
		folders = append(folders, filepath.Join(n.JarsDir(), "*"))
	}
	return strings.Join(folders, ":")
}

// withUserClassPath puts the user's entries first, as Spark does. The class archive then goes unused.
func (n Node) withUserClassPath(side, classPath string) string {
	return strings.TrimPrefix(n.setting("spark."+side+".extraClassPath")+":"+classPath, ":")
}

func (n Node) userOptions(side string) []string {
	// Validation has refused options that do not split.
	options, _ := shellquote.Split(n.setting("spark."+side+".defaultJavaOptions") + " " + n.setting("spark."+side+".extraJavaOptions"))
	return options
}

// sparkQuote joins options so that Spark splits them again into the same.
func sparkQuote(options []string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	quoted := make([]string, len(options))
	for i, option := range options {
		quoted[i] = `"` + escape.Replace(option) + `"`
	}
	return strings.Join(quoted, " ")
}

var choosesCollector = regexp.MustCompile(`-XX:\+Use\w+GC\b`)

// tuning returns Stoker's options for a JVM on a node of this size. The user's come after, and win.
func (n Node) tuning(kind jvm, size compute.NodeType, userOptions []string) []string {
	archive := "-XX:SharedArchiveFile="
	if n.Training {
		archive = "-XX:ArchiveClassesAtExit="
	}
	options := []string{
		archive + filepath.Join(n.Runtime.SparkHome, string(kind)+".jsa"), "-Xlog:disable", "-Xlog:all=warning,cds*=off:stderr",
		"-XX:+UnlockDiagnosticVMOptions", "-XX:ArchiveRelocationMode=0", "-XX:MetaspaceSize=256m", "-Dio.netty.jfr.enabled=false",
		// Code that runs only during start-up is not worth compiling, or compiling well.
		"-XX:C1MaxInlineSize=6", "-XX:Tier3InvocationThreshold=400", "-XX:Tier3MinInvocationThreshold=200", "-XX:Tier3CompileThreshold=4000",
	}
	logging := n.path(confDir, loggingProperties)
	if kind == executorJVM {
		logging = filepath.Join("../../..", confDir, loggingProperties) // it is on another node, in executors/APP/ID
	}
	options = append(options, "-Dlog4j2.configurationFile="+logging)
	// The JVM refuses to start with two collectors. The serial one is the best on few cores.
	chosen := choosesCollector.MatchString(fmt.Sprint(userOptions, n.Blueprint.Env))
	if !chosen && (kind.isDaemon() || size.Cores <= 2) {
		options = append(options, "-XX:+UseSerialGC")
	}

	if kind.isDaemon() || kind == historyJVM {
		return append(options, "-D"+logFileProperty+"="+string(kind), "-XX:TieredStopAtLevel=1", "-Xms48m", "-XX:NewSize=16m", "-XX:-UsePerfData")
	}
	options = append(options, "-D"+logFileProperty+"=log4j", "-Xms256m", "-XX:NewSize=64m", "-XX:+UseTransparentHugePages",
		// The optimising compiler waits for code that is really hot: a loop over rows still is, at once.
		"-XX:Tier4InvocationThreshold=200000", "-XX:Tier4MinInvocationThreshold=24000",
		"-XX:Tier4CompileThreshold=600000", "-XX:Tier4BackEdgeThreshold=400000")
	if kind != executorJVM {
		// A driver that has run out of memory may seem to live on, and answer nothing.
		options = append(options, "-XX:+ExitOnOutOfMemoryError")
	}
	return options
}
