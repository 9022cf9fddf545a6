package compute

import (
	"cmp"
	"maps"
	"reflect"
)

// Blueprint is what an engine is built from: the part of a spec that is fixed once Spark has
// started, with defaults and aliases resolved. Changing it takes a restart.
type Blueprint struct {
	Runtime     string       `json:"runtime"`
	Comet       bool         `json:"comet,omitempty"`
	Driver      NodeType     `json:"driver"`
	Worker      NodeType     `json:"worker"`
	DriverPool  string       `json:"driver_pool,omitempty"`
	WorkerPool  string       `json:"worker_pool,omitempty"`
	SingleNode  bool         `json:"single_node"`
	Mode        AccessMode   `json:"mode"`
	DedicatedTo string       `json:"dedicated_to,omitempty"`
	SparkConf   Settings     `json:"spark_conf,omitempty"`
	Env         Settings     `json:"env,omitempty"`
	InitScripts []InitScript `json:"init_scripts,omitempty"`
	Job         bool         `json:"job,omitempty"`
	SQL         bool         `json:"sql,omitempty"` // it is a warehouse's
	// Plain makes it one idle node of a pool, which runs no Spark.
	Plain bool `json:"plain,omitempty"`
}

// Blueprint resolves a spec. What the catalogue lacks is left zero; Validate reports it.
func (c Catalog) Blueprint(spec Spec) Blueprint {
	runtime := c.RuntimeOf(spec)
	worker, _ := c.NodeType(spec.NodeTypeID)
	driver, _ := c.NodeType(cmp.Or(spec.DriverNodeTypeID, spec.NodeTypeID))
	driverPool, workerPool := cmp.Or(spec.DriverInstancePoolID, spec.InstancePoolID), spec.InstancePoolID
	if spec.Workers() == 0 {
		worker, workerPool = driver, driverPool
	}
	settings := Settings{}
	if runtime.Spark3 {
		maps.Copy(settings, spark3Defaults)
	}
	maps.Copy(settings, spec.SparkConf)
	return Blueprint{
		// What one user left in an engine must not pass to the next.
		Mode: spec.Mode(), DedicatedTo: spec.DedicatedTo("its creator"),
		Runtime:     cmp.Or(runtime.StandIn, runtime.Key),
		Comet:       c.AsksForComet(spec) && runtime.CometVersion != "",
		InitScripts: append([]InitScript(nil), spec.InitScripts...),
		Job:         c.ForJobs,
		Driver:      driver,
		Worker:      worker,
		DriverPool:  driverPool,
		WorkerPool:  workerPool,
		SingleNode:  spec.Workers() == 0,
		SparkConf:   effective(settings, inertSetting),
		Env:         effective(spec.SparkEnvVars, inertVariable),
	}
}

// HasOwnPython reports whether it names an interpreter in place of the runtime's.
func (b Blueprint) HasOwnPython() bool {
	return b.Env["PYSPARK_PYTHON"]+b.SparkConf["spark.pyspark.python"] != ""
}

// Edition returns what must be installed for it.
func (b Blueprint) Edition() Edition { return Edition{Runtime: b.Runtime, Comet: b.Comet} }

func effective(settings Settings, inert func(name, value string) string) Settings {
	kept := maps.Clone(settings)
	maps.DeleteFunc(kept, func(name, value string) bool { return inert(name, value) != "" })
	if len(kept) == 0 {
		return nil
	}
	return kept
}

// NeedsRestart reports whether a running cluster must restart to go from one spec to the other.
func (c Catalog) NeedsRestart(from, to Spec) bool {
	return !reflect.DeepEqual(c.Blueprint(from), c.Blueprint(to))
}

// ExecutorsPerWorker is one, unless the spec asks for executors with fewer cores than the node.
func (b Blueprint) ExecutorsPerWorker() int {
	if cores, ok := b.SparkConf.positive("spark.executor.cores"); ok {
		return max(1, b.Worker.Cores/cores)
	}
	return 1
}

// ExecutorCores returns how many cores each executor has.
func (b Blueprint) ExecutorCores() int {
	if cores, set := b.SparkConf.positive("spark.executor.cores"); set {
		return cores
	}
	return b.Worker.Cores
}

// SlotsPerWorker returns how many tasks a worker runs at once.
func (b Blueprint) SlotsPerWorker() int {
	taskCores, _ := b.SparkConf.positive("spark.task.cpus")
	slots := b.ExecutorCores() / max(1, taskCores)
	if gpus, perTask := b.gpuAmounts(); perTask > 0 {
		slots = min(slots, int(float64(gpus)/perTask))
	}
	return max(1, b.ExecutorsPerWorker()*slots)
}
