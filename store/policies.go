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

// Policies returns every policy: the pinned first, then by name.
func (tx *Tx) Policies() ([]policy.Policy, error) {
	return policies.list(tx, "ORDER BY pinned DESC, name")
}

// SavePolicy stores a policy.
func (tx *Tx) SavePolicy(p policy.Policy) error { return policies.save(tx, &p) }

// DeletePolicy removes a policy with its grants.
func (tx *Tx) DeletePolicy(id string) error {
	return errors.Join(tx.exec(`DELETE FROM policies WHERE id = ?`, id), tx.SaveGrants(access.Policies, id, nil))
}
