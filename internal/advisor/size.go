// Package advisor sizes a cluster before a run, and reviews its size after one.
package advisor

import (
	"cmp"
	"math"
	"slices"
	"time"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/internal/usage"
)

// Market is what can be chosen, and what it costs.
type Market struct {
	NodeTypes []compute.NodeType // the first is the driver's
	Prices    usage.Prices
}

// hourly returns what a driver and so many workers cost.
func (m Market) hourly(b compute.Blueprint, workers float64) float64 {
	each := func(t compute.NodeType) float64 { return t.PricePerHour + t.DBUPerHour*b.Rate()*m.Prices.DBU }
	return each(b.Driver) + workers*each(b.Worker) + m.Prices.ManagementFee
}

// Task is what the work on one input file takes.
type Task struct {
	Cores    float64 `json:"task_cores"`
	MemoryMB float64 `json:"task_memory_mb"`
	DiskGB   float64 `json:"task_disk_gb"`
	Seconds  float64 `json:"task_seconds"`
}

// Workload is one task for each of many files.
type Workload struct {
	Task
	Files int `json:"files"`
	Zones int `json:"zones"` // that must each have as many workers
}

// Problems returns all that is wrong with it.
func (w Workload) Problems() (problems fault.Problems) {
	for _, field := range []struct {
		name               string
		value, least, most float64
	}{
		{"files", float64(w.Files), 1, 1e9}, {"zones", float64(w.Zones), 1, 20}, {"task_cores", w.Cores, 0, 1e4},
		{"task_memory_mb", w.MemoryMB, 0, 1e8}, {"task_disk_gb", w.DiskGB, 0, 1e6}, {"task_seconds", w.Seconds, 0.001, 1e6},
	} {
		if within := field.value >= field.least && field.value <= field.most; !within {
			problems.Add(field.name, "must be a number from %v to %d", field.least, int(field.most))
		}
	}
	return problems
}

// Option is the quickest cluster of one node type, on the fewest nodes that are that quick.
type Option struct {
	Type  compute.NodeType `json:"node_type"`
	Unfit string           `json:"unfit,omitempty"` // why there is none

	Workers   int     `json:"num_workers"`
	TaskCPUs  int     `json:"spark_task_cpus"` // which holds a node to its Slots
	Slots     int     `json:"tasks_per_node"`
	Waves     int     `json:"waves"`
	Occupancy float64 `json:"occupancy"` // the share of the slots' time that has a task
	Seconds   float64 `json:"seconds"`
	Cost      float64 `json:"cost"` // with its driver
}

// Duration returns how long its tasks take, up to about a century.
func (o Option) Duration() time.Duration {
	return time.Duration(min(o.Seconds, 3e9) * float64(time.Second))
}

// Size returns an option for each node type without a GPU: the cheapest first, and those that are unfit last.
func (m Market) Size(w Workload, quotas compute.Quotas) (options []Option) {
	for _, t := range m.NodeTypes {
		if t.GPUs == 0 {
			options = append(options, m.option(w, t, quotas))
		}
	}
	slices.SortStableFunc(options, func(a, b Option) int {
		return cmp.Or(cmp.Compare(a.Unfit, b.Unfit), cmp.Compare(a.Cost, b.Cost), cmp.Compare(a.Seconds, b.Seconds))
	})
	return options
}

func (m Market) option(w Workload, t compute.NodeType, quotas compute.Quotas) Option {
	blueprint := compute.Blueprint{Driver: m.NodeTypes[0], Worker: t}
	most := min(compute.MaxWorkers, quotas.Fitting(t, blueprint.Footprint(1, 0))) / w.Zones * w.Zones
	o := Option{Type: t, Slots: t.Cores}
	for _, need := range []struct {
		what      string
		has, each float64
	}{
		{"cores", float64(t.Cores), math.Ceil(w.Cores)}, {"memory", float64(t.TaskRoomMB()), w.MemoryMB}, {"disk", cmp.Or(float64(t.DiskGB), math.Inf(1)), w.DiskGB},
	} {
		if o.Slots = int(min(float64(o.Slots), need.has/need.each)); o.Slots == 0 {
			return Option{Type: t, Unfit: "One task needs more " + need.what + " than a node has for it."}
		}
	}
	if most == 0 {
		return Option{Type: t, Unfit: "Your quota, or the free memory, has no room for a worker in each zone."}
	}
	// Spark limits a node's tasks only by whole cores for each.
	o.TaskCPUs = max(int(math.Ceil(w.Cores)), t.Cores/(o.Slots+1)+1)
	o.Slots = t.Cores / o.TaskCPUs
	o.Waves = ceilDiv(w.Files, most*o.Slots)
	o.Workers = ceilDiv(w.Files, o.Waves*o.Slots*w.Zones) * w.Zones
	o.Occupancy, o.Seconds = float64(w.Files)/float64(o.Waves*o.Workers*o.Slots), float64(o.Waves)*w.Seconds
	o.Cost = m.hourly(blueprint, float64(o.Workers)) * o.Seconds / 3600
	return o
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
