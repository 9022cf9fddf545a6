// Package plan decides what should happen to a cluster next. It does no I/O: a snapshot goes in,
// and the rows to save and the nodes to launch or destroy come out.
package plan

import (
	"maps"
	"slices"
	"time"

	"stoker/internal/compute"
	"stoker/internal/usage"
	"stoker/provisioner/node"
)

// Limits are the planner's deadlines.
type Limits struct {
	Start        time.Duration // from a node's creation until it is ready
	Script       time.Duration // and on top of that, for each of its init scripts
	Install      time.Duration // to build a bundle of libraries
	Silence      time.Duration // without an agent's connection, before its node is lost
	Unresponsive time.Duration // without an answer from the driver, before the cluster ends
	Drain        time.Duration // for a worker to finish its tasks and hand over its data
	Preempt      time.Duration // the same, when another user waits for its place
	IdleEngine   time.Duration // without work, before one of a shared cluster's engines is retired
	Stop         time.Duration // for a node to end its processes and send its logs
}

// DefaultLimits err on the side of patience, since giving up ends somebody's work.
func DefaultLimits() Limits {
	return Limits{
		Start:        10 * time.Minute,
		Script:       10 * time.Minute,
		Install:      30 * time.Minute,
		Silence:      2 * time.Minute,
		Unresponsive: 10 * time.Minute,
		Drain:        time.Hour,
		Preempt:      2 * time.Minute,
		IdleEngine:   30 * time.Minute,
		Stop:         20 * time.Second,
	}
}

// Snapshot is all that is known about a cluster at one moment.
type Snapshot struct {
	Now        time.Time
	Since      time.Time // when this server started
	Limits     Limits
	Free       compute.Capacity    // the provider's, less what other clusters hold
	Quotas     compute.Quotas      // its creator's, with what other clusters use
	Pools      map[string]PoolRoom // the cluster's, by id
	Installers int                 // the installer nodes of all clusters
	Crowded    bool                // users' work wants the cores that this standby would start on
	Unsaved    bool                // the last plan could not be saved, and so neither could word of any work
	Cluster    compute.Cluster
	Engines    []Engine // those that have nodes, or may need some
	Sighted    map[string]Sighting
	Metering   Metering
	// Runtime says how the installation of a runtime stands.
	Runtime func(compute.Edition) compute.RuntimeStatus
	// Bundle returns what last came of a recipe, which is zero if nothing has.
	Bundle func(recipe string) compute.Bundle
}

// Engine is an engine with every node that it has or had.
type Engine struct {
	compute.Engine
	Nodes    []compute.Node
	Programs []compute.Program // those that have no outcome yet
	Standing Standing
}

// Standing is how far the user of a shared cluster's engine may go.
type Standing int

// The standings. An engine that has no one user is InCharge.
const (
	InCharge Standing = iota // they may terminate the cluster
	Guest                    // they may only run code
	Barred                   // they no longer may
)

// PoolRoom is how many more nodes a pool allows.
type PoolRoom struct {
	Spec       compute.PoolSpec // zero once it is deleted
	Now        int              // beside all that exist, some of which may be on their way out
	ForCluster int              // in all for this cluster, beside those of others
}

// Sighting is what the provider and the agent say of a node.
type Sighting struct {
	node.Contact
	Instance    *node.Instance // nil if the provider has no such node
	LaunchError error
	SeenRunning time.Time // when it last was, by this server
}

// Plan is the cluster as it should be saved, and what should be done once it is.
type Plan struct {
	Cluster compute.Cluster
	Engines []Engine // the snapshot's, in the same order; new engines and nodes come last
	Events  []compute.Event
	Spans   []usage.Span // that end or begin, in that order for each node

	Launch      []node.Request
	Destroy     []string
	Marks       node.Marks // of all its nodes
	Assignments map[string]node.Assignment
	Purge       bool      // the cluster is deleted, and nothing of it runs
	WakeAt      time.Time // the next deadline, or zero
}

type planner struct {
	Plan
	now, since time.Time
	limits     Limits
	pools      map[string]PoolRoom
	free       compute.Capacity
	quotas     compute.Quotas
	installers int
	crowded    bool
	unsaved    bool
	metering   Metering
	sighted    map[string]Sighting
	runtime    func(compute.Edition) compute.RuntimeStatus
	bundle     func(recipe string) compute.Bundle
}

// Next plans one step. Planning again from its result, with nothing new sighted, changes no row.
func Next(s Snapshot) Plan {
	p := &planner{
		now: s.Now, since: s.Since, limits: s.Limits, free: s.Free, quotas: s.Quotas, pools: maps.Clone(s.Pools), crowded: s.Crowded, unsaved: s.Unsaved,
		installers: s.Installers, sighted: s.Sighted, metering: s.Metering, runtime: s.Runtime, bundle: s.Bundle,
	}
	p.Cluster, p.Engines, p.Assignments = s.Cluster, slices.Clone(s.Engines), map[string]node.Assignment{}
	p.Cluster.Software.Libraries = slices.Clone(s.Cluster.Software.Libraries)

	for i := range p.Engines {
		e := &p.Engines[i]
		e.Nodes, e.Programs = slices.Clone(e.Nodes), slices.Clone(e.Programs)
		for n := range e.nodes() {
			p.followScripts(e, n)
			p.observe(n)
		}
	}
	if p.retireUnwanted(); p.Cluster.State.Active() {
		p.serve()
		p.retireUnwanted()
	}

	tags := p.Cluster.OwnTags()
	p.Marks = node.Marks{Tags: p.Cluster.Pool.Tags.Under(tags), Idle: p.Cluster.Source == compute.FromPool}
	for i := range p.Engines {
		p.followPrograms(&p.Engines[i])
		p.history(&p.Engines[i])
		p.act(&p.Engines[i])
	}
	p.meter(tags, s.Engines)
	p.conclude()
	return p.Plan
}

// conclude finishes a termination, and then a deletion, once no node is left.
func (p *planner) conclude() {
	running := slices.ContainsFunc(p.Engines, func(e Engine) bool { return e.EndedAt.IsZero() })
	if p.Cluster.State == compute.Terminating && !running {
		p.Cluster.State, p.Cluster.TerminatedAt, p.Cluster.Scaling = compute.Terminated, p.now, compute.Scaling{}
		if len(p.Engines) > 0 { // its added drivers have gone too
			p.Cluster.Footprint = p.Engines[len(p.Engines)-1].Blueprint.Footprint(1, p.Cluster.Spec.Workers())
		}
	}
	hasNodes := slices.ContainsFunc(p.Engines, func(e Engine) bool { return e.count(anyNode) > 0 })
	p.Purge = p.Cluster.Deleted && p.Cluster.State == compute.Terminated && !hasNodes
}

// act turns the phases of an engine's nodes into calls to the provider and orders to agents.
func (p *planner) act(e *Engine) {
	for n := range e.nodes() {
		if n.Phase == compute.Doomed {
			p.Destroy = append(p.Destroy, n.ID)
			continue
		}
		if n.Phase == compute.Requested {
			p.Launch = append(p.Launch, p.request(e, n))
		}
		p.Assignments[n.ID] = p.assignment(e, n)
	}
}

// passed reports whether a deadline has come, and asks to be woken for one that has not.
func (p *planner) passed(deadline time.Time) bool {
	if !deadline.After(p.now) {
		return true
	}
	if p.WakeAt.IsZero() || deadline.Before(p.WakeAt) {
		p.WakeAt = deadline
	}
	return false
}

func (p *planner) record(kind compute.EventType, details compute.Details) {
	p.Events = append(p.Events, p.Cluster.Event(kind, p.now, details))
}

func (p *planner) terminate(reason *compute.Termination) {
	p.Events = append(p.Events, p.Cluster.Terminate(*reason, "", p.now))
}
