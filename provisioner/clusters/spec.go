package clusters

import (
	"context"
	"errors"
	"slices"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/internal/policy"
	"stoker/provisioner/identity"
	"stoker/provisioner/permissions"
	"stoker/store"
)

// setSpec is the one way in for a spec: from a create, a clone, an edit, a partial update or a resize.
// It applies the policy, and reports at once all that is wrong.
func (c *change) setSpec(draft compute.Draft) error {
	before, isNew, drivers := c.cluster.Spec, c.cluster.Version == 0, c.cluster.Drivers()
	p, err := c.policyFor(draft, isNew || draft.Spec.PolicyID != before.PolicyID)
	if err != nil {
		return err
	}
	rules := p.Rules()
	filled := rules.Fill(draft.Spec, bool(draft.Spec.ApplyPolicyDefaultValues))
	filled.Problems = append(slices.Clone(draft.Problems), filled.Problems...)
	problems, spec := c.Catalog.Validate(filled), c.Catalog.WithDefaults(filled.Spec)
	rebuilt := isNew || c.Catalog.NeedsRestart(before, spec)
	if rebuilt {
		drivers = 1
	}
	c.cluster.Spec, c.cluster.Footprint = spec, c.Catalog.Blueprint(spec).Footprint(drivers, spec.Workers())
	c.cluster.Version++

	for _, violation := range rules.Check(policy.SubjectOf(c.Catalog, c.cluster)) {
		problems.Add(violation.Field, "%s (policy: %s)", violation.Message, p.Name)
	}
	if spec.Mode() == compute.SingleUser && spec.SingleUserName != "" && spec.SingleUserName != before.SingleUserName {
		if _, err := dedicatee(c.tx, spec.SingleUserName); fault.Is(err, fault.NotFound) {
			problems.Add("single_user_name", "there is no user, group or service principal named %.200q", spec.SingleUserName)
		} else if err != nil {
			return err
		}
	}
	// Whoever changes what runs, or where its logs go, could get at the secrets; renaming or resizing cannot.
	if rebuilt || spec.ClusterLogConf.Destination() != before.ClusterLogConf.Destination() {
		_, unreadable, err := c.Vault.Collect(c.tx, c.Catalog.Blueprint(spec), &c.actor)
		if err != nil {
			return err
		}
		problems = append(problems, unreadable...)
	}
	if len(problems) == 0 && spec.PolicyID != before.PolicyID && c.cluster.State.Active() {
		return c.checkClustersPerUser()
	}
	return problems.Err()
}

func dedicatee(tx *store.Tx, name string) (access.Ref, error) {
	return identity.Find(tx, name, access.AnyKind...)
}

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
	active, err := c.tx.Clusters(store.ClusterQuery{CreatorID: c.cluster.CreatorID, Filter: compute.Filter{
		PolicyID: p.ID, States: slices.DeleteFunc(slices.Clone(compute.States), func(s compute.State) bool { return !s.Active() }), Limit: p.MaxClustersPerUser + 1,
	}})
	if slices.ContainsFunc(active, func(other compute.Cluster) bool { return other.ID == c.cluster.ID }) || len(active) < p.MaxClustersPerUser {
		return err // it is counted already, or there is room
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
			err := enforce(&change{Service: s, tx: tx, actor: actor, cluster: cluster})
			return impact, err
		})
	}
	err = s.modify(ctx, actor, access.Edit, "enforce", id, enforce)
	return impact, err
}
