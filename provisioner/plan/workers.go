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
	for n := range e.nodes() {
		if n.Role != compute.Worker {
			continue
		}
		if n.Phase == compute.Draining {
			p.checkDrain(n)
		}
		if !n.Phase.Wanted() {
			continue
		}
		failure := p.failure(n)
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
		}
		p.stop(n)
	}

	if lastFault == nil {
		return
	}
	hopeless := len(e.WorkerFaults) >= maxFaults
	if p.Cluster.State.Starting() && (hopeless || lastFault.Code == compute.StartTimeout) ||
		hopeless && e.count(workerIn(compute.Ready))+e.count(workerIn(compute.Draining)) == 0 {
		p.terminate(lastFault)
	}
}

func (p *planner) recentFaults(e *Engine) []time.Time {
	return slices.DeleteFunc(slices.Clone(e.WorkerFaults), func(at time.Time) bool { return p.now.Sub(at) > faultWindow })
}

func (p *planner) checkDrain(n *compute.Node) {
	outcome := " has handed over its data and left."
	switch {
	case p.report(n).Drained:
	case p.failure(n) != nil:
		outcome = " failed while it was draining. Spark recomputes what it held."
	case p.overdue(n, n.PhaseAt.Add(p.limits.Drain)):
		outcome = " did not finish draining within " + compute.Period(p.limits.Drain) + ". Spark reruns its tasks elsewhere."
	default:
		return
	}
	p.record(compute.EventDecommissionEnded, compute.Details{NodeID: n.ID, Message: n.Name() + outcome})
	p.stop(n)
}

// resize adds or removes workers until as many are wanted as the spec asks for.
func (p *planner) resize(e *Engine) {
	missing := p.Cluster.Spec.Workers() - e.count(wantedWorker)
	if faults := p.recentFaults(e); missing > 0 && len(faults) >= maxFaults && !p.passed(faults[len(faults)-1].Add(retryInterval)) {
		return
	}
	for ; missing > 0; missing-- {
		p.add(e, compute.Worker, e.Blueprint.Worker)
	}

	// Workers that are still starting go before those that hold data, and the newest first.
	for _, ready := range []bool{false, true} {
		for i := range slices.Backward(e.Nodes) {
			if n := &e.Nodes[i]; missing < 0 && wantedWorker(n) && (n.Phase == compute.Ready) == ready {
				p.remove(n)
				missing++
			}
		}
	}
}

func (p *planner) remove(n *compute.Node) {
	if n.Phase != compute.Ready {
		p.stop(n)
		return
	}
	p.move(n, compute.Draining)
	p.passed(p.now.Add(p.limits.Drain))
	p.record(compute.EventDecommissionStarted, compute.Details{NodeID: n.ID, Message: n.Name() + " is finishing its tasks and handing over its data."})
}
