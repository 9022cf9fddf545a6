package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"stoker/internal/access"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
	"stoker/store"
)

// Find returns the principal of that name. Of the kinds given, an earlier one wins.
func Find(tx *store.Tx, name string, kinds ...access.PrincipalKind) (access.Ref, error) {
	found, err := tx.Named(name, kinds...)
	if errors.Is(err, store.ErrNotFound) {
		err = fault.New(fault.NotFound, "There is no %.20s named %.200q.", kinds[0], name)
	}
	return found, err
}

func load(tx *store.Tx, kind access.PrincipalKind, id int64) (access.Principal, error) {
	p, err := tx.Principal(id)
	if errors.Is(err, store.ErrNotFound) || err == nil && kind != "" && p.Kind != kind {
		err = fault.New(fault.NotFound, "There is no %s with id %d.", cmp.Or(kind, "principal"), id)
	}
	return p, err
}

// Directory names everyone, so that any user can choose whom to share with.
func (s *Service) Directory(ctx context.Context, actor access.Actor) ([]access.Ref, error) {
	if err := actor.RequireUser(); err != nil {
		return nil, err
	}
	return store.Get(ctx, s.log.Store, func(tx *store.Tx) ([]access.Ref, error) { return tx.Refs(nil) })
}

// PrincipalPage is one page of principals.
type PrincipalPage struct {
	Principals []access.Principal
	Total      int
}

// Principals lists principals. Those who are no admins get only their names.
func (s *Service) Principals(ctx context.Context, actor access.Actor, filter access.PrincipalFilter) (PrincipalPage, error) {
	if err := actor.RequireUser(); err != nil {
		return PrincipalPage{}, err
	}
	return store.Get(ctx, s.log.Store, func(tx *store.Tx) (page PrincipalPage, err error) {
		page.Principals, page.Total, err = tx.Principals(filter)
		for i, p := range page.Principals {
			if !actor.Admin() {
				page.Principals[i] = access.Principal{Ref: p.Ref, Active: p.Active}
			}
		}
		return page, err
	})
}

// Principal returns a principal to an admin, or to itself. An empty kind is any.
func (s *Service) Principal(ctx context.Context, actor access.Actor, kind access.PrincipalKind, id int64) (access.Principal, error) {
	act := audit.Act{Actor: actor, Action: "people.read", Target: strconv.FormatInt(id, 10)}
	return audit.Read(ctx, s.log, act, func(tx *store.Tx) (access.Principal, error) {
		if err := actor.RequireAdmin("look at other people's accounts"); err != nil && (id != actor.ID || id == 0) {
			return access.Principal{}, err
		}
		return load(tx, kind, id)
	})
}

// CreatePrincipal adds a user, a group or a service principal. It starts active, and with no entitlement
// unless describe gives it some.
func (s *Service) CreatePrincipal(ctx context.Context, actor access.Actor, kind access.PrincipalKind, describe func(*access.Principal) error) (access.Principal, error) {
	return s.change(ctx, audit.Act{Actor: actor, Action: "people.create", Target: string(kind)}, func(*store.Tx) (access.Principal, error) {
		if s.settings.OneUser && kind != access.Group {
			return access.Principal{}, errOneUser
		}
		return access.Principal{Ref: access.Ref{Kind: kind}, Active: true}, nil
	}, describe)
}

// UpdatePrincipal changes a principal's names, state, entitlements, groups or members.
func (s *Service) UpdatePrincipal(ctx context.Context, actor access.Actor, kind access.PrincipalKind, id int64, update func(*access.Principal) error) (access.Principal, error) {
	return s.change(ctx, actOn(actor, "people.update", kind, id), func(tx *store.Tx) (access.Principal, error) { return load(tx, kind, id) }, update)
}

// DeletePrincipal removes a principal with its grants, memberships and credentials. Its clusters stay.
func (s *Service) DeletePrincipal(ctx context.Context, actor access.Actor, kind access.PrincipalKind, id int64) error {
	_, err := s.change(ctx, actOn(actor, "people.delete", kind, id), func(tx *store.Tx) (access.Principal, error) { return load(tx, kind, id) }, func(p *access.Principal) error {
		if p.BuiltIn() {
			return fault.New(fault.Invalid, "The group %s is built in, and cannot be deleted.", p.Name)
		}
		p.Deleted, p.Groups, p.Members = true, nil, nil
		return nil
	})
	return err
}

func actOn(actor access.Actor, action string, kind access.PrincipalKind, id int64) audit.Act {
	return audit.Act{Actor: actor, Action: action, Target: strings.TrimSpace(fmt.Sprintf("%s %d", kind, id))}
}

func (s *Service) change(ctx context.Context, act audit.Act,
	start func(*store.Tx) (access.Principal, error), update func(*access.Principal) error,
) (saved access.Principal, err error) {
	err = s.log.Change(ctx, act, func(tx *store.Tx, act *audit.Act) error {
		if err := act.Actor.RequireAdmin("manage users, groups and service principals"); err != nil {
			return err
		}
		before, err := start(tx)
		if err != nil {
			return err
		}
		p := before
		p.Groups, p.Members, p.Entitlements = slices.Clone(p.Groups), slices.Clone(p.Members), slices.Clone(p.Entitlements)
		if err := update(&p); err != nil {
			return err
		}
		if act.Target = string(p.Kind) + " " + cmp.Or(p.Label(), before.Label()); !p.Deleted {
			if err := settle(before, &p); err != nil {
				return err
			}
			if err := cmp.Or(checkUnique(tx, p), checkLinks(tx, p)); err != nil {
				return err
			}
		}
		if err := tx.SavePrincipal(&p); err != nil {
			return err
		}
		if _, err := tx.FirstAdmin(); errors.Is(err, store.ErrNotFound) {
			return fault.New(fault.Invalid, "That would leave no active admin. Make another user an admin first.")
		} else if err != nil || p.Deleted {
			return err
		}
		if saved, err = tx.Principal(p.ID); err == nil && !p.Active {
			err = tx.DeleteCredentials(access.Session, p.ID)
		}
		act.Detail = describeChange(before, saved)
		return err
	})
	return saved, err
}

func describeChange(before, after access.Principal) string {
	var parts []string
	if before.Name != "" && before.Name != after.Name {
		parts = append(parts, "renamed from "+before.Name)
	}
	if before.Active != after.Active {
		parts = append(parts, fmt.Sprint("active: ", after.Active))
	}
	if !slices.Equal(before.Entitlements, after.Entitlements) {
		parts = append(parts, fmt.Sprint("entitlements: ", after.Entitlements))
	}
	list := func(verb string, links, except []access.Link) {
		for _, link := range links {
			if !hasLink(except, link.ID) {
				parts = append(parts, verb+" "+link.Label())
			}
		}
	}
	list("joined", after.Groups, before.Groups)
	list("left", before.Groups, after.Groups)
	list("added", after.Members, before.Members)
	list("removed", before.Members, after.Members)
	return strings.Join(parts, "; ")
}
