package compute

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"strconv"
	"strings"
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

// Capacity is what a provider has for all nodes together.
type Capacity struct {
	MemoryMB, GPUs int
	// SharedCores are those that nodes compete for. It is 0 where each node has its own.
	SharedCores int
	HasSpot     bool
}

// Less returns what is left of it.
func (c Capacity) Less(used Amounts) Capacity {
	c.MemoryMB, c.GPUs = max(0, c.MemoryMB-used[Memory]), max(0, c.GPUs-used[GPUs])
	return c
}

// Unlimited is the capacity of a provider that gets more machines as it needs them.
const Unlimited = 1 << 30

// Footprint is what a cluster takes and costs.
type Footprint struct {
	Nodes, Cores, MemoryMB, GPUs int
	DBUPerHour, PricePerHour     float64
}

// Plus returns what it and another take together.
func (f Footprint) Plus(other Footprint) Footprint {
	return Footprint{f.Nodes + other.Nodes, f.Cores + other.Cores, f.MemoryMB + other.MemoryMB, f.GPUs + other.GPUs, f.DBUPerHour + other.DBUPerHour, f.PricePerHour + other.PricePerHour}
}

// These multiply the DBUs of a cluster that runs Comet, of a job cluster and of a warehouse.
const (
	CometRate = 2
	JobRate   = 0.5
	SQLRate   = 0.75
)

// Rate returns what its node types' DBUs are multiplied by.
func (b Blueprint) Rate() float64 {
	rate := 1.0
	if b.Comet {
		rate *= CometRate
	}
	if b.Job {
		rate *= JobRate
	}
	if b.SQL {
		rate *= SQLRate
	}
	return rate
}

// Footprint adds up so many drivers and workers. Only a shared cluster has more than one driver.
func (b Blueprint) Footprint(drivers, workers int) Footprint {
	return Footprint{
		GPUs:         drivers*b.Driver.GPUs + workers*b.Worker.GPUs,
		Nodes:        drivers + workers,
		Cores:        drivers*b.Driver.Cores + workers*b.Worker.Cores,
		MemoryMB:     drivers*b.Driver.MemoryMB + workers*b.Worker.MemoryMB,
		DBUPerHour:   b.Rate() * (float64(drivers)*b.Driver.DBUPerHour + float64(workers)*b.Worker.DBUPerHour),
		PricePerHour: float64(drivers)*b.Driver.PricePerHour + float64(workers)*b.Worker.PricePerHour,
	}
}

// Footprint resolves a spec and adds it up, as it starts.
func (c Catalog) Footprint(spec Spec) Footprint {
	return c.Blueprint(spec).Footprint(1, spec.Workers())
}

// defaultHeapMB leaves room for the master or worker, the JVM's own memory and Python.
func defaultHeapMB(t NodeType) int { return t.MemoryMB*3/4 - 512 }

// largestHeapMB leaves room for the first two only.
func largestHeapMB(t NodeType) int { return t.MemoryMB - 640 }

// DriverHeapMB returns the size of the driver's heap.
func (b Blueprint) DriverHeapMB() int {
	if mb, ok := parseMB(b.SparkConf["spark.driver.memory"]); ok {
		return mb
	}
	if b.SingleNode {
		return defaultHeapMB(b.Driver) - b.OffHeapMB()
	}
	return defaultHeapMB(b.Driver)
}

// ExecutorHeapMB returns the size of each executor's heap.
func (b Blueprint) ExecutorHeapMB() int {
	if mb, ok := parseMB(b.SparkConf["spark.executor.memory"]); ok {
		return mb
	}
	return defaultHeapMB(b.Worker)/b.ExecutorsPerWorker() - b.OffHeapMB()
}

// ExecutorsPerWorker is one, unless the spec asks for executors with fewer cores than the node.
func (b Blueprint) ExecutorsPerWorker() int {
	if cores, ok := b.SparkConf.positive("spark.executor.cores"); ok {
		return max(1, b.Worker.Cores/cores)
	}
	return 1
}

func (s Settings) positive(name string) (int, bool) {
	n, err := strconv.Atoi(strings.TrimSpace(s[name]))
	return n, err == nil && n > 0
}

// OffHeapMB returns the memory outside the heap that each JVM which runs tasks may use for data.
func (b Blueprint) OffHeapMB() int {
	if !b.Comet && !isTrue(b.SparkConf["spark.memory.offHeap.enabled"]) {
		return 0
	}
	if mb, set := parseMB(b.SparkConf["spark.memory.offHeap.size"]); set || !b.Comet {
		return mb
	}
	// Comet's operators work there, and Spark's own, which it falls back to, use it too.
	share, heapSetting := defaultHeapMB(b.Worker)/b.ExecutorsPerWorker(), "spark.executor.memory"
	if b.SingleNode {
		share, heapSetting = defaultHeapMB(b.Driver), "spark.driver.memory"
	}
	heap, set := parseMB(b.SparkConf[heapSetting])
	if !set {
		heap = max(smallestHeapMB, share/2)
	}
	return max(smallestOffHeapMB, share-heap)
}

const smallestOffHeapMB = 128

func isTrue(value string) bool { return strings.EqualFold(strings.TrimSpace(value), "true") }

var sparkSize = regexp.MustCompile(`^(\d{1,15})([kmgt]?)b?$`)

// parseMB reads a size as Spark's launcher does, where a bare number is bytes.
func parseMB(text string) (int, bool) {
	match := sparkSize.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, false
	}
	amount, _ := strconv.ParseFloat(match[1], 64)
	mbPerUnit := map[string]float64{"": 1.0 / (1 << 20), "k": 1.0 / (1 << 10), "m": 1, "g": 1 << 10, "t": 1 << 20}
	return int(min(amount*mbPerUnit[match[2]], 1<<40)), true
}
