package clusters

import (
	"cmp"
	"errors"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/internal/policy"
	"stoker/provisioner/plan"
	"stoker/provisioner/secrets"
	"stoker/store"
)

// claimEngine gives the actor a shared cluster's unused engine, or if it has none, a new one.
func (c *change) claimEngine() error {
	found, err := findSeat(c.tx, c.actor, c.cluster)
	if err != nil || found.ID != "" || !c.cluster.State.Serving() {
		return err // another of the actor's calls was first, or the cluster is restarting
	}
	drivers := 1
	for _, run := range found.runs {
		switch {
		case !run.Serves(c.cluster):
		case run.UserID == 0:
			c.claim(run.Engine)
			return nil
		case !run.Busy && c.tx.Now.Sub(run.ActiveAt) >= c.IdleEngine: // it was kept only for being the last
			c.events = append(c.events, run.Retire(c.cluster, "is idle", c.tx.Now))
			c.engines = append(c.engines, run.Engine)
		default:
			drivers++
		}
	}
	engine := found.runs[0].Sibling(c.tx.Now)
	c.claim(engine)
	c.cluster.Footprint = engine.Blueprint.Footprint(drivers, c.cluster.Workers())
	c.cluster.State, c.cluster.StateMessage = compute.Resizing, "Starting a driver for another user"
	c.record(compute.EventResizing, compute.Details{Message: "Adding a driver for " + c.actor.Name + ", who gets a share of the workers."})
	return cmp.Or(c.checkAddedDriver(), c.admit())
}

func (c *change) claim(engine compute.Engine) {
	engine.UserID, engine.ActiveAt = c.actor.ID, c.tx.Now
	c.engines = append(c.engines, engine)
}

func (c *change) checkAddedDriver() error {
	p, err := currentPolicy(c.tx, c.cluster)
	if broken := p.Rules().Check(policy.SubjectOf(c.Catalog, c.cluster)).Under(policy.DBUsPerHour); len(broken) > 0 {
		return fault.New(fault.OverLimit, "Cluster %s cannot add a driver for you under its policy, %s: %s.", c.cluster.ID, p.Name, broken[0])
	}
	return err
}

// Standing returns what the user who has claimed an engine may do to its cluster now.
func Standing(tx *store.Tx, cluster compute.Cluster, engine compute.Engine) (plan.Standing, error) {
	user, err := tx.Actor(engine.UserID)
	if errors.Is(err, store.ErrNotFound) {
		return plan.Barred, nil
	}
	_, refusal := Tasks{Tx: tx, User: user, OnWarehouse: cluster.Source == compute.FromSQL}.usable(cluster.ID)
	err = cmp.Or(err, secrets.CheckHeld(tx, user, engine), refusal)
	switch {
	case fault.Is(err, fault.Forbidden) || fault.Is(err, fault.NotFound) || err == nil && !cluster.Admits(user):
		return plan.Barred, nil
	case err != nil:
		return plan.InCharge, err
	case !user.Can(access.Terminate, cluster):
		return plan.Guest, nil
	}
	return plan.InCharge, nil
}
