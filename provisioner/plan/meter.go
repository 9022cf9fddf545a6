package plan

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"stoker/internal/compute"
	"stoker/internal/usage"
)

// Metering is what a snapshot knows of cost.
type Metering struct {
	Prices  usage.Prices
	Catalog compute.Catalog // with today's prices
	// WatchedUntil is when the server before this one last saw its nodes.
	WatchedUntil time.Time
	Open         map[string]usage.Span // by node
}

// meter ends and begins spans, so that each running node has one, under the meter that is true of it now. They are
// saved with the plan's rows, so no crash counts a second twice or not at all.
func (p *planner) meter(tags compute.Settings, before []Engine) {
	feeDue := p.Cluster.Source != compute.FromPool
	for i := range p.Engines {
		e := &p.Engines[i]
		for j, n := range e.Nodes {
			sighting, sighted := p.sighted[n.ID]
			if !sighted { // it is new, or long gone
				continue
			}
			was := before[i].Nodes[j]
			open, isOpen := p.metering.Open[n.ID]
			// One that ran and ended between two looks gets its whole span at once, in the plan that dooms it.
			missed := !isOpen && sighting.Instance != nil && sighting.Instance.Exited && !sighting.Instance.Since.IsZero() &&
				n.Phase == compute.Doomed && was.Phase != compute.Doomed && was.JoinedAt.IsZero()
			if !sighting.Instance.Running() && !missed {
				if isOpen {
					p.endSpan(open, p.lastAlive(was))
				}
				continue
			}
			next := usage.Span{NodeID: n.ID, UserID: p.Cluster.CreatorID, Meter: p.meterOf(e, n, tags), StartedAt: p.now}
			if feeDue && n.Role == compute.Driver {
				next.Fee, feeDue = p.metering.Prices.ManagementFee, false
			}
			switch {
			case !isOpen: // it may have run for a while before this server saw it
				next.StartedAt = median(n.CreatedAt, sighting.Instance.Since, p.now)
			case open.UserID == next.UserID && reflect.DeepEqual(open.Meter, next.Meter):
				continue
			default:
				next.StartedAt = p.endSpan(open, p.now)
			}
			if missed {
				p.endSpan(next, p.lastAlive(was))
			} else {
				p.Spans = append(p.Spans, next)
			}
		}
	}
}

// endSpan returns its end, which a clock that was set back cannot put before its start.
func (p *planner) endSpan(span usage.Span, at time.Time) time.Time {
	span.EndedAt = slices.MaxFunc([]time.Time{span.StartedAt, at}, time.Time.Compare)
	p.Spans = append(p.Spans, span)
	return span.EndedAt
}

// lastAlive is the latest time at which an ended node is known to have run. That may be long ago, as when its host was off over a weekend.
func (p *planner) lastAlive(n compute.Node) time.Time {
	switch sighting := p.sighted[n.ID]; {
	case sighting.Instance != nil && !sighting.Instance.Until.IsZero():
		return median(p.metering.WatchedUntil, sighting.Instance.Until, p.now)
	case n.Phase == compute.Doomed: // it was destroyed then, however much later that can be saved
		return median(p.metering.WatchedUntil, cmp.Or(sighting.SeenRunning, n.PhaseAt), p.now)
	case !sighting.SeenRunning.IsZero():
		return p.now
	}
	return p.metering.WatchedUntil
}

// median holds a time from another clock between two of the server's own.
func median(earliest, at, latest time.Time) time.Time {
	return slices.SortedFunc(slices.Values([]time.Time{earliest, at, latest}), time.Time.Compare)[1]
}

func (p *planner) meterOf(e *Engine, n compute.Node, tags compute.Settings) usage.Meter {
	c := p.Cluster
	size, listed := p.metering.Catalog.NodeType(n.Type.ID)
	if !listed {
		size = n.Type
	}
	m := usage.Meter{NodeType: size.ID, Machine: size.PricePerHour, Tags: tags, DBUPrice: p.metering.Prices.DBU}
	if id := map[compute.Role]string{compute.Driver: e.Blueprint.DriverPool, compute.Worker: e.Blueprint.WorkerPool}[n.Role]; id != "" {
		pool := p.pools[id].Spec
		if before := p.metering.Open[n.ID]; pool.Name == "" { // deleted
			pool.Name, pool.Tags = cmp.Or(before.Pool.Name, "A deleted pool"), before.Tags
		}
		m.Pool, m.Tags = usage.Named{ID: id, Name: pool.Name}, pool.Tags.Under(m.Tags)
	}
	if c.Source == compute.FromPool {
		m.Workload, m.Idle = usage.PoolIdle, true
		return m
	}
	m.Cluster, m.Workload = usage.Named{ID: c.ID, Name: c.Title()}, usage.AllPurpose
	switch c.Source {
	case compute.FromJob:
		m.Workload, m.Job = usage.Jobs, usage.Named{ID: m.Tags[compute.JobIDTag], Name: m.Tags[compute.RunNameTag]}
		if m.Job.ID == "0" {
			m.Job.Name = "Submitted runs"
		}
	case compute.FromSQL:
		m.Workload = usage.SQL
	default:
	}
	if !n.Role.InEngine() {
		m.Workload = usage.Helper
		return m
	}
	m.Comet, m.DBUs = e.Blueprint.Comet, size.DBUPerHour*e.Blueprint.Rate()
	m.Idle = !e.ReadyAt.IsZero() && !p.active(e)
	return m
}
