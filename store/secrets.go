package store

import (
	"errors"

	"stoker/internal/access"
	"stoker/internal/compute"
)

var scopes = table[compute.Scope]{"scopes", func(s *compute.Scope) []column {
	return []column{
		{"id", &s.ID}, {"name", &s.Name}, {grantsOn(access.Scopes, "scopes.id"), document{&s.Grants}},
		{"(SELECT count(*) FROM secrets WHERE scope_id = scopes.id)", &s.Secrets},
	}
}}

// Scope returns a secret scope.
func (tx *Tx) Scope(id string) (compute.Scope, error) { return scopes.one(tx, "WHERE id = ?", id) }

// ScopeNamed returns the scope of that name, in any case.
func (tx *Tx) ScopeNamed(name string) (compute.Scope, error) {
	return scopes.one(tx, "WHERE name = ?", name)
}

// Scopes returns every scope, by name.
func (tx *Tx) Scopes() ([]compute.Scope, error) { return scopes.list(tx, "ORDER BY name") }

// SaveScope stores a scope with its grants.
func (tx *Tx) SaveScope(s compute.Scope) error {
	return errors.Join(scopes.save(tx, &s), tx.SaveGrants(access.Scopes, s.ID, s.Grants))
}

// DeleteScope removes a scope with its secrets and grants.
func (tx *Tx) DeleteScope(id string) error {
	return errors.Join(tx.exec(`DELETE FROM scopes WHERE id = ?`, id), tx.SaveGrants(access.Scopes, id, nil))
}

var secrets = table[compute.SealedSecret]{"secrets", func(s *compute.SealedSecret) []column {
	return []column{
		{"scope_id", &s.ScopeID}, {"(SELECT name FROM scopes WHERE id = scope_id)", &s.Scope},
		{"key", &s.Key}, {"sealed", &s.Sealed}, {"updated_at", millis{&s.UpdatedAt}},
	}
}}

// Secret returns a secret.
func (tx *Tx) Secret(scopeID, key string) (compute.SealedSecret, error) {
	return secrets.one(tx, "WHERE scope_id = ? AND key = ?", scopeID, key)
}

// AnySecret returns some secret, to try a key on.
func (tx *Tx) AnySecret() (compute.SealedSecret, error) { return secrets.one(tx, "LIMIT 1") }

// Secrets returns a scope's secrets, by key.
func (tx *Tx) Secrets(scopeID string) ([]compute.SealedSecret, error) {
	return secrets.list(tx, "WHERE scope_id = ? ORDER BY key", scopeID)
}

// SaveSecret stores a secret.
func (tx *Tx) SaveSecret(s compute.SealedSecret) error {
	return tx.exec(`INSERT OR REPLACE INTO secrets (scope_id, key, sealed, updated_at) VALUES (?, ?, ?, ?)`, s.ScopeID, s.Key, s.Sealed, tx.Now.UnixMilli())
}

// DeleteSecret removes a secret.
func (tx *Tx) DeleteSecret(scopeID, key string) error {
	return tx.exec(`DELETE FROM secrets WHERE scope_id = ? AND key = ?`, scopeID, key)
}
