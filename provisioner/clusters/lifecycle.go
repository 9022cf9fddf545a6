package clusters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// admit refuses a cluster that does not fit beside the others.
func (c *change) admit() error {
	if err := c.admitToPools(); err != nil {
		return err
	}
	asked := c.cluster.Footprint
	quotas, err := c.tx.Quotas(c.cluster.CreatorID, c.cluster.ID)
	if err != nil {
		return err
	} else if refusal := quotas.Refusal(asked); refusal != "" {
		return fault.New(fault.OverLimit, "This cluster %s. Choose fewer or smaller nodes, terminate another cluster, or ask an admin.", refusal)
	}
	room, err := c.room(c.tx, c.cluster.ID)
	if shortage := room.GPUShortage(asked); err == nil && shortage != "" {
		return fault.New(fault.OverLimit, "%s", shortage)
	}
	if err == nil && asked.MemoryMB > room.FreeMB {
		return fault.New(fault.OverLimit,
			"This cluster asks for %s of memory on %s, but only %s of %s is free. Choose fewer or smaller nodes, or terminate another cluster.",
			compute.GiB(asked.MemoryMB), compute.Plural(asked.Nodes, "node"), compute.GiB(room.FreeMB), compute.GiB(room.TotalMB))
	}
	return err
}

// Room is the provider's memory and GPUs.
type Room struct{ FreeMB, TotalMB, FreeGPUs, TotalGPUs int }

// GPUShortage says why a cluster's GPUs cannot be had, or returns "".
func (r Room) GPUShortage(asked compute.Footprint) string {
	switch {
	case asked.GPUs <= r.FreeGPUs:
		return ""
	case r.TotalGPUs == 0:
		return "This cluster asks for " + compute.Plural(asked.GPUs, "GPU") + ", but this host has no GPU. Choose a node type and a runtime without."
	}
	return fmt.Sprintf("This cluster asks for %s, but only %d of %d are free. Choose fewer nodes, or terminate another cluster.",
		compute.Plural(asked.GPUs, "GPU"), r.FreeGPUs, r.TotalGPUs)
}

func (s *Service) room(tx *store.Tx, forClusterID string) (Room, error) {
	reserved, err := tx.Reserved(forClusterID)
	all := s.Capacity
	return Room{FreeMB: max(0, all.MemoryMB-reserved.MemoryMB), TotalMB: all.MemoryMB, FreeGPUs: max(0, all.GPUs-reserved.GPUs), TotalGPUs: all.GPUs}, err
}

// Room returns the memory that is free for a cluster, counting what it holds itself, or with no id for a new one.
func (s *Service) Room(ctx context.Context, actor access.Actor, id string) (Room, error) {
	if err := actor.RequireUser(); err != nil {
		return Room{}, err
	}
	return store.Get(ctx, s.Log.Store, func(tx *store.Tx) (Room, error) { return s.room(tx, id) })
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
