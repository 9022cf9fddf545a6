package plan

import (
	"slices"

	"stoker/internal/compute"
)

// heardFrom reports whether every driver's agent is connected, so that what it last said still holds.
func (p *planner) heardFrom(engines []*Engine) bool {
	return !slices.ContainsFunc(engines, func(e *Engine) bool {
		sighting := p.sighted[e.find(compute.Driver).ID]
		return e.find(compute.Driver).Phase == compute.Ready && (!sighting.Connected || sighting.Report == nil)
	})
}

// checkInactivity terminates a cluster that has had no work for as long as its spec allows.
func (p *planner) checkInactivity(engines []*Engine) {
	c, busy := &p.Cluster, p.librariesUnderWay()
	for _, e := range engines {
		if busy = busy || e.Busy; e.ActiveAt.After(c.ActiveAt) {
			c.ActiveAt = e.ActiveAt
		}
	}
	if limit := c.Spec.IdleLimit(); limit > 0 && !busy && c.State.Serving() && p.heardFrom(engines) && p.passed(c.ActiveAt.Add(limit)) {
		p.terminate(compute.Because(compute.Inactivity, "Terminated after %s without work.", compute.Plural(int(c.Spec.AutoterminationMinutes), "minute")))
	}
}
