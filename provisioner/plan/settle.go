package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"stoker/internal/compute"
)

// settle sets the cluster's state from its nodes.
func (p *planner) settle(engines []*Engine) {
	c, target := &p.Cluster, p.Cluster.Workers()
	var wanted, draining, readyDrivers, unresponsive int
	var waiting []string
	c.ReadyWorkers, c.Footprint = 0, engines[0].Blueprint.Footprint(len(engines), target)
	for _, e := range engines {
		c.ReadyWorkers += e.count(workerIn(compute.Ready))
		wanted, draining = wanted+e.count(wantedWorker), draining+e.count(workerIn(compute.Draining))
		if e.find(compute.Driver).Phase == compute.Ready {
			if readyDrivers++; e.ReadyAt.IsZero() && c.State.Serving() {
				e.ReadyAt = p.now
			}
		}
		if !e.UnresponsiveAt.IsZero() {
			unresponsive++
		}
		if e.Waiting {
			waiting = append(waiting, e.User)
		}
	}
	size := compute.Details{CurrentWorkers: new(c.ReadyWorkers), TargetWorkers: &target}
	progress := fmt.Sprintf("%d of %s ready", c.ReadyWorkers, compute.Plural(target, "worker"))

	switch first := engines[0]; {
	case unresponsive > 0 && unresponsive == readyDrivers:
		if c.State.Serving() {
			c.State = compute.Unknown
		}
	case c.State.Starting() && len(first.Scripts) > 0 && first.find(compute.Driver).ScriptedAt.IsZero():
		c.StateMessage = "Running init scripts"
	case c.State.Starting() && readyDrivers == 0:
		c.StateMessage = "Starting Spark"
	case c.State.Starting() && c.ReadyWorkers < target:
		c.StateMessage = "Starting executors: " + progress
	case c.State.Starting() && c.Source == compute.FromPool && !p.report(first.find(compute.Driver)).Warm:
		c.StateMessage = "Warming up"
	case c.State.Starting() && first.Claimed && len(first.Blueprint.SessionSettings()) > 0 && !p.report(first.find(compute.Driver)).Adopted:
		c.StateMessage = "Applying the settings"
	case c.State.Starting() && p.librariesUnderWay():
		c.StateMessage = "Installing libraries"
	case c.State.Starting():
		c.State, c.StateMessage, first.ReadyAt, first.ActiveAt = compute.Running, p.librariesMissing(), p.now, p.now
		size.Message = fmt.Sprintf("Ready in %.1f s, %s.", p.now.Sub(first.CreatedAt).Seconds(), compute.Shape(target))
		if first.Claimed {
			size.Message += " It claimed a standby."
		} else if first.Miss != "" {
			size.Message += " It got no standby: " + first.Miss + "."
		}
		size.Message = strings.TrimSpace(size.Message + " " + c.StateMessage)
		p.recallScripts(first)
		p.record(compute.EventRunning, size)
	case wanted > c.ReadyWorkers || c.ReadyWorkers == 0 && target > 0 && draining == 0:
		c.State, c.StateMessage = compute.Resizing, "Adding workers: "+progress
	case draining > 0:
		c.State, c.StateMessage = compute.Resizing, "Waiting for "+compute.Plural(draining, "worker")+" to finish tasks and hand over data"
	case len(waiting) > 0 && readyDrivers > 0:
		c.State, c.StateMessage = compute.Running, "Every worker is busy with other users' work. Waiting for one: "+strings.Join(waiting, ", ")
	case readyDrivers < len(engines):
		c.State, c.StateMessage = compute.Resizing, "Starting a driver for another user"
	case c.ReadyWorkers < target && !slices.ContainsFunc(engines, func(e *Engine) bool { return len(e.WorkerFaults) >= maxFaults }):
		c.State, c.StateMessage = compute.Resizing, "Waiting for room for more workers: "+progress
	case c.ReadyWorkers < target:
		c.State, c.StateMessage = compute.Running, progress+". New workers keep failing; Stoker will try again."
	case c.State == compute.Resizing:
		c.State, c.StateMessage = compute.Running, p.librariesMissing()
		size.Message = "Running " + compute.Shape(target) + "."
		p.record(compute.EventUpsizeCompleted, size)
	default:
		c.State, c.StateMessage = compute.Running, p.librariesMissing()
	}
	c.StateMessage = cmp.Or(p.heldUp(engines), c.StateMessage)
	if unresponsive > 0 {
		c.StateMessage = "The driver is not responding"
	}
}
