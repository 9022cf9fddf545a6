package identity

import (
	"cmp"
	"context"
	"errors"
	"time"
	"unicode/utf8"

	"stoker/internal/access"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
	"stoker/store"
)

const (
	maxTokens        = 600 // for each user
	maxCommentLength = 200
)

// TokenRequest asks for an API token.
type TokenRequest struct {
	Comment  string
	Lifetime time.Duration // zero for ever
	// ServicePrincipal, unless empty, is the application id of the one that an admin makes it for.
	ServicePrincipal string
}

// CreateToken makes an API token. Its secret cannot be read again.
func (s *Service) CreateToken(ctx context.Context, actor access.Actor, request TokenRequest) (secret string, token access.Credential, err error) {
	err = s.log.Change(ctx, audit.Act{Actor: actor, Action: "token.create"}, func(tx *store.Tx, act *audit.Act) error {
		owner, err := tokenOwner(tx, actor, request.ServicePrincipal)
		if err != nil {
			return err
		}
		var problems fault.Problems
		if utf8.RuneCountInString(request.Comment) > maxCommentLength {
			problems.Add("comment", "must be at most %d characters", maxCommentLength)
		}
		if request.Lifetime < 0 {
			problems.Add("lifetime_seconds", "cannot be negative")
		}
		existing, err := tx.Credentials(access.APIToken, owner.ID)
		if err := cmp.Or(err, problems.Err()); err != nil {
			return err
		}
		if len(existing) >= maxTokens {
			return fault.New(fault.OverLimit, "%s has %d API tokens, which is the limit. Revoke some first.", owner.Label(), maxTokens)
		}
		secret, token, err = issue(tx, access.APIToken, owner, request.Comment, request.Lifetime)
		act.Target, act.Detail = token.ID, "For "+owner.Label()+". "+request.Comment
		return err
	})
	return secret, token, err
}

func tokenOwner(tx *store.Tx, actor access.Actor, servicePrincipal string) (access.Ref, error) {
	if servicePrincipal == "" {
		return actor.Ref, actor.RequireUser()
	}
	if err := actor.RequireAdmin("make a token for a service principal"); err != nil {
		return access.Ref{}, err
	}
	return Find(tx, servicePrincipal, access.ServicePrincipal)
}

// Tokens lists a user's API tokens, or with 0 everyone's. Only an admin sees those of others.
func (s *Service) Tokens(ctx context.Context, actor access.Actor, userID int64) ([]access.Credential, error) {
	return audit.Read(ctx, s.log, audit.Act{Actor: actor, Action: "token.list"}, func(tx *store.Tx) ([]access.Credential, error) {
		if err := actor.RequireAdmin("list other people's tokens"); err != nil && (userID != actor.ID || userID == 0) {
			return nil, err
		}
		return tx.Credentials(access.APIToken, userID)
	})
}

// RevokeToken ends one of the actor's API tokens, or for an admin anyone's.
func (s *Service) RevokeToken(ctx context.Context, actor access.Actor, id string) error {
	return s.log.Change(ctx, audit.Act{Actor: actor, Action: "token.revoke", Target: id}, func(tx *store.Tx, _ *audit.Act) error {
		token, err := tx.CredentialWithID(access.APIToken, id)
		if errors.Is(err, store.ErrNotFound) || err == nil && token.UserID != actor.ID && !actor.Admin() {
			return fault.New(fault.NotFound, "Token %.100s does not exist", id)
		} else if err != nil {
			return err
		}
		return tx.DeleteCredential(id)
	})
}
