package plan

import (
	"cmp"
	"slices"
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
		if !e.begun() && !p.begin(e) {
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
	installing := p.librariesUnderWay()
	p.resolve(engines[0])
	if p.deliver(engines); installing && !p.librariesUnderWay() {
		p.Cluster.ActiveAt = p.now
	}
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
		runtime := p.runtime(e.Blueprint.Edition())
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
	if e.ID == p.Cluster.EngineID && !p.resolve(e) {
		p.Cluster.StateMessage = cmp.Or(p.heldUp([]*Engine{e}), "Resolving libraries")
		return false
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
	if failure := p.failure(e, driver); failure != nil && (failure.Code != compute.StartTimeout || !p.awaitsWorkers(e, driver)) {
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
