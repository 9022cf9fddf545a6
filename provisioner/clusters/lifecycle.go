package clusters

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/store"
)

// Start starts a cluster. For one that is running or starting, it succeeds and changes nothing.
func (s *Service) Start(ctx context.Context, actor access.Actor, id string) error {
	return s.start(ctx, actor, id, "")
}

func (s *Service) start(ctx context.Context, actor access.Actor, id, why string) error {
	return s.modify(ctx, actor, access.Start, "start", id, func(c *change) error {
		if c.cluster.State.Active() {
			return nil
		}
		c.record(compute.EventStarting, c.noting(compute.Details{Message: "Starting " + compute.Shape(c.cluster.Spec.Workers()) + why + "."}))
		return c.relaunch(compute.Pending)
	})
}

// Restart gives a running cluster a new engine. One that is starting has a new one already.
func (s *Service) Restart(ctx context.Context, actor access.Actor, id string) error {
	return s.modify(ctx, actor, access.Restart, "restart", id, func(c *change) error {
		if c.cluster.State.Starting() {
			return nil
		}
		if !c.cluster.State.Serving() {
			return c.wrongState("restarted", "Start it instead.")
		}
		c.record(compute.EventRestarting, compute.Details{Message: "Restarting " + compute.Shape(c.cluster.Spec.Workers()) + "."})
		return c.relaunch(compute.Restarting)
	})
}

// relaunch launches the stored spec, which the catalogue may have stopped offering since it was saved.
func (c *change) relaunch(state compute.State) error {
	if c.cluster.Source == compute.FromJob {
		return fault.New(fault.Invalid, "Cluster %s belongs to a job, so only the job starts it.", c.cluster.ID)
	}
	if err := c.Catalog.Validate(compute.Draft{Spec: c.cluster.Spec}).Err(); err != nil {
		return err
	}
	return c.launch(state)
}

// blueprint resolves the cluster's spec, at the rate of what the cluster is for.
func (c *change) blueprint() compute.Blueprint {
	blueprint := c.Catalog.Blueprint(c.cluster.Spec)
	blueprint.SQL = c.cluster.Source == compute.FromSQL
	return blueprint
}

// launch points the cluster at a new engine. The reconciler retires the old one, and builds this.
func (c *change) launch(state compute.State) error {
	engine := compute.NewEngine(c.cluster.ID, c.blueprint(), c.tx.Now)
	software, err := c.nextSoftware(c.tx, c.cluster)
	if err := cmp.Or(err, c.equip(&engine)); err != nil {
		return err
	}
	c.cluster.Software = software
	if !c.cluster.State.Active() { // otherwise it is counted already
		if err := c.checkClustersPerUser(); err != nil {
			return err
		}
	}
	if engine, err = c.claimStandby(engine, c.cluster.Spec.Workers()); err != nil {
		return err
	}
	c.engines = append(c.engines, engine)
	cluster := &c.cluster
	cluster.State, cluster.StateMessage, cluster.Termination = state, "Acquiring nodes", nil
	cluster.EngineID, cluster.ReadyWorkers, cluster.Footprint = engine.ID, 0, engine.Blueprint.Footprint(1, cluster.Spec.Workers())
	cluster.StartedAt, cluster.TerminatedAt, cluster.Scaling = c.tx.Now, time.Time{}, compute.Scaling{}
	return c.admit()
}

// equip gives an engine its secrets and its scripts, if the spec's author may still read them. Whoever starts it need not.
func (c *change) equip(engine *compute.Engine) error {
	author, err := c.tx.Actor(c.cluster.AuthorID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	sealed, problems, err := c.Vault.Collect(c.tx, engine.Blueprint, author)
	scripts, scriptProblems, scriptsErr := initScripts(c.tx, engine.Blueprint, author)
	engine.Sealed, engine.Scripts = sealed, scripts
	if problems, err = append(problems, scriptProblems...), errors.Join(err, scriptsErr); err == nil && len(problems) > 0 && author.ID != c.actor.ID {
		return fault.New(fault.Forbidden, "Cluster %s starts with the right to secrets and files of whoever last saved it, and for them: %s. "+
			"Somebody who can read it must save the cluster again while it is terminated.", c.cluster.ID, strings.TrimSuffix(problems[0].String(), "."))
	}
	return cmp.Or(err, problems.Err())
}

// Terminate stops a cluster, and keeps its spec and history.
func (s *Service) Terminate(ctx context.Context, actor access.Actor, id string) error {
	return s.modify(ctx, actor, access.Terminate, "terminate", id, func(c *change) error {
		c.terminate()
		return nil
	})
}

func (c *change) terminate() {
	if c.cluster.State.Active() {
		reason := compute.Because(compute.UserRequest, "Terminated by %s.", c.actor.Name)
		c.events = append(c.events, c.cluster.Terminate(*reason, c.actor.Name, c.tx.Now))
	}
}

// Delete terminates a cluster and removes it for good, with its events, logs and metrics.
func (s *Service) Delete(ctx context.Context, actor access.Actor, id string) error {
	return s.modify(ctx, actor, access.Delete, "delete", id, func(c *change) error {
		if c.cluster.Source == compute.FromSQL {
			return c.refuseOwned("deleted by itself")
		}
		if c.cluster.Pinned {
			// Terraform looks for the last four words.
			return fault.New(fault.Invalid, "Cluster %s is pinned. To delete it, unpin the cluster first.", id)
		}
		c.terminate()
		c.cluster.Deleted = true
		return nil
	})
}

// Pin makes a cluster sort first, stay listed and refuse deletion.
func (s *Service) Pin(ctx context.Context, actor access.Actor, id string) error {
	return s.modify(ctx, actor, access.Pin, "pin", id, func(c *change) error {
		if c.cluster.Pinned {
			return nil
		}
		c.cluster.Pinned = true
		c.record(compute.EventPinned, compute.Details{Message: "Pinned."})
		count, err := c.tx.CountClusters(store.ClusterQuery{Filter: compute.Filter{Pinned: new(true)}})
		if err == nil && count >= s.Settings.MaxPinned {
			return fault.New(fault.OverLimit, "The limit is %s. Unpin one first.", compute.Plural(s.Settings.MaxPinned, "pinned cluster"))
		}
		return err
	})
}

// Unpin undoes Pin.
func (s *Service) Unpin(ctx context.Context, actor access.Actor, id string) error {
	return s.modify(ctx, actor, access.Pin, "unpin", id, func(c *change) error {
		if c.cluster.Pinned {
			c.cluster.Pinned = false
			c.record(compute.EventUnpinned, compute.Details{Message: "Unpinned."})
		}
		return nil
	})
}
