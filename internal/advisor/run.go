package advisor

import (
	"math"
	"time"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

// Week is how far back a cluster's starts are counted.
const Week = 7 * 24 * time.Hour

// Run is what was recorded of a cluster, from when it was ready.
type Run struct {
	Cluster       compute.Cluster
	Blueprint     compute.Blueprint
	From, To      time.Time
	Busy          bool // it has work now
	Whole, Driver Series
	ColdStarts    []time.Duration // of the week before its end
}

// Series is points that are each an average over a step, or one sample.
type Series struct {
	Points []compute.Point
	Step   time.Duration
}

// sampleInterval is the longest between two samples of a node that is being measured.
const sampleInterval = 11 * time.Second

// reading takes one figure from a point.
type reading func(compute.Values) float64

func of(metric compute.Metric) reading { return func(v compute.Values) float64 { return v[metric] } }

func shareOf(part, whole compute.Metric) reading {
	return func(v compute.Values) float64 { return v[part] / max(v[whole], 1) }
}

func always(compute.Values) float64 { return 1 }

// atWork counts a reading only while there are tasks.
func atWork(read reading) reading {
	return func(v compute.Values) float64 {
		if v[compute.TasksActive] > 0 {
			return read(v)
		}
		return 0
	}
}

// integral adds a reading up over time, in seconds. A gap in the samples counts for nothing.
func (s Series) integral(read reading) (sum float64) {
	for i, point := range s.Points {
		lasts := s.Step
		if i+1 < len(s.Points) {
			lasts = min(s.Points[i+1].At.Sub(point.At), max(s.Step, sampleInterval))
		}
		sum += read(point.Values) * lasts.Seconds()
	}
	return sum
}

func (s Series) peak(read reading) (peak float64) {
	for _, point := range s.Points {
		peak = max(peak, read(point.Values))
	}
	return peak
}

// rise returns how far a metric went above where it began.
func (s Series) rise(metric compute.Metric) float64 {
	return s.peak(of(metric)) - s.Points[0].Values[metric]
}

// without returns what is left of the sums when one node's latest figures are taken out.
func (s Series) without(node Series) Series {
	rest, next := Series{Step: s.Step}, 0
	for _, point := range s.Points {
		for next < len(node.Points) && !node.Points[next].At.After(point.At) {
			next++
		}
		if next == 0 {
			continue
		}
		values := compute.Values{}
		for metric, value := range point.Values {
			values[metric] = max(0, value-node.Points[next-1].Values[metric])
		}
		if values[compute.MemorySize] > 0 {
			rest.Points = append(rest.Points, compute.Point{At: point.At, Values: values})
		}
	}
	return rest
}

// runners returns the series of the nodes that ran the tasks.
func (r Run) runners() Series {
	if r.Blueprint.SingleNode {
		return r.Whole
	}
	return r.Whole.without(r.Driver)
}

// LeastWork is how long tasks must have been seen running for their figures to mean anything.
const LeastWork = 20 * time.Second

// Measure returns what the work on one file took, if the run did nothing else than so many.
func (r Run) Measure(files int) (Task, error) {
	runners := r.runners()
	if files < 1 {
		return Task{}, fault.Problems{{Field: "test_files", Message: "must be how many files the test run read"}}.Err()
	}
	if runners.integral(atWork(always)) < LeastWork.Seconds() {
		return Task{}, fault.New(fault.Invalid, "The cluster's latest run had tasks for less than %s, which is too short to measure. Run the test on more files.", compute.Period(LeastWork))
	}
	taskSeconds, atOnce := runners.integral(of(compute.TasksActive)), math.Ceil(runners.peak(of(compute.TasksActive)))
	tenths := func(value float64) float64 { return math.Round(value*10) / 10 }
	return Task{
		// The JVM's own threads add a little to a task's core.
		Cores: max(1, math.Round(runners.integral(atWork(of(compute.CPUUsed)))/taskSeconds)), Seconds: max(0.1, tenths(taskSeconds/float64(files))),
		MemoryMB: math.Ceil(runners.rise(compute.MemoryUsed) / atOnce / (1 << 20)), DiskGB: tenths(runners.rise(compute.DiskUsed) / atOnce / (1 << 30)),
	}, nil
}
