package plan

import (
	"iter"
	"slices"
	"time"

	"stoker/internal/compute"
	"stoker/provisioner/node"
)

// nodes yields the engine's nodes that are not gone.
func (e *Engine) nodes() iter.Seq[*compute.Node] {
	return func(yield func(*compute.Node) bool) {
		for i := range e.Nodes {
			if e.Nodes[i].Phase != compute.Gone && !yield(&e.Nodes[i]) {
				return
			}
		}
	}
}

func (e *Engine) find(role compute.Role) *compute.Node {
	for n := range e.nodes() {
		if n.Role == role {
			return n
		}
	}
	return nil
}

// begun reports whether the engine has ever had a driver.
func (e *Engine) begun() bool {
	return slices.ContainsFunc(e.Nodes, func(n compute.Node) bool { return n.Role == compute.Driver })
}

func (e *Engine) count(matches func(*compute.Node) bool) (count int) {
	for n := range e.nodes() {
		if matches(n) {
			count++
		}
	}
	return count
}

func anyNode(*compute.Node) bool { return true }

func wantedWorker(n *compute.Node) bool { return n.Role == compute.Worker && n.Phase.Wanted() }

func workerIn(phase compute.Phase) func(*compute.Node) bool {
	return func(n *compute.Node) bool { return n.Role == compute.Worker && n.Phase == phase }
}

// take reserves a node of a pool, if it names one. A full pool has nodes that are stopping, so it is asked again soon.
func (p *planner) take(poolID string) bool {
	room, limited := p.pools[poolID]
	if limited && room.Now <= 0 {
		return p.passed(p.now.Add(time.Second))
	}
	if room.Now--; limited {
		p.pools[poolID] = room
	}
	return true
}

// add requests a node. It may move e.Nodes, so pointers into them do not outlast it.
func (p *planner) add(e *Engine, role compute.Role, size compute.NodeType) {
	n := compute.Node{
		ID: compute.NewID(), EngineID: e.ID, Role: role, Type: size, Secret: compute.NewSecret(),
		Phase: compute.Requested, PhaseAt: p.now, CreatedAt: p.now,
	}
	if role == compute.Worker {
		for _, earlier := range e.Nodes {
			n.Number = max(n.Number, earlier.Number)
		}
		n.Number++
	}
	e.Nodes = append(e.Nodes, n)
}

func (p *planner) move(n *compute.Node, phase compute.Phase) { n.Phase, n.PhaseAt = phase, p.now }

// report returns what the node's agent last said, which may be nothing yet.
func (p *planner) report(n *compute.Node) node.Report {
	if report := p.sighted[n.ID].Report; report != nil {
		return *report
	}
	return node.Report{}
}

func (p *planner) alive(n *compute.Node) bool {
	instance := p.sighted[n.ID].Instance
	return instance != nil && !instance.Exited
}

// observe brings a node's row up to date with what was sighted.
func (p *planner) observe(n *compute.Node) {
	sighting, report := p.sighted[n.ID], p.report(n)
	reached := func(at *time.Time, has bool) {
		if has && at.IsZero() {
			*at = p.now
		}
	}
	reached(&n.JoinedAt, sighting.Report != nil)
	reached(&n.ListeningAt, report.Listening)
	if n.Address == "" {
		n.Address = report.Address
	}

	unseen := min(report.IncidentCount-n.Incidents, len(report.Incidents))
	for _, incident := range report.Incidents[len(report.Incidents)-max(0, unseen):] {
		if !slices.Contains([]compute.EventType{compute.EventExpandedDisk, compute.EventDidNotExpandDisk, compute.EventFailedToExpandDisk}, incident.Type) {
			incident.Type = compute.EventSparkException
		}
		p.record(incident.Type, compute.Details{NodeID: n.ID, Message: "On " + n.Name() + ", " + incident.Message})
	}
	n.Incidents = max(n.Incidents, report.IncidentCount)

	if n.Phase == compute.Requested && sighting.Instance != nil {
		p.move(n, compute.Launched)
	}
	if n.Phase == compute.Launched && report.Ready && report.Failure == nil && p.alive(n) {
		p.move(n, compute.Ready)
		n.ReadyAt = p.now
	}
	p.advanceStop(n)
}

// stop begins a node's end, with time to send its last logs if it runs.
func (p *planner) stop(n *compute.Node) {
	if n.Phase.Wanted() || n.Phase == compute.Draining {
		p.move(n, compute.Stopping)
		p.advanceStop(n)
	}
}

func (p *planner) advanceStop(n *compute.Node) {
	if n.Phase == compute.Stopping && (!p.sighted[n.ID].Instance.Running() || p.report(n).Stopped || p.overdue(n.PhaseAt, p.limits.Stop)) {
		p.move(n, compute.Doomed)
	}
	if n.Phase == compute.Doomed && p.sighted[n.ID].Instance == nil {
		p.move(n, compute.Gone)
	}
}

// overdue reports whether a limit has run out. Time while the server was down is not held against a
// node, which may have been waiting for its word.
func (p *planner) overdue(from time.Time, limit time.Duration) bool {
	if p.since.After(from) {
		from = p.since
	}
	return p.passed(from.Add(limit))
}

// failure returns what is wrong with a node that should be running, or nil.
func (p *planner) failure(e *Engine, n *compute.Node) *compute.Termination {
	sighting := p.sighted[n.ID]
	switch {
	case sighting.LaunchError != nil:
		return compute.Because(compute.LaunchFailure, "The %s node could not be launched: %v", n.Name(), sighting.LaunchError)
	case p.report(n).Failure != nil:
		return p.report(n).Failure
	case n.Phase == compute.Requested:
		return nil
	case sighting.Instance == nil:
		return compute.Because(compute.NodeUnreachable, "The %s node no longer exists. Something other than Stoker removed it.", n.Name())
	case sighting.Instance.Cause != nil:
		code := sighting.Instance.Cause.Code
		if code == compute.DriverOutOfMemory && n.Role != compute.Driver {
			code = compute.NodeUnreachable
		}
		return compute.Because(code, "The %s node %s", n.Name(), sighting.Instance.Cause.Message).With(sighting.Instance.Output)
	case sighting.Instance.Exited && n.JoinedAt.IsZero():
		return compute.Because(compute.LaunchFailure, "The %s node ended as soon as it was launched.", n.Name()).With(sighting.Instance.Output)
	case sighting.Instance.Exited:
		return compute.Because(compute.NodeUnreachable,
			"The %s node ended unexpectedly: it was killed, or its host restarted.", n.Name()).With(sighting.Instance.Output)
	case !sighting.Connected && !n.JoinedAt.IsZero() && p.passed(p.now.Add(p.limits.Silence-sighting.Silence)):
		return compute.Because(compute.CommunicationLost,
			"The %s node has been silent for %s. Its host may be overloaded.", n.Name(), compute.Period(p.limits.Silence))
	case sighting.Instance.Waiting != "" && p.overdue(n.CreatedAt, p.startLimit(e)):
		return compute.Because(compute.StartTimeout, "The %s node did not start within %s: %s.", n.Name(), compute.Period(p.startLimit(e)), sighting.Instance.Waiting)
	case n.Phase == compute.Launched && p.overdue(n.CreatedAt, p.startLimit(e)):
		return compute.Because(compute.StartTimeout, "The %s node was not ready within %s: %s. Its logs show how far it got.",
			n.Name(), compute.Period(p.startLimit(e)), stuckAt(n))
	}
	return nil
}

// heldUp says what the provider is waiting for before it runs one of these engines' nodes, or returns "".
func (p *planner) heldUp(engines []*Engine) string {
	for _, e := range engines {
		for n := range e.nodes() {
			if instance := p.sighted[n.ID].Instance; instance != nil && instance.Waiting != "" && n.Phase.Wanted() {
				return "Waiting for the " + n.Name() + " node: " + instance.Waiting
			}
		}
	}
	return ""
}

func stuckAt(n *compute.Node) string {
	switch listening := !n.ListeningAt.IsZero(); {
	case n.JoinedAt.IsZero():
		return "its agent never connected"
	case n.Role == compute.Worker && listening:
		return "its executor never registered with the driver"
	case n.Role == compute.Worker:
		return "Spark's worker never joined the master"
	case listening:
		return "Spark started but did not answer a query"
	default:
		return "Spark did not finish starting"
	}
}
