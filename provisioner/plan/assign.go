package plan

import (
	"stoker/internal/compute"
	"stoker/provisioner/node"
)

// request returns what the provider is told of a node.
func (p *planner) request(e *Engine, n *compute.Node) node.Request {
	request := node.Request{ID: n.ID, Secret: n.Secret, Type: n.Type, Mounts: e.Runtime.Mounts, Volume: e.ID, Storage: n.Role.InEngine(), Marks: p.Marks}
	if !n.Role.InEngine() {
		request.Volume = n.ID
	}
	if spot, onDemand := p.Cluster.Spec.Spot(); n.Role == compute.Worker && e.count(func(other *compute.Node) bool {
		return other.Role.InEngine() && other.Phase.Wanted() && other.Number < n.Number
	}) >= onDemand {
		request.Spot = spot
	}
	return request
}

// assignment returns all that a node's agent is told. An installer learns only its recipe, so
// that what it builds is fit for any other.
func (p *planner) assignment(e *Engine, n *compute.Node) node.Assignment {
	a := node.Assignment{Order: node.Run, Role: n.Role, Name: n.Name(), Type: n.Type, ClusterID: e.ClusterID, Runtime: *e.Runtime}
	switch n.Phase {
	case compute.Draining:
		a.Order = node.Drain
	case compute.Stopping:
		a.Order = node.Stop
	default:
	}
	if n.Role == compute.Installer {
		a.Recipe = p.recipeOf(e, n)
		a.Blueprint.Env = a.Recipe.Env
		return a
	}
	if a.EngineID, a.Secrets = e.ID, e.Secrets; n.Role == compute.History {
		return a
	}

	c := p.Cluster
	a.Blueprint, a.Autoscales, a.ElasticDisk, a.Yield = e.Blueprint, c.Spec.Autoscale != nil, c.ElasticDisk(), p.yields(e)
	if a.Standby = c.Source == compute.FromPool; a.Standby {
		a.WarmUp = e.count(workerIn(compute.Ready)) == c.Workers()
	}
	if driver := e.find(compute.Driver); driver != nil {
		if a.DriverAddress = driver.Address; n.Role == compute.Worker {
			a.Master = p.report(driver).Master
		}
	}
	if e.Serves(c) { // the cluster's libraries are otherwise those of a later start
		a.Python, a.Jars = c.Software.Python.Digest, c.Software.JVM.Digest
	}
	if n.Role == compute.Driver {
		a.Programs = e.runningPrograms()
	}
	if len(e.Scripts) > 0 {
		a.Scripts, a.ScriptLimit, a.ScriptVariables = e.Scripts, p.limits.Script, p.scriptVariables(n)
	}
	return a
}
