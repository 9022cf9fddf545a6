package compute

import (
	"cmp"
	"fmt"
	"slices"

	"stoker/internal/fault"
)

// Catalog is what an installation offers, and so what a spec may name.
type Catalog struct {
	NodeTypes       []NodeType // the first is the default
	Runtimes        []Runtime  // the first is the default
	LogDestinations []string   // the directories and s3:// prefixes that logs may be delivered under
	ForJobs         bool       // its blueprints are of job clusters
	HasSpot         bool       // the provider has spot machines for workers

	aliases Settings
}

// NodeType is a size of node, with its hourly rates.
type NodeType struct {
	ID           string  `json:"id"             yaml:"id"`
	Category     string  `json:"category"       yaml:"category"`
	Cores        int     `json:"cores"          yaml:"cores"`
	MemoryMB     int     `json:"memory_mb"      yaml:"memory_mb"`
	DiskGB       int     `json:"disk_gb"        yaml:"disk_gb"`
	GPUs         int     `json:"gpus,omitempty" yaml:"gpus"`
	DBUPerHour   float64 `json:"dbu_per_hour"   yaml:"dbu_per_hour"`
	PricePerHour float64 `json:"price_per_hour" yaml:"price_per_hour"`
}

// Size describes the type's cores and memory.
func (t NodeType) Size() string {
	size := Plural(t.Cores, "core") + ", " + GiB(t.MemoryMB)
	if t.GPUs > 0 {
		size += ", " + Plural(t.GPUs, "GPU")
	}
	return size
}

// TaskRoomMB returns the memory that tasks can count on, beside Spark's own.
func (t NodeType) TaskRoomMB() int { return defaultHeapMB(t) }

// NodeType finds a node type by its id or an alias. The empty id is the default type.
func (c Catalog) NodeType(id string) (NodeType, bool) {
	if t, found := first(c.NodeTypes, func(t NodeType) bool { return id == "" || t.ID == id }); found {
		return t, true
	}
	return first(c.NodeTypes, func(t NodeType) bool { return t.ID == c.aliases[id] })
}

// WithDefaults fills in the three fields that clients expect to read back even if they left them out.
func (c Catalog) WithDefaults(spec Spec) Spec {
	spec.SparkVersion = cmp.Or(spec.SparkVersion, c.Runtimes[0].Key)
	spec.NodeTypeID = cmp.Or(spec.NodeTypeID, c.NodeTypes[0].ID)
	spec.DriverNodeTypeID = cmp.Or(spec.DriverNodeTypeID, spec.NodeTypeID)
	return spec
}

func first[T any](items []T, matches func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	return found, false
}

// BuiltinNodeTypes returns the catalogue that serves when the configuration has none.
func BuiltinNodeTypes() []NodeType {
	const general, cpu, memory, storage, gpu = "General Purpose", "Compute Optimized", "Memory Optimized", "Storage Optimized", "GPU Accelerated"
	return []NodeType{
		{"general.small", general, 1, 2 << 10, 10, 0, 0.25, 0.04},
		{"general.medium", general, 2, 4 << 10, 20, 0, 0.5, 0.08},
		{"general.large", general, 4, 16 << 10, 50, 0, 1, 0.20},
		{"general.xlarge", general, 8, 32 << 10, 100, 0, 2, 0.40},
		{"general.2xlarge", general, 16, 64 << 10, 200, 0, 4, 0.80},
		{"compute.small", cpu, 2, 2 << 10, 10, 0, 0.35, 0.07},
		{"compute.medium", cpu, 4, 4 << 10, 20, 0, 0.7, 0.14},
		{"compute.large", cpu, 8, 16 << 10, 50, 0, 1.5, 0.34},
		{"compute.xlarge", cpu, 16, 32 << 10, 100, 0, 3, 0.68},
		{"memory.small", memory, 1, 4 << 10, 10, 0, 0.3, 0.05},
		{"memory.medium", memory, 2, 8 << 10, 20, 0, 0.6, 0.10},
		{"memory.large", memory, 4, 32 << 10, 50, 0, 1.25, 0.26},
		{"memory.xlarge", memory, 8, 64 << 10, 100, 0, 2.5, 0.52},
		{"storage.small", storage, 1, 4 << 10, 50, 0, 0.35, 0.07},
		{"storage.medium", storage, 2, 8 << 10, 200, 0, 0.7, 0.14},
		{"storage.large", storage, 4, 32 << 10, 900, 0, 1.5, 0.32},
		{"storage.xlarge", storage, 8, 64 << 10, 1900, 0, 3, 0.64},
		{"gpu.small", gpu, 4, 16 << 10, 100, 1, 1.5, 0.55},
		{"gpu.medium", gpu, 8, 32 << 10, 200, 1, 2.5, 1.20},
		{"gpu.large", gpu, 32, 128 << 10, 900, 4, 9, 4.80},
	}
}

// smallestNodeMB leaves a JVM the least heap that Spark starts in.
const smallestNodeMB = 1536

// IsPrice rules out what is negative, infinite or no number, all of which YAML can spell.
func IsPrice(amount float64) bool { return amount >= 0 && amount < 1e12 }

// ValidateNodeTypes checks a catalogue that an admin wrote.
func ValidateNodeTypes(types []NodeType) (problems fault.Problems) {
	if len(types) == 0 {
		problems.Add("node_types", "needs at least one node type")
	}
	for i, t := range types {
		field := fmt.Sprintf("node_types.%d.", i)
		if t.ID == "" || slices.ContainsFunc(types[:i], func(earlier NodeType) bool { return earlier.ID == t.ID }) {
			problems.Add(field+"id", "must be given, and unique")
		}
		if t.Cores < 1 {
			problems.Add(field+"cores", "must be at least 1")
		}
		if t.MemoryMB < smallestNodeMB {
			problems.Add(field+"memory_mb", "must be at least %d", smallestNodeMB)
		}
		if t.DiskGB < 0 || t.GPUs < 0 || !IsPrice(t.DBUPerHour) || !IsPrice(t.PricePerHour) {
			problems.Add(field[:len(field)-1], "disk_gb, gpus, dbu_per_hour and price_per_hour cannot be negative")
		}
	}
	return problems
}
