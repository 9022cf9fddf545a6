package secrets

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/store"
)

// Collect returns the secrets that a blueprint names, still sealed, or what is wrong with each reference.
// The author must be able to read each: whoever shapes a cluster can get at what it holds.
func (v *Vault) Collect(tx *store.Tx, blueprint compute.Blueprint, author access.Actor) (sealed []compute.SealedSecret, problems fault.Problems, err error) {
	for _, use := range blueprint.SecretUses() {
		scope, err := tx.ScopeNamed(use.Scope)
		if errors.Is(err, store.ErrNotFound) || err == nil && !author.Can(access.ReadSecrets, scope) {
			problems.Add(use.Field, "the secret scope %s does not exist, or you may not read it", use.Scope)
			continue
		} else if err != nil {
			return nil, nil, err
		}
		secret, err := find(tx, scope, use.Key)
		if fault.Is(err, fault.NotFound) {
			problems.Add(use.Field, "the scope %s has no secret %s", use.Scope, use.Key)
			continue
		} else if err != nil {
			return nil, nil, err
		}
		if value, err := v.open(secret); err != nil {
			return nil, nil, err
		} else if !utf8.Valid(value) || bytes.ContainsRune(value, 0) {
			problems.Add(use.Field, "the secret %s/%s is not text", use.Scope, use.Key)
		}
		secret.Scope = use.Scope // as the reference spells it
		sealed = append(sealed, secret)
	}
	return sealed, problems, nil
}

// CheckHeld refuses somebody who may not read every secret that an engine holds. A scope that has been
// deleted since is left to admins, even if a new one has its name.
func CheckHeld(tx *store.Tx, actor access.Actor, engine compute.Engine) error {
	for _, secret := range engine.Sealed {
		scope, err := tx.Scope(secret.ScopeID)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if !actor.Can(access.ReadSecrets, scope) {
			return fault.New(fault.Forbidden, "Cluster %s holds a secret from the scope %s, which you may not read.", engine.ClusterID, secret.Scope)
		}
	}
	return nil
}
