package plan

import (
	"fmt"
	"time"

	"stoker/internal/compute"
)

// serve builds or keeps up the engine that serves the cluster. If it cannot, the cluster terminates.
func (p *planner) serve(e *Engine, previousRunEnded bool) {
	if len(e.Nodes) == 0 && !p.begin(e, previousRunEnded) {
		return
	}
	p.checkDriver(e)
	if p.Cluster.State.Active() {
		p.checkWorkers(e)
	}
	if p.Cluster.State.Active() {
		p.resize(e)
		p.settle(e)
	}
}

// begin requests the driver node, once there is room and a runtime for it.
func (p *planner) begin(e *Engine, previousRunEnded bool) bool {
	if !previousRunEnded {
		p.Cluster.StateMessage = "Stopping the previous run"
		return false
	}
	switch runtime := p.runtime(e.Blueprint.Runtime); {
	case runtime.Err != nil:
		p.terminate(compute.Because(compute.RuntimeUnavailable,
			"Runtime %s could not be installed. Mend the cause, then start the cluster to try again.", e.Blueprint.Runtime).With(runtime.Err.Error()))
	case runtime.Installation == nil:
		p.Cluster.StateMessage = "Installing the runtime: " + runtime.Progress
	default:
		e.Runtime = runtime.Installation
		p.add(e, compute.Driver, e.Blueprint.Driver)
		return true
	}
	return false
}

func (p *planner) checkDriver(e *Engine) {
	driver := e.find(compute.Driver)
	if failure := p.failure(driver); failure != nil {
		p.terminate(failure)
		return
	}
	sighting := p.sighted[driver.ID]
	answering := sighting.Connected && sighting.Report != nil && !sighting.Report.Unresponsive
	silent := !sighting.Connected && p.passed(p.now.Add(redialGrace-sighting.Silence))
	switch {
	case driver.Phase != compute.Ready:
	case answering && !e.UnresponsiveAt.IsZero():
		e.UnresponsiveAt = time.Time{}
		p.record(compute.EventDriverHealthy, compute.Details{Message: "The driver answers again."})
	case !silent && !p.report(driver).Unresponsive:
	case e.UnresponsiveAt.IsZero():
		e.UnresponsiveAt = p.now
		p.passed(p.now.Add(p.limits.Unresponsive))
		p.record(compute.EventDriverNotResponding, compute.Details{Message: "The driver has stopped answering. It may be short of memory or overloaded."})
	case !silent && p.passed(e.UnresponsiveAt.Add(p.limits.Unresponsive)):
		p.terminate(compute.Because(compute.DriverUnresponsive,
			"The driver did not answer for %s. That is most often a full heap: choose a driver type with more memory, or collect less data.",
			compute.Period(p.limits.Unresponsive)))
	}
}

// settle sets the cluster's state from its nodes.
func (p *planner) settle(e *Engine) {
	c := &p.Cluster
	driver, target := e.find(compute.Driver), c.Spec.Workers()
	c.ReadyWorkers = e.count(workerIn(compute.Ready))
	joining, draining := e.count(wantedWorker)-c.ReadyWorkers, e.count(workerIn(compute.Draining))
	size := compute.Details{CurrentWorkers: new(c.ReadyWorkers), TargetWorkers: &target}
	progress := fmt.Sprintf("%d of %s ready", c.ReadyWorkers, compute.Plural(target, "worker"))

	switch {
	case c.State.Starting() && driver.Phase != compute.Ready:
		c.StateMessage = "Starting Spark"
	case c.State.Starting() && c.ReadyWorkers < target:
		c.StateMessage = "Starting executors: " + progress
	case c.State.Starting():
		c.State, c.StateMessage, e.ReadyAt = compute.Running, "", p.now
		size.Message = fmt.Sprintf("Ready in %.1f s, %s.", p.now.Sub(e.CreatedAt).Seconds(), compute.Shape(target))
		p.record(compute.EventRunning, size)
	case joining > 0 || c.ReadyWorkers == 0 && target > 0:
		c.State, c.StateMessage = compute.Resizing, "Adding workers: "+progress
	case draining > 0:
		c.State, c.StateMessage = compute.Resizing, "Waiting for "+compute.Plural(draining, "worker")+" to finish tasks and hand over data"
	case c.ReadyWorkers < target:
		c.State, c.StateMessage = compute.Running, progress+". New workers keep failing; Stoker will try again."
	case c.State == compute.Resizing:
		c.State, c.StateMessage = compute.Running, ""
		size.Message = "Running " + compute.Shape(target) + "."
		p.record(compute.EventUpsizeCompleted, size)
	default:
		c.StateMessage = ""
	}
	if !e.UnresponsiveAt.IsZero() {
		c.StateMessage = "The driver is not responding"
	}
}

// retire stops an engine that no longer serves the cluster.
func (p *planner) retire(e *Engine) {
	if !e.EndedAt.IsZero() {
		return
	}
	for n := range e.nodes() {
		p.stop(n)
	}
	if e.count(anyNode) == 0 {
		e.EndedAt = p.now
	}
}
