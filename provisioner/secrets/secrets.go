// Package secrets holds the use cases of secret scopes, and decides who may be given a secret through a cluster.
package secrets

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
	"stoker/provisioner/permissions"
	"stoker/store"
)

// The limits are Databricks'.
const (
	maxScopes     = 1000
	maxKeys       = 1000
	maxValueBytes = 128 << 10
)

// Service holds the use cases.
type Service struct {
	Log   *audit.Log
	Vault *Vault
}

func authorize(tx *store.Tx, actor access.Actor, action access.Action, scope string) (compute.Scope, error) {
	return permissions.Authorize(tx.ScopeNamed, access.Scopes, scope, actor, action)
}

func checkName(field, name string) (problems fault.Problems) {
	if !compute.SecretName.MatchString(name) || strings.Trim(name, ".") == "" {
		problems.Add(field, "takes 1 to 128 letters, digits and the signs - _ . @")
	}
	return problems
}

// Scopes lists the scopes that the actor may read.
func (s *Service) Scopes(ctx context.Context, actor access.Actor) ([]compute.Scope, error) {
	all, err := store.Get(ctx, s.Log.Store, (*store.Tx).Scopes)
	return slices.DeleteFunc(all, func(scope compute.Scope) bool { return !actor.Can(access.ReadSecrets, scope) }), cmp.Or(err, actor.RequireUser())
}

// CreateScope makes a scope that the actor manages, or with forEveryone that all users do.
func (s *Service) CreateScope(ctx context.Context, actor access.Actor, name string, forEveryone bool) error {
	return s.Log.Change(ctx, audit.Act{Actor: actor, Action: "secret.create-scope", Target: name}, func(tx *store.Tx, _ *audit.Act) error {
		all, err := tx.Scopes()
		if err := cmp.Or(err, actor.RequireUser(), checkName("scope", name).Err()); err != nil {
			return err
		}
		if slices.ContainsFunc(all, func(scope compute.Scope) bool { return strings.EqualFold(scope.Name, name) }) {
			return fault.New(fault.Exists, "Scope %s already exists.", name)
		}
		if len(all) >= maxScopes {
			return fault.New(fault.OverLimit, "There are %d scopes, which is the limit.", maxScopes)
		}
		manager := actor.ID
		if forEveryone {
			manager = access.UsersID
		}
		return tx.SaveScope(compute.Scope{ID: compute.NewID(), Name: name, Grants: access.Grants{manager: access.Manage}})
	})
}

func (s *Service) modify(ctx context.Context, act audit.Act, action access.Action, scope string, apply func(*store.Tx, compute.Scope) error) error {
	return s.Log.Change(ctx, act, func(tx *store.Tx, _ *audit.Act) error {
		found, err := authorize(tx, act.Actor, action, scope)
		if err != nil {
			return err
		}
		return apply(tx, found)
	})
}

// DeleteScope removes a scope with its secrets.
func (s *Service) DeleteScope(ctx context.Context, actor access.Actor, scope string) error {
	act := audit.Act{Actor: actor, Action: "secret.delete-scope", Target: scope}
	return s.modify(ctx, act, access.DeleteScope, scope, func(tx *store.Tx, found compute.Scope) error { return tx.DeleteScope(found.ID) })
}

// Contents is a scope with its secrets, whose values are left out.
type Contents struct {
	compute.Scope
	Keys []compute.SealedSecret
}

// List returns a scope's keys.
func (s *Service) List(ctx context.Context, actor access.Actor, scope string) (Contents, error) {
	return audit.Read(ctx, s.Log, audit.Act{Actor: actor, Action: "secret.list", Target: scope}, func(tx *store.Tx) (contents Contents, err error) {
		if contents.Scope, err = authorize(tx, actor, access.ReadSecrets, scope); err != nil {
			return Contents{}, err
		}
		contents.Keys, err = tx.Secrets(contents.ID)
		for i := range contents.Keys {
			contents.Keys[i].Sealed = nil
		}
		return contents, err
	})
}

// Put adds or replaces a secret. A running cluster keeps the value that it started with.
func (s *Service) Put(ctx context.Context, actor access.Actor, scope, key string, value []byte) error {
	act := audit.Act{Actor: actor, Action: "secret.put", Target: scope + "/" + key}
	return s.modify(ctx, act, access.WriteSecrets, scope, func(tx *store.Tx, found compute.Scope) error {
		problems := checkName("key", key)
		if len(value) > maxValueBytes {
			problems.Add("value", "must be at most %d KiB", maxValueBytes>>10)
		}
		if _, err := tx.Secret(found.ID, key); errors.Is(err, store.ErrNotFound) && found.Secrets >= maxKeys {
			problems.Add("key", "the scope has %d secrets, which is the limit", maxKeys)
		}
		if err := problems.Err(); err != nil {
			return err
		}
		secret := compute.SealedSecret{ScopeID: found.ID, Key: key}
		s.Vault.seal(&secret, value)
		return tx.SaveSecret(secret)
	})
}

func find(tx *store.Tx, scope compute.Scope, key string) (compute.SealedSecret, error) {
	secret, err := tx.Secret(scope.ID, key)
	if errors.Is(err, store.ErrNotFound) {
		err = fault.New(fault.NotFound, "Secret %s/%.128s does not exist", scope.Name, key)
	}
	return secret, err
}

// Get returns a secret's value. It changes nothing, but is logged as if it did.
func (s *Service) Get(ctx context.Context, actor access.Actor, scope, key string) (value []byte, err error) {
	act := audit.Act{Actor: actor, Action: "secret.get", Target: scope + "/" + key}
	err = s.modify(ctx, act, access.ReadSecrets, scope, func(tx *store.Tx, found compute.Scope) error {
		secret, err := find(tx, found, key)
		if err == nil {
			value, err = s.Vault.open(secret)
		}
		return err
	})
	return value, err
}

// Delete removes a secret.
func (s *Service) Delete(ctx context.Context, actor access.Actor, scope, key string) error {
	act := audit.Act{Actor: actor, Action: "secret.delete", Target: scope + "/" + key}
	return s.modify(ctx, act, access.WriteSecrets, scope, func(tx *store.Tx, found compute.Scope) error {
		_, err := find(tx, found, key)
		return cmp.Or(err, tx.DeleteSecret(found.ID, key))
	})
}
