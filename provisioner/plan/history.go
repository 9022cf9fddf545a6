package plan

import (
	"time"

	"stoker/internal/compute"
)

// historyNode is the size of a node that serves one ended run's Spark UI.
var historyNode = compute.NodeType{ID: "history", Cores: 1, MemoryMB: 1536}

// history keeps a history server for an ended engine while somebody wants one.
func (p *planner) history(e *Engine) {
	if !e.HistoryUntil.IsZero() && (p.Cluster.Deleted || p.passed(e.HistoryUntil)) {
		e.HistoryUntil = time.Time{}
	}
	server := e.find(compute.History)
	if server != nil && server.Phase.Wanted() {
		if failure := p.failure(e, server); failure != nil {
			e.HistoryUntil, e.HistoryFailure = time.Time{}, failure
		}
		if e.HistoryUntil.IsZero() {
			p.move(server, compute.Doomed) // it has nothing to finish
			p.advanceStop(server)
		}
	}
	if server != nil || e.HistoryUntil.IsZero() || e.EndedAt.IsZero() {
		return
	}
	// The run's own installation may have been upgraded away since.
	switch runtime := p.runtime(compute.Edition{Runtime: e.Blueprint.Runtime}); {
	case runtime.Err != nil:
		e.HistoryUntil = time.Time{}
		e.HistoryFailure = compute.Because(compute.RuntimeUnavailable, "The runtime could not be installed.").With(runtime.Err.Error())
	case runtime.Installation != nil:
		e.Runtime = runtime.Installation
		p.add(e, compute.History, historyNode)
	}
}
