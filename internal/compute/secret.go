package compute

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"stoker/internal/access"
)

// Scope is a set of secrets with one access list.
type Scope struct {
	ID      string // never reused, unlike the name
	Name    string
	Grants  access.Grants
	Secrets int
}

// ACL implements access.Object.
func (s Scope) ACL() access.ACL {
	return access.ACL{Kind: access.Scopes, Key: s.ID, Name: s.Name, Title: s.Name, Grants: s.Grants}
}

// SealedSecret is a secret with its value encrypted.
type SealedSecret struct {
	ScopeID   string    `json:"scope_id"`
	Scope     string    `json:"scope"`
	Key       string    `json:"key"`
	Sealed    []byte    `json:"sealed"`
	UpdatedAt time.Time `json:"-"`
}

// Reference returns how a spec names the secret.
func (s SealedSecret) Reference() string { return "{{secrets/" + s.Scope + "/" + s.Key + "}}" }

const secretName = `[A-Za-z0-9_.@-]{1,128}`

var (
	// SecretName matches the name of a scope or a key.
	SecretName = regexp.MustCompile(`^` + secretName + `$`)
	secretRef  = regexp.MustCompile(`\{\{secrets/(` + secretName + `)/(` + secretName + `)\}\}`)
)

// HoldsSecret reports whether a value names a secret.
func HoldsSecret(value string) bool { return secretRef.MatchString(value) }

// SecretUse is one place where a blueprint names a secret.
type SecretUse struct{ Field, Scope, Key string }

// SecretUses lists the secrets that the blueprint names.
func (b Blueprint) SecretUses() (uses []SecretUse) {
	collect := func(field string, settings Settings) {
		for _, name := range settings.Names() {
			for _, match := range secretRef.FindAllStringSubmatch(settings[name], -1) {
				uses = append(uses, SecretUse{Field: field + "." + name, Scope: match[1], Key: match[2]})
			}
		}
	}
	collect("spark_conf", b.SparkConf)
	collect("spark_env_vars", b.Env)
	return uses
}

// Named returns those of some secrets' values that the blueprint names.
func (b Blueprint) Named(valuesByReference Settings) Settings {
	named := maps.Clone(valuesByReference)
	maps.DeleteFunc(named, func(reference, _ string) bool {
		return !slices.ContainsFunc(b.SecretUses(), func(use SecretUse) bool {
			return strings.EqualFold(reference, SealedSecret{Scope: use.Scope, Key: use.Key}.Reference())
		})
	})
	return named
}

// Reveal returns the settings with each reference to a secret replaced by its value.
func (s Settings) Reveal(valuesByReference Settings) Settings {
	revealed := Settings{}
	for name, value := range s {
		revealed[name] = secretRef.ReplaceAllStringFunc(value, func(reference string) string { return valuesByReference[reference] })
	}
	return revealed
}
