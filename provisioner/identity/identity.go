// Package identity knows who is calling: users, and their sessions, API tokens and sign-in links.
package identity

import (
	"context"
	"crypto/sha256"
	"errors"
	"strings"
	"time"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/store"
)

const (
	firstAdmin      = "admin"
	linkLifetime    = time.Hour
	SessionLifetime = 14 * 24 * time.Hour
)

// Service holds the use cases.
type Service struct{ store *store.Store }

// New returns the service, and gives a new installation its first admin.
func New(ctx context.Context, db *store.Store) (*Service, error) {
	return &Service{store: db}, db.Write(ctx, func(tx *store.Tx) error {
		_, err := tx.FirstAdmin()
		if errors.Is(err, store.ErrNotFound) {
			_, err = tx.AddUser(firstAdmin, true)
		}
		return err
	})
}

// Secrets are long and random, so a fast hash is enough.
func hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// issue saves a new credential, and returns its secret. A lifetime of zero is for ever.
func issue(tx *store.Tx, kind access.CredentialKind, userID int64, comment string, lifetime time.Duration) (string, access.Credential, error) {
	secret := strings.ToLower(compute.NewSecret())
	if kind == access.APIToken {
		secret = "stk_" + secret // for secret scanners, and people, to recognise
	}
	credential := access.Credential{ID: compute.NewID(), Hash: hash(secret), Kind: kind, UserID: userID, Comment: comment, CreatedAt: tx.Now}
	if lifetime > 0 {
		credential.ExpiresAt = tx.Now.Add(lifetime)
	}
	return secret, credential, tx.SaveCredential(credential)
}

var refusals = map[access.CredentialKind]string{
	access.Session:    "Your session has ended. Sign in again.",
	access.APIToken:   "The API token is missing, wrong or expired. Make one in the console, or with: stoker token create",
	access.SignInLink: "This sign-in link has been used or has expired.",
}

func find(tx *store.Tx, kind access.CredentialKind, secret string) (access.Credential, error) {
	credential, err := tx.Credential(kind, hash(secret))
	if errors.Is(err, store.ErrNotFound) {
		err = fault.New(fault.Unauthenticated, "%s", refusals[kind])
	}
	return credential, err
}

// Authenticate returns the user whom a secret stands for.
func (s *Service) Authenticate(ctx context.Context, kind access.CredentialKind, secret string) (access.Actor, error) {
	return store.Get(ctx, s.store, func(tx *store.Tx) (access.Actor, error) {
		credential, err := find(tx, kind, secret)
		if err != nil {
			return access.Actor{}, err
		}
		return tx.User(credential.UserID)
	})
}

// SignIn spends a sign-in link, and returns a new session's secret.
func (s *Service) SignIn(ctx context.Context, link string) (session string, err error) {
	err = s.store.Write(ctx, func(tx *store.Tx) error {
		credential, err := find(tx, access.SignInLink, link)
		if err != nil {
			return err
		}
		session, _, err = issue(tx, access.Session, credential.UserID, "", SessionLifetime)
		return errors.Join(err, tx.DeleteCredential(credential.ID))
	})
	return session, err
}

// SignOut ends a session.
func (s *Service) SignOut(ctx context.Context, session string) error {
	return s.store.Write(ctx, func(tx *store.Tx) error {
		credential, err := find(tx, access.Session, session)
		if err != nil {
			return err
		}
		return tx.DeleteCredential(credential.ID)
	})
}
