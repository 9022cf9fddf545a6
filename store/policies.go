package store

import (
	"errors"

	"stoker/internal/access"
	"stoker/internal/policy"
)

var policies = table[policy.Policy]{"policies", func(p *policy.Policy) []column {
	return []column{
		{"id", &p.ID}, {"name", &p.Name}, {"description", &p.Description}, {"definition", &p.Definition},
		{"family_id", &p.FamilyID}, {"overrides", &p.Overrides}, {"max_clusters_per_user", &p.MaxClustersPerUser},
		{"libraries", document{&p.Libraries}}, {"version", &p.Version}, {"built_in", &p.BuiltIn}, {"pinned", &p.Pinned},
		{"creator_id", &p.CreatorID}, {creatorName, &p.Creator}, {"created_at", millis{&p.CreatedAt}},
		{grantsOn(access.Policies, "policies.id"), document{&p.Grants}},
	}
}}

// Policy returns a policy.
func (tx *Tx) Policy(id string) (policy.Policy, error) { return policies.one(tx, "WHERE id = ?", id) }

// PolicyNamed returns the policy of that name, in any case.
func (tx *Tx) PolicyNamed(name string) (policy.Policy, error) {
	return policies.one(tx, "WHERE name = ?", name)
}

// Policies returns those that some principals, or with nil admins, may use: the pinned first, then by name.
func (tx *Tx) Policies(visibleTo []int64) ([]policy.Policy, error) {
	return listPolicies(tx, policies, visibleTo)
}

// PolicyNames is Policies with only their ids and names.
func (tx *Tx) PolicyNames(visibleTo []int64) ([]policy.Policy, error) {
	return listPolicies(tx, table[policy.Policy]{policies.name, func(p *policy.Policy) []column { return []column{{"id", &p.ID}, {"name", &p.Name}} }}, visibleTo)
}

func listPolicies(tx *Tx, t table[policy.Policy], visibleTo []int64) ([]policy.Policy, error) {
	var c conditions
	c.visible(access.Policies, "id", visibleTo)
	return t.list(tx, c.where()+"ORDER BY pinned DESC, name", c.args...)
}

// SavePolicy stores a policy.
func (tx *Tx) SavePolicy(p policy.Policy) error {
	tx.touched[p.ID], tx.touched[access.Policies.Path] = true, true
	return policies.save(tx, &p)
}

// DeletePolicy removes a policy with its grants.
func (tx *Tx) DeletePolicy(id string) error {
	return errors.Join(tx.exec(`DELETE FROM policies WHERE id = ?`, id), tx.SaveGrants(access.Policies, id, nil))
}
