package identity

import (
	"context"
	"errors"

	"stoker/internal/access"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
	"stoker/store"
)

// Operator holds what whoever can read the data directory may do. No handler reaches it.
type Operator struct{ log *audit.Log }

// Operator returns the use cases of the server's command line.
func (s *Service) Operator() Operator { return Operator{s.log} }

// User returns the named user or service principal, or with no name the first admin.
func (o Operator) User(ctx context.Context, name string) (access.Actor, error) {
	return store.Get(ctx, o.log.Store, func(tx *store.Tx) (access.Actor, error) {
		var user access.Ref
		var err error
		if name == "" {
			user.ID, err = tx.FirstAdmin()
		} else {
			user, err = Find(tx, name, access.User, access.ServicePrincipal)
		}
		if err != nil {
			return access.Actor{}, err
		}
		actor, err := tx.Actor(user.ID)
		if errors.Is(err, store.ErrNotFound) {
			err = fault.New(fault.Forbidden, "%s has been deactivated.", name)
		}
		return actor, err
	})
}

const publicURLSetting = "public_url"

// SetPublicURL records where the server is reached, for the links that are made without it.
func (o Operator) SetPublicURL(ctx context.Context, url string) error {
	return o.log.Store.Write(ctx, func(tx *store.Tx) error { return tx.SaveSetting(publicURLSetting, url) })
}

// SignInLink returns a link that signs the user in once.
func (o Operator) SignInLink(ctx context.Context, user access.Actor) (link string, err error) {
	act := audit.Act{Actor: user, Action: "session.make-link", Detail: "On the server's command line."}
	err = o.log.Change(ctx, act, func(tx *store.Tx, _ *audit.Act) error {
		base, err := tx.Setting(publicURLSetting)
		if err != nil {
			return err
		}
		if base == "" {
			return fault.New(fault.NotFound, "No server has used this data directory. Name the server's with --data-dir.")
		}
		secret, _, err := issue(tx, access.SignInLink, user.Ref, "", linkLifetime)
		link = base + "/login?code=" + secret
		return err
	})
	return link, err
}

// SignedIn reports whether the user has a session.
func (o Operator) SignedIn(ctx context.Context, user access.Actor) (bool, error) {
	return store.Get(ctx, o.log.Store, func(tx *store.Tx) (bool, error) {
		sessions, err := tx.Credentials(access.Session, user.ID)
		return len(sessions) > 0, err
	})
}
