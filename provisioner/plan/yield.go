package plan

import (
	"slices"
	"time"
)

const (
	// WorkLingers is how long after its last recorded call a cluster counts as working. Calls are recorded
	// every five seconds, and a long query shows as busy within ten.
	WorkLingers = 10 * time.Second
	// firstQuery is how long a cluster that has restarted on a standby has the cores to itself.
	firstQuery = 2 * time.Second
)

// yields reports whether an engine should leave the cores to others: a standby while users work, and a
// run that is ending while its successor answers its first query.
func (p *planner) yields(e *Engine) bool {
	if e.Serves(p.Cluster) {
		return p.crowded && p.Cluster.State.Starting() && !p.passed(p.now.Add(time.Second))
	}
	return slices.ContainsFunc(p.serving(), func(next *Engine) bool {
		return next.Claimed && next.StartID != e.StartID && !p.passed(next.CreatedAt.Add(firstQuery))
	})
}
