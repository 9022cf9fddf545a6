package secrets

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"stoker/internal/compute"
	"stoker/provisioner/durable"
	"stoker/store"
)

// Vault encrypts secrets with AES-256-GCM, under a key that is kept apart from the database.
type Vault struct{ aead cipher.AEAD }

// OpenVault reads the key, and makes one for an installation that has no secrets yet. A key that does
// not open the stored secrets is refused now, not when a cluster needs one.
func OpenVault(ctx context.Context, keyFile string, db *store.Store) (*Vault, error) {
	stored, err := store.Get(ctx, db, (*store.Tx).AnySecret)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	text, err := os.ReadFile(keyFile)
	if errors.Is(err, fs.ErrNotExist) && stored.Sealed == nil {
		text, err = createKey(keyFile)
	}
	if err != nil {
		return nil, fmt.Errorf("read the key that secrets are encrypted with: %w", err)
	}
	key, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(key) != keyBytes {
		return nil, fmt.Errorf("%s must hold a key of %d hexadecimal digits", keyFile, 2*keyBytes)
	}
	block, _ := aes.NewCipher(key) // neither fails on a key of this size
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	vault := &Vault{aead}
	if stored.Sealed != nil {
		if _, err := vault.open(stored); err != nil {
			return nil, fmt.Errorf("%s is not the key that this data directory's secrets are encrypted with", keyFile)
		}
	}
	return vault, nil
}

const keyBytes = 32

func createKey(path string) ([]byte, error) {
	key := make([]byte, keyBytes)
	_, _ = rand.Read(key) // it never fails
	text := []byte(hex.EncodeToString(key) + "\n")
	return text, durable.WriteBytes(path, text)
}

// A value is bound to its place, so that a row copied to another scope does not open.
func place(s compute.SealedSecret) []byte { return []byte(s.ScopeID + "/" + s.Key) }

func (v *Vault) seal(s *compute.SealedSecret, value []byte) {
	s.Sealed = v.aead.Seal(nil, nil, value, place(*s)) //nolint:gosec // this AEAD draws its own nonce
}

func (v *Vault) open(s compute.SealedSecret) ([]byte, error) {
	return v.aead.Open(nil, nil, s.Sealed, place(s))
}

// Reveal returns the values of an engine's secrets by their references, for its agents.
func (v *Vault) Reveal(sealed []compute.SealedSecret) (compute.Settings, error) {
	var values compute.Settings
	for _, secret := range sealed {
		value, err := v.open(secret)
		if err != nil {
			return nil, fmt.Errorf("decrypt %s: %w", secret.Reference(), err)
		}
		if values == nil {
			values = compute.Settings{}
		}
		values[secret.Reference()] = string(value)
	}
	return values, nil
}
