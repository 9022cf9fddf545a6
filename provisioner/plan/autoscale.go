package plan

import (
	"cmp"
	"fmt"
	"time"

	"stoker/internal/compute"
)

const (
	// backlogWindow is how long tasks must wait before workers are added. A shorter backlog would be
	// gone before they had started.
	backlogWindow = 4 * time.Second
	// firstStep is the most that a small all-purpose cluster grows by at once. A larger one may double.
	firstStep = 8
)

// autoscale moves the cluster's size within its range, toward what Spark's tasks need.
func (p *planner) autoscale(engines []*Engine) {
	c := &p.Cluster
	if c.Spec.Autoscale == nil || !c.State.Serving() || !p.heardFrom(engines) {
		return
	}
	var tasks, need int
	for _, e := range engines {
		tasks, need = tasks+p.report(e.find(compute.Driver)).Tasks, need+p.need(e)
	}
	size := c.Workers()
	need = max(c.Spec.Workers(), min(need, c.Spec.MostWorkers()))
	if trend := cmp.Compare(need, size); trend != c.Scaling.Trend {
		c.Scaling = compute.Scaling{Workers: size, Trend: trend, Since: p.now}
	}
	c.Scaling.Peak = max(c.Scaling.Peak, need)

	// A job's cluster goes straight to its need. People come back to theirs, so it moves by steps.
	direct := c.Source == compute.FromJob
	switch {
	case need > size && p.passed(c.Scaling.Since.Add(backlogWindow)):
		if !direct {
			need = min(need, size+max(firstStep, size))
		}
		p.scaleUp(engines, need, tasks)
	case need < size && p.overdue(c.Scaling.Since, c.UnderuseWindow()):
		to := c.Scaling.Peak
		if !direct {
			to = (size + to) / 2
		}
		p.scaleTo(to, need, fmt.Sprintf("no more than %s needed in the last %s", compute.Plural(c.Scaling.Peak, "worker"), compute.Plural(int(c.UnderuseWindow().Seconds()), "second")))
	}
}

// need returns how many workers an engine's tasks would fill.
func (p *planner) need(e *Engine) int {
	slots := e.Blueprint.SlotsPerWorker()
	workers := (p.report(e.find(compute.Driver)).Tasks + slots - 1) / slots
	if p.active(e) {
		return max(1, workers) // a user who has no worker cannot submit tasks to ask for one
	}
	return workers
}

// scaleUp grows as far as the free memory, the pool and the quotas allow.
func (p *planner) scaleUp(engines []*Engine, to, tasks int) {
	c, blueprint := &p.Cluster, engines[0].Blueprint
	drivers := blueprint.Footprint(len(engines), 0)
	fitting := (p.free.MemoryMB - drivers.MemoryMB) / blueprint.Worker.MemoryMB
	if blueprint.Worker.GPUs > 0 {
		fitting = min(fitting, (p.free.GPUs-drivers.GPUs)/blueprint.Worker.GPUs)
	}
	if room, limited := p.pools[blueprint.WorkerPool]; limited && blueprint.DriverPool == blueprint.WorkerPool {
		fitting = min(fitting, room.ForCluster-len(engines))
	} else if limited {
		fitting = min(fitting, room.ForCluster)
	}
	beside := drivers
	for _, e := range engines {
		beside = beside.Plus(blueprint.Footprint(0, e.count(workerIn(compute.Draining))))
	}
	if fitting = min(fitting, p.quotas.Fitting(blueprint.Worker, beside)); fitting > c.Workers() {
		p.scaleTo(min(to, fitting), to, compute.Plural(tasks, "task")+" running or pending")
	} else if !c.Scaling.Stuck {
		c.Scaling.Stuck = true
		why := "another worker does not fit in the free memory or GPUs, or in the pool"
		if refusal := p.quotas.Refusal(beside.Plus(blueprint.Footprint(0, c.Workers()+1))); refusal != "" {
			why = "with another worker the cluster " + refusal
		}
		p.record(compute.EventAutoscalingFailed, compute.Details{
			CurrentWorkers: new(c.Workers()), TargetWorkers: &to,
			Message: "Tasks are waiting, but " + why + ". The cluster grows once there is room.",
		})
	}
}

// scaleTo sets the size, and starts the clock for the next step toward the need.
func (p *planner) scaleTo(to, need int, why string) {
	c, from := &p.Cluster, p.Cluster.Workers()
	c.Scaling = compute.Scaling{Workers: to, Trend: cmp.Compare(need, to), Since: p.now, Peak: need}
	c.State = compute.Resizing
	p.passed(p.now.Add(backlogWindow))
	p.record(compute.EventResizing, compute.Details{
		Cause: "AUTOSCALE", CurrentWorkers: &from, TargetWorkers: &to,
		Message: fmt.Sprintf("Autoscaling from %d to %s: %s.", from, compute.Plural(to, "worker"), why),
	})
}
