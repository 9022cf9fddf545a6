package identity

import (
	"context"
	"slices"
	"time"
	"unicode/utf8"

	"stoker/internal/access"
	"stoker/internal/fault"
	"stoker/store"
)

const (
	maxTokens        = 600 // for each user
	maxCommentLength = 200
)

// CreateToken makes an API token for the actor. Its secret cannot be read again.
func (s *Service) CreateToken(ctx context.Context, actor access.Actor, comment string, lifetime time.Duration) (secret string, token access.Credential, err error) {
	if err := actor.RequireUser(); err != nil {
		return "", token, err
	}
	var problems fault.Problems
	if utf8.RuneCountInString(comment) > maxCommentLength {
		problems.Add("comment", "must be at most %d characters", maxCommentLength)
	}
	if lifetime < 0 {
		problems.Add("lifetime_seconds", "cannot be negative")
	}
	if err := problems.Err(); err != nil {
		return "", token, err
	}
	err = s.store.Write(ctx, func(tx *store.Tx) error {
		existing, err := tx.Credentials(access.APIToken, actor.ID)
		if err != nil {
			return err
		}
		if len(existing) >= maxTokens {
			return fault.New(fault.OverLimit, "You have %d API tokens, which is the limit. Revoke some first.", maxTokens)
		}
		secret, token, err = issue(tx, access.APIToken, actor.ID, comment, lifetime)
		return err
	})
	return secret, token, err
}

// Tokens lists the actor's API tokens.
func (s *Service) Tokens(ctx context.Context, actor access.Actor) ([]access.Credential, error) {
	if err := actor.RequireUser(); err != nil {
		return nil, err
	}
	return store.Get(ctx, s.store, func(tx *store.Tx) ([]access.Credential, error) {
		return tx.Credentials(access.APIToken, actor.ID)
	})
}

// RevokeToken ends one of the actor's API tokens.
func (s *Service) RevokeToken(ctx context.Context, actor access.Actor, id string) error {
	return s.store.Write(ctx, func(tx *store.Tx) error {
		tokens, err := tx.Credentials(access.APIToken, actor.ID)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(tokens, func(token access.Credential) bool { return token.ID == id }) {
			return fault.New(fault.NotFound, "Token %.100s does not exist", id)
		}
		return tx.DeleteCredential(id)
	})
}
