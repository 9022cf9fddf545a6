package plan

import (
	"slices"
	"time"

	"stoker/internal/compute"
)

// A worker that fails by itself is a fault. With maxFaults of them inside faultWindow, a cluster that
// has no working worker gives up, and one that has keeps running and tries again at intervals.
const (
	maxFaults     = 3
	faultWindow   = 30 * time.Minute
	retryInterval = 2 * time.Minute
)

// checkWorkers lets go of the workers that have failed or finished draining.
func (p *planner) checkWorkers(e *Engine) {
	var lastFault *compute.Termination
	var unplaced bool // that fault was a lack of machines, which passes and is no reason to end a driver
	for n := range e.nodes() {
		if n.Role != compute.Worker {
			continue
		}
		if n.Phase == compute.Draining {
			p.checkDrain(e, n)
		}
		if !n.Phase.Wanted() {
			continue
		}
		failure := p.failure(e, n)
		if failure == nil {
			continue
		}
		details := compute.Details{NodeID: n.ID, Reason: failure, Message: failure.Message}
		if n.Phase == compute.Ready {
			p.record(compute.EventNodesLost, details)
		} else {
			p.record(compute.EventAddNodesFailed, details)
		}
		if n.Phase != compute.Ready || failure.Code == compute.SparkError {
			e.WorkerFaults, lastFault = append(p.recentFaults(e), p.now), failure
			sighting := p.sighted[n.ID]
			unplaced = sighting.LaunchError != nil || sighting.Instance != nil && sighting.Instance.Waiting != ""
		}
		p.stop(n)
	}

	if lastFault == nil {
		return
	}
	hopeless := len(e.WorkerFaults) >= maxFaults
	if p.Cluster.State.Starting() && (hopeless || lastFault.Code == compute.StartTimeout || failedInScript(lastFault)) ||
		hopeless && !unplaced && e.count(workerIn(compute.Ready))+e.count(workerIn(compute.Draining)) == 0 {
		p.fail(e, lastFault)
	}
}

func (p *planner) recentFaults(e *Engine) []time.Time {
	return slices.DeleteFunc(slices.Clone(e.WorkerFaults), func(at time.Time) bool { return p.now.Sub(at) > faultWindow })
}

func (p *planner) checkDrain(e *Engine, n *compute.Node) {
	outcome := " has handed over its data and left."
	switch {
	case p.report(n).Drained:
	case p.failure(e, n) != nil:
		outcome = " failed while it was draining. Spark recomputes what it held."
	case p.overdue(n.PhaseAt, p.drainLimit()):
		outcome = " did not finish draining within " + compute.Period(p.drainLimit()) + ". Spark reruns its tasks elsewhere."
	default:
		return
	}
	p.record(compute.EventDecommissionEnded, compute.Details{NodeID: n.ID, Message: n.Name() + outcome})
	p.stop(n)
}

// drainLimit is short only while another user waits for the place of a worker that is draining.
func (p *planner) drainLimit() time.Duration {
	wanted := 0
	for _, e := range p.serving() {
		wanted += e.count(wantedWorker)
	}
	if len(p.serving()) > 1 && wanted < p.Cluster.Workers() {
		return p.limits.Preempt
	}
	return p.limits.Drain
}

// grow adds up to so many workers, unless the engine's workers keep failing and must wait their turn.
func (p *planner) grow(e *Engine, count int) {
	if faults := p.recentFaults(e); count > 0 && len(faults) >= maxFaults && !p.passed(faults[len(faults)-1].Add(retryInterval)) {
		return
	}
	leaving := func(other Engine) bool {
		return other.count(func(n *compute.Node) bool { return n.Type.GPUs > 0 && !n.Phase.Wanted() }) > 0
	}
	if slices.ContainsFunc(p.Engines, leaving) {
		return // a new node may need the very devices that it holds
	}
	for ; count > 0 && p.take(e.Blueprint.WorkerPool); count-- {
		p.add(e, compute.Worker, e.Blueprint.Worker)
	}
}

// shrink removes so many workers: those that are still starting before those that hold data, and the newest first.
func (p *planner) shrink(e *Engine, count int, why string) {
	for _, ready := range []bool{false, true} {
		for i := range slices.Backward(e.Nodes) {
			if n := &e.Nodes[i]; count > 0 && wantedWorker(n) && (n.Phase == compute.Ready) == ready {
				p.remove(e, n, why)
				count--
			}
		}
	}
}

func (p *planner) remove(e *Engine, n *compute.Node, why string) {
	switch {
	case n.Phase != compute.Ready:
		p.stop(n)
	case e.count(wantedWorker) == 1 && !p.active(e):
		// It has no task to finish, and no peer to hand its data to.
		p.record(compute.EventDecommissionEnded, compute.Details{NodeID: n.ID, Message: n.Name() + why + " was idle, and has left."})
		p.stop(n)
	default:
		p.move(n, compute.Draining)
		p.passed(p.now.Add(p.drainLimit()))
		p.record(compute.EventDecommissionStarted, compute.Details{NodeID: n.ID, Message: n.Name() + why + " is finishing its tasks and handing over its data."})
	}
}
