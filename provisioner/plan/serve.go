package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"stoker/internal/compute"
)

// serving returns the engines that the cluster runs on: one, or in shared mode one for each user.
func (p *planner) serving() (engines []*Engine) {
	for i := range p.Engines {
		if p.Engines[i].Serves(p.Cluster) {
			engines = append(engines, &p.Engines[i])
		}
	}
	return engines
}

// serve builds or keeps up the cluster's engines. If it cannot, the cluster terminates.
func (p *planner) serve() {
	engines := p.serving()
	for _, e := range engines {
		if len(e.Nodes) == 0 && !p.begin(e) {
			if len(p.serving()) <= 1 {
				return
			}
			p.fail(e, compute.Because(compute.LaunchFailure, "The pool has no room for another driver until its draining nodes have left."))
			continue
		}
		for _, check := range []func(*Engine){p.checkStanding, p.checkDriver, p.checkWorkers, p.checkIdle} {
			if e.Serves(p.Cluster) {
				check(e)
			}
		}
	}
	if !p.Cluster.State.Active() || len(engines) == 0 {
		return
	}
	if len(p.serving()) == 0 { // its last user's engine has gone, and the next user needs one
		p.Engines = append(p.Engines, Engine{Engine: engines[0].Sibling(p.now)})
		p.serve()
		return
	}
	engines = p.serving()
	p.autoscale(engines)
	p.divide(engines)
	p.settle(engines)
	p.checkInactivity(engines)
}

// begin requests the driver node, once there is room and a runtime for it.
func (p *planner) begin(e *Engine) bool {
	if slices.ContainsFunc(p.Engines, func(other Engine) bool { return other.StartID != e.StartID && other.EndedAt.IsZero() }) {
		p.Cluster.StateMessage = "Stopping the previous run"
		return false
	}
	if e.Blueprint.Plain {
		e.Runtime = new(compute.Installation)
	}
	if e.Runtime == nil {
		runtime := p.runtime(e.Blueprint.Runtime)
		if runtime.Err != nil {
			p.terminate(compute.Because(compute.RuntimeUnavailable,
				"Runtime %s could not be installed. Mend the cause, then start the cluster to try again.", e.Blueprint.Runtime).With(runtime.Err.Error()))
			return false
		}
		if e.Runtime = runtime.Installation; e.Runtime == nil {
			p.Cluster.StateMessage = "Installing the runtime: " + runtime.Progress
			return false
		}
	}
	if !p.take(e.Blueprint.DriverPool) {
		p.Cluster.StateMessage = "Waiting for the pool's other nodes to stop"
		return false
	}
	p.add(e, compute.Driver, e.Blueprint.Driver)
	return true
}

// fail ends an engine. The cluster ends with it, unless another user's engine is still at work, or that
// would let a guest do by a crash what they may not do by hand.
func (p *planner) fail(e *Engine, reason *compute.Termination) {
	if len(p.serving()) == 1 && (e.Standing == InCharge || e.ReadyAt.IsZero()) {
		p.terminate(reason)
		return
	}
	e.Retired, e.Failure = true, reason
	p.record(compute.EventDriverUnavailable, compute.Details{
		Reason: reason, Message: "The engine of " + e.User + " has failed, and their next query gets a new one. " + reason.Message,
	})
}

// awaitsWorkers reports whether a driver's first query has had no worker to run on for long enough to blame it.
func (p *planner) awaitsWorkers(e *Engine, driver *compute.Node) bool {
	return !e.Blueprint.SingleNode && !driver.ListeningAt.IsZero() && e.count(func(n *compute.Node) bool {
		return workerIn(compute.Ready)(n) && p.overdue(n.ReadyAt, p.limits.Start)
	}) == 0
}

// redialGrace is how long an agent may be away, as after a restart of the server, before it is missed.
const redialGrace = 5 * time.Second

func (p *planner) checkDriver(e *Engine) {
	driver := e.find(compute.Driver)
	if failure := p.failure(driver); failure != nil && (failure.Code != compute.StartTimeout || !p.awaitsWorkers(e, driver)) {
		p.fail(e, failure)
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
	case !silent && p.overdue(e.UnresponsiveAt, p.limits.Unresponsive):
		p.fail(e, compute.Because(compute.DriverUnresponsive,
			"The driver did not answer for %s. That is most often a full heap: choose a driver type with more memory, or collect less data.",
			compute.Period(p.limits.Unresponsive)))
	}
}

// settle sets the cluster's state from its nodes.
func (p *planner) settle(engines []*Engine) {
	c, target := &p.Cluster, p.Cluster.Workers()
	var wanted, draining, readyDrivers int
	var waiting []string
	c.ReadyWorkers, c.Footprint = 0, engines[0].Blueprint.Footprint(len(engines), target)
	for _, e := range engines {
		c.ReadyWorkers += e.count(workerIn(compute.Ready))
		wanted, draining = wanted+e.count(wantedWorker), draining+e.count(workerIn(compute.Draining))
		if e.find(compute.Driver).Phase == compute.Ready {
			if readyDrivers++; e.ReadyAt.IsZero() && c.State.Serving() {
				e.ReadyAt = p.now
			}
		}
		if e.Waiting {
			waiting = append(waiting, e.User)
		}
	}
	size := compute.Details{CurrentWorkers: new(c.ReadyWorkers), TargetWorkers: &target}
	progress := fmt.Sprintf("%d of %s ready", c.ReadyWorkers, compute.Plural(target, "worker"))

	switch first := engines[0]; {
	case c.State.Starting() && readyDrivers == 0:
		c.StateMessage = "Starting Spark"
	case c.State.Starting() && c.ReadyWorkers < target:
		c.StateMessage = "Starting executors: " + progress
	case c.State.Starting() && c.Source == compute.FromPool && !p.report(first.find(compute.Driver)).Warm:
		c.StateMessage = "Warming up"
	case c.State.Starting() && first.Claimed && len(first.Blueprint.SessionSettings()) > 0 && !p.report(first.find(compute.Driver)).Adopted:
		c.StateMessage = "Applying the settings"
	case c.State.Starting():
		c.State, c.StateMessage, first.ReadyAt, first.ActiveAt = compute.Running, "", p.now, p.now
		size.Message = fmt.Sprintf("Ready in %.1f s, %s.", p.now.Sub(first.CreatedAt).Seconds(), compute.Shape(target))
		if first.Claimed {
			size.Message += " It claimed a standby."
		} else if first.Miss != "" {
			size.Message += " It got no standby: " + first.Miss + "."
		}
		p.record(compute.EventRunning, size)
	case wanted > c.ReadyWorkers || c.ReadyWorkers == 0 && target > 0 && draining == 0:
		c.State, c.StateMessage = compute.Resizing, "Adding workers: "+progress
	case draining > 0:
		c.State, c.StateMessage = compute.Resizing, "Waiting for "+compute.Plural(draining, "worker")+" to finish tasks and hand over data"
	case len(waiting) > 0 && readyDrivers > 0:
		c.State, c.StateMessage = compute.Running, "Every worker is busy with other users' work. Waiting for one: "+strings.Join(waiting, ", ")
	case readyDrivers < len(engines):
		c.State, c.StateMessage = compute.Resizing, "Starting a driver for another user"
	case c.ReadyWorkers < target && !slices.ContainsFunc(engines, func(e *Engine) bool { return len(e.WorkerFaults) >= maxFaults }):
		c.State, c.StateMessage = compute.Resizing, "Waiting for room for more workers: "+progress
	case c.ReadyWorkers < target:
		c.State, c.StateMessage = compute.Running, progress+". New workers keep failing; Stoker will try again."
	case c.State == compute.Resizing:
		c.State, c.StateMessage = compute.Running, ""
		size.Message = "Running " + compute.Shape(target) + "."
		p.record(compute.EventUpsizeCompleted, size)
	default:
		c.StateMessage = ""
	}
	if slices.ContainsFunc(engines, func(e *Engine) bool { return !e.UnresponsiveAt.IsZero() }) {
		c.StateMessage = "The driver is not responding"
	}
}

// retireUnwanted stops the engines that no longer serve the cluster.
func (p *planner) retireUnwanted() {
	for i := range p.Engines {
		e := &p.Engines[i]
		if e.Serves(p.Cluster) || !e.EndedAt.IsZero() {
			continue
		}
		for n := range e.nodes() {
			p.stop(n)
		}
		if e.count(anyNode) == 0 {
			e.EndedAt, e.Busy, e.Waiting = p.now, false, false
		}
	}
}
