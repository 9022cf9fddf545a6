package clusters

import (
	"errors"
	"slices"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/internal/policy"
	"stoker/provisioner/identity"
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
	if err := c.usePools(&filled, before); err != nil {
		return err
	}
	problems, spec := c.Catalog.Validate(filled), c.Catalog.WithDefaults(filled.Spec)
	rebuilt := isNew || c.Catalog.NeedsRestart(before, spec)
	if rebuilt {
		drivers, c.cluster.Scaling = 1, compute.Scaling{}
	} else if c.cluster.State.Serving() && (spec.Autoscale != nil || before.Autoscale != nil) {
		c.cluster.Scaling = compute.Scaling{Workers: c.cluster.Workers()} // a new range starts from the present size
	}
	if spec.IdleLimit() != before.IdleLimit() {
		c.cluster.ActiveAt = c.tx.Now
	}
	c.cluster.Spec, c.cluster.Submitted = spec, draft.Spec
	c.cluster.Footprint = c.blueprint().Footprint(drivers, c.cluster.Workers())
	c.cluster.Version++

	for _, violation := range rules.Check(policy.SubjectOf(c.Catalog, c.cluster)) {
		problems.Add(violation.Field, "%s (policy: %s)", violation.Message, p.Name)
	}
	// The names in a spec are bound anew only while no engine runs under the old binding.
	rebinds := rebuilt || c.cluster.State == compute.Terminated
	if rebinds {
		if err := c.bindSingleUser(before, &problems); err != nil {
			return err
		}
	}
	// Whoever changes what runs, or where its logs go, could get at the secrets and the scripts; renaming or resizing cannot.
	_, unreadable, err := c.Vault.Collect(c.tx, c.Catalog.Blueprint(spec), c.actor)
	_, unreadableScripts, scriptsErr := initScripts(c.tx, c.Catalog.Blueprint(spec), c.actor)
	if unreadable = append(unreadable, unreadableScripts...); err != nil || scriptsErr != nil {
		return errors.Join(err, scriptsErr)
	}
	if rebuilt || spec.ClusterLogConf.Destination() != before.ClusterLogConf.Destination() {
		for _, problem := range unreadable {
			problems.Add(problem.Field, "%s", problem.Message)
		}
	}
	if rebinds && len(unreadable) == 0 {
		c.cluster.AuthorID = c.actor.ID
	}
	if len(problems) == 0 && spec.PolicyID != before.PolicyID && c.cluster.State.Active() {
		return c.checkClustersPerUser()
	}
	return problems.Err()
}

// bindSingleUser finds whom the spec names. One who has been renamed since keeps the cluster.
func (c *change) bindSingleUser(before compute.Spec, problems *fault.Problems) error {
	name := c.cluster.Spec.DedicatedTo("")
	if name == "" {
		c.cluster.OnlyForID = c.cluster.CreatorID
		return nil
	}
	named, err := identity.Find(c.tx, name, access.AnyKind...)
	switch {
	case err == nil:
		c.cluster.OnlyForID = named.ID
	case !fault.Is(err, fault.NotFound):
		return err
	case name != before.DedicatedTo(""):
		problems.Add("single_user_name", "there is no user, group or service principal named %.200q", name)
	}
	return nil
}
