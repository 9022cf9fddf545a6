// Package quotas holds the use cases of quotas. Admission, autoscaling and pools obey them.
package quotas

import (
	"context"
	"slices"
	"strings"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
	"stoker/provisioner/identity"
	"stoker/store"
)

// Service holds the use cases.
type Service struct {
	Log *audit.Log
	// WakeAll has clusters that could not grow try again.
	WakeAll func(context.Context) error
}

// List returns every quota to an admin, and to others those that bind them.
func (s *Service) List(ctx context.Context, actor access.Actor) (compute.Quotas, error) {
	if actor.Admin() {
		return store.Get(ctx, s.Log.Store, func(tx *store.Tx) (compute.Quotas, error) { return tx.Quotas(0, "") })
	}
	return s.Own(ctx, actor)
}

// Own returns the quotas that bind the actor.
func (s *Service) Own(ctx context.Context, actor access.Actor) (compute.Quotas, error) {
	if err := actor.RequireUser(); err != nil {
		return nil, err
	}
	return store.Get(ctx, s.Log.Store, func(tx *store.Tx) (compute.Quotas, error) { return tx.Quotas(actor.ID, "") })
}

// Draft is a quota to set. With no kind it is the installation's, and with no limits it is removed.
type Draft struct {
	Kind     access.PrincipalKind
	Name     string
	Limits   compute.Amounts
	Problems fault.Problems
}

// Set replaces a holder's quota. Clusters that are over it keep running.
func (s *Service) Set(ctx context.Context, actor access.Actor, d Draft) error {
	err := s.Log.Change(ctx, audit.Act{Actor: actor, Action: "quota.set", Target: d.Name}, func(tx *store.Tx, act *audit.Act) (err error) {
		if err := actor.RequireAdmin("set a quota"); err != nil {
			return err
		}
		var quota compute.Quota
		if d.Kind != "" {
			if quota.Holder, err = identity.Find(tx, d.Name, d.Kind); err != nil {
				return err
			}
		}
		var told []string
		for resource, limit := range d.Limits {
			if told = append(told, resource.Amount(limit)); !slices.Contains(compute.Resources, resource) {
				d.Problems.Add(string(resource), "is nothing that a quota limits; those are nodes, cores, memory_mb and gpus")
			} else if limit < 0 || limit > compute.Unlimited {
				d.Problems.Add(string(resource), "must be from 0 to %d; leave it out for no limit", compute.Unlimited)
			}
		}
		if err := d.Problems.Err(); err != nil {
			return err
		}
		slices.Sort(told)
		if act.Detail = "Set " + quota.Title() + " to " + strings.Join(told, ", ") + "."; len(told) == 0 {
			act.Detail = "Removed " + quota.Title() + "."
		}
		return tx.SaveQuota(quota.Holder.ID, d.Limits)
	})
	if err != nil {
		return err
	}
	return s.WakeAll(ctx)
}
