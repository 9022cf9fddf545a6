package clusters

import (
	"context"
	"errors"
	"slices"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/internal/policy"
	"stoker/provisioner/permissions"
	"stoker/store"
)

// policyFor returns the policy that a spec names, which is zero for none. Choosing one, or none, takes
// a right; keeping the cluster's own does not.
func (c *change) policyFor(draft compute.Draft, chosen bool) (policy.Policy, error) {
	id := draft.Spec.PolicyID
	switch {
	case draft.Problems.Has("policy_id") || draft.Problems.Has("json"):
		return policy.Policy{}, draft.Problems.Err()
	case id == "" && chosen && !c.actor.Has(access.CreateClusters):
		return policy.Policy{}, fault.New(fault.Forbidden,
			"You may not make clusters without a policy. Choose a policy that you can use, or ask an admin for the entitlement %s.", access.CreateClusters)
	case id == "":
		return policy.Policy{}, nil
	case chosen:
		p, err := permissions.Authorize(c.tx.Policy, access.Policies, id, c.actor, access.UsePolicy)
		if fault.Is(err, fault.NotFound) {
			err = fault.New(fault.Forbidden, "policy_id: policy %.100s does not exist, or you may not use it", id)
		}
		return p, err
	}
	p, err := c.tx.Policy(id)
	if errors.Is(err, store.ErrNotFound) {
		err = fault.Problems{{Field: "policy_id", Message: "this cluster's policy has been deleted; choose another"}}.Err()
	}
	return p, err
}

// currentPolicy returns a cluster's policy, which is zero if it has none or that has been deleted.
func currentPolicy(tx *store.Tx, cluster compute.Cluster) (policy.Policy, error) {
	if cluster.Spec.PolicyID == "" {
		return policy.Policy{}, nil
	}
	p, err := tx.Policy(cluster.Spec.PolicyID)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return p, err
}

// checkClustersPerUser refuses to make the cluster one too many of its creator's active ones under its policy.
func (c *change) checkClustersPerUser() error {
	p, err := currentPolicy(c.tx, c.cluster)
	if err != nil || p.MaxClustersPerUser == 0 {
		return err
	}
	active, err := c.tx.CountClusters(store.ClusterQuery{CreatorID: c.cluster.CreatorID, Filter: compute.Filter{
		PolicyID: p.ID, States: slices.DeleteFunc(slices.Clone(compute.States), func(s compute.State) bool { return !s.Active() }),
	}})
	if active < p.MaxClustersPerUser {
		return err
	}
	return fault.New(fault.OverLimit, "The policy %s allows each user %s, and %s has that many. Terminate one first.",
		p.Name, compute.Plural(p.MaxClustersPerUser, "active cluster"), c.cluster.Creator)
}

// Enforcement says how far Enforce may go.
type Enforcement struct {
	Preview     bool // only say what would change
	KeepRunning bool // refuse a change that would restart the cluster
}

// Enforce changes a cluster so that it complies with its policy.
func (s *Service) Enforce(ctx context.Context, actor access.Actor, id string, how Enforcement) (impact Impact, err error) {
	enforce := func(c *change) error {
		p, err := currentPolicy(c.tx, c.cluster)
		if err != nil {
			return err
		}
		repaired := p.Rules().Repair(policy.SubjectOf(s.Catalog, c.cluster))
		impact, err = c.edit(Revision{Revise: func(compute.Spec) compute.Draft { return compute.Draft{Spec: repaired} }, KeepRunning: how.KeepRunning})
		return err
	}
	if how.Preview {
		return read(ctx, s, actor, access.Edit, id, func(tx *store.Tx, cluster compute.Cluster) (Impact, error) {
			err := enforce(&change{Service: s, tx: tx, actor: actor, cluster: cluster, preview: true})
			return impact, err
		})
	}
	err = s.modify(ctx, actor, access.Edit, "enforce", id, enforce)
	return impact, err
}
