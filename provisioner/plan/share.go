package plan

import (
	"cmp"
	"slices"
	"time"

	"stoker/internal/compute"
)

// activeFor is how long after its last work an engine still counts as wanting workers. It spans the
// pauses of somebody typing, and the agent's delay in noticing a query.
const activeFor = 30 * time.Second

func (p *planner) active(e *Engine) bool { return e.Busy || !p.passed(e.ActiveAt.Add(activeFor)) }

// checkIdle follows an engine's activity, and retires it once it has been idle for long, unless it is the last.
func (p *planner) checkIdle(e *Engine) {
	driver := e.find(compute.Driver)
	report := p.sighted[driver.ID].Report
	if report == nil && driver.Phase == compute.Ready {
		return // after a restart of the server nothing is known until the agent is back
	}
	if busy := p.report(driver).Busy || slices.ContainsFunc(e.Programs, p.report(driver).AtWork); busy != e.Busy || p.unsaved {
		e.Busy, e.ActiveAt = busy, p.now
	}
	patience := p.limits.IdleEngine
	if driver.Phase != compute.Ready {
		patience = activeFor // whoever it was started for has stopped waiting
	}
	if len(p.serving()) > 1 && !e.Busy && p.passed(e.ActiveAt.Add(patience)) {
		p.Events = append(p.Events, e.Retire(p.Cluster, "is idle", p.now))
	}
}

// checkStanding ends the work of a user who has lost the right to run it.
func (p *planner) checkStanding(e *Engine) {
	if e.Standing == Barred {
		p.Events = append(p.Events, e.Retire(p.Cluster, "may no longer run code here", p.now))
	}
}

// divide gives each engine its share of the cluster's workers. A worker that one user's code has run on
// is never handed to another: it is drained and destroyed, and a new one takes its place.
func (p *planner) divide(engines []*Engine) {
	target := p.Cluster.Workers()
	shares := p.shares(engines, target)
	for _, e := range engines {
		why := ""
		if len(engines) > 1 {
			why = ", taken back from " + e.User + " for a fair share,"
		}
		p.shrink(e, e.count(wantedWorker)-shares[e], why)
	}
	for _, e := range engines {
		room := target
		for _, other := range engines {
			if room -= other.count(wantedWorker); other != e {
				room -= other.count(workerIn(compute.Draining))
			}
		}
		p.grow(e, min(room, shares[e]-e.count(wantedWorker)))

		waiting := target > 0 && shares[e] == 0 && p.active(e)
		if waiting && !e.Waiting {
			p.record(compute.EventResizing, compute.Details{Message: e.User + " is waiting for a worker: all are busy with other users' work."})
		}
		e.Waiting = waiting
	}
}

// shares starts from what each engine holds, and moves as few workers as fairness needs. Only an active
// engine takes from another, and an active one keeps its last worker.
func (p *planner) shares(engines []*Engine, total int) map[*Engine]int {
	shares, active := map[*Engine]int{}, map[*Engine]int{}
	for _, e := range engines {
		shares[e] = e.count(wantedWorker)
		total -= shares[e]
		if len(engines) > 1 && p.active(e) {
			active[e] = 1
		}
	}
	// On a cluster that autoscales, tasks say who is short of workers and who has some to spare.
	want := func(e *Engine) int {
		if p.Cluster.Spec.Autoscale == nil {
			return 0
		}
		return cmp.Compare(p.need(e), shares[e])
	}
	// Of engines that are alike, the one that came first is served first.
	neediest := func() *Engine {
		return slices.MinFunc(engines, func(a, b *Engine) int { return cmp.Or(active[b]-active[a], want(b)-want(a), shares[a]-shares[b]) })
	}
	richest := func() *Engine {
		spare := func(e *Engine) int { return -min(0, want(e)) }
		return slices.MaxFunc(engines, func(a, b *Engine) int { return cmp.Or(spare(a)-spare(b), shares[a]-shares[b], active[b]-active[a]) })
	}
	for ; total > 0; total-- {
		shares[neediest()]++
	}
	for ; total < 0; total++ {
		shares[richest()]--
	}
	for {
		to, from := neediest(), richest()
		if unfair := shares[from] > shares[to]+1 || shares[to] == 0 && shares[from] > 0 && active[from] == 0; !unfair || active[to] == 0 || p.Cluster.Spec.Autoscale != nil && want(to) <= 0 {
			return shares
		}
		shares[from]--
		shares[to]++
	}
}
