package clusters

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/provisioner/audit"
	"stoker/store"
)

// Creation asks for a new cluster.
type Creation struct {
	Draft            compute.Draft
	Source           compute.Source
	NoStart          bool
	IdempotencyToken string // a repeat with the same token gets the same cluster
}

const maxIdempotencyToken = 64

// Create saves a cluster and, unless told not to, starts it.
func (s *Service) Create(ctx context.Context, actor access.Actor, creation Creation) (id string, err error) {
	if len(creation.IdempotencyToken) > maxIdempotencyToken {
		creation.Draft.Problems.Add("idempotency_token", "must be at most %d characters", maxIdempotencyToken)
	}
	err = s.Log.Change(ctx, audit.Act{Actor: actor, Action: "cluster.create"}, func(tx *store.Tx, act *audit.Act) error {
		if err := actor.RequireUser(); err != nil {
			return err
		}
		earlier, err := tx.ClusterByToken(actor.ID, creation.IdempotencyToken)
		if id = earlier.ID; !errors.Is(err, store.ErrNotFound) {
			return err
		}
		c := s.newChange(tx, actor, creation.Source)
		id = c.cluster.ID
		if err := c.setSpec(creation.Draft); err != nil {
			return err
		}
		return cmp.Or(c.create(act, !creation.NoStart), tx.SaveClusterToken(id, creation.IdempotencyToken))
	})
	if err != nil {
		return "", err
	}
	s.Wake(id)
	return id, nil
}

// newChange begins a cluster that has no spec yet.
func (s *Service) newChange(tx *store.Tx, actor access.Actor, source compute.Source) *change {
	return &change{Service: s, tx: tx, actor: actor, cluster: compute.Cluster{
		ID: compute.NewClusterID(tx.Now), Source: source, CreatorID: actor.ID, Creator: actor.Name, CreatedAt: tx.Now,
		State: compute.Terminated, StateMessage: "Saved, and not started yet.", TerminatedAt: tx.Now,
	}}
}

func (c *change) create(act *audit.Act, start bool) error {
	details := compute.Details{Attributes: new(c.cluster.Spec), Message: "Saved without starting."}
	if start {
		details.Message = "Created " + compute.Shape(c.cluster.Spec.Workers()) + "."
		if err := c.launch(compute.Pending); err != nil {
			return err
		}
	}
	c.record(compute.EventCreating, c.noting(details))
	if c.cluster.Source == compute.FromSQL {
		return errors.Join(c.save(act), c.tx.SaveGrants(access.Warehouses, c.cluster.ID, access.Grants{c.actor.ID: access.IsOwner}))
	}
	return errors.Join(c.save(act), c.tx.SaveGrants(access.Clusters, c.cluster.ID, access.Grants{c.actor.ID: access.CanManage}))
}

// noting adds to an event where the spec is not taken at its word, for those who never open the cluster's page.
func (c *change) noting(details compute.Details) compute.Details {
	if caveat := c.Catalog.RuntimeOf(c.cluster.Spec).Caveat(); caveat != "" {
		details.Message += " " + caveat
	}
	var fields []string
	for _, note := range c.Catalog.NoEffect(c.cluster.Spec) {
		fields = append(fields, note.Field)
	}
	if len(fields) > 0 {
		details.Message += " These have no effect: " + strings.Join(fields, ", ") + "."
	}
	return details
}
