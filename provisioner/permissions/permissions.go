// Package permissions holds the use cases of access lists, alike for every kind of object.
package permissions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"stoker/internal/access"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
	"stoker/provisioner/identity"
	"stoker/store"
)

// Service holds the use cases.
type Service struct{ Log *audit.Log }

// Authorize loads an object that the actor may do this to.
func Authorize[T access.Object](load func(string) (T, error), kind *access.Kind, name string, actor access.Actor, action access.Action) (T, error) {
	object, err := load(name)
	if errors.Is(err, store.ErrNotFound) {
		err = kind.Missing(name)
	} else if err == nil {
		err = actor.Check(action, object)
	}
	return object, err
}

func authorize(tx *store.Tx, actor access.Actor, action access.Action, kind *access.Kind, name string) (access.ACL, error) {
	object, err := Authorize(func(name string) (access.Object, error) {
		switch kind {
		case access.Clusters:
			return tx.Cluster(name)
		case access.Pools:
			return tx.Pool(name)
		case access.Jobs:
			return tx.JobNamed(name)
		case access.Warehouses:
			return tx.Warehouse(name)
		case access.Policies:
			return tx.Policy(name)
		default:
			return tx.ScopeNamed(name)
		}
	}, kind, name, actor, action)
	return object.ACL(), err
}

// Grant is one principal's direct level.
type Grant struct {
	access.Ref
	Level access.Level
}

// List is an object's direct grants.
type List struct {
	access.ACL
	Entries []Grant
}

func list(tx *store.Tx, acl access.ACL) (List, error) {
	holders, err := tx.Refs(slices.AppendSeq([]int64{}, maps.Keys(acl.Grants)))
	l := List{ACL: acl}
	for _, holder := range holders {
		l.Entries = append(l.Entries, Grant{holder, acl.Grants[holder.ID]})
	}
	return l, err
}

// Get returns an object's grants, to those who may change them.
func (s *Service) Get(ctx context.Context, actor access.Actor, kind *access.Kind, name string) (List, error) {
	return audit.Read(ctx, s.Log, audit.Act{Actor: actor, Action: "permissions.read", Target: kind.Type + " " + name}, func(tx *store.Tx) (List, error) {
		acl, err := authorize(tx, actor, kind.Share(), kind, name)
		if err != nil {
			return List{}, err
		}
		return list(tx, acl)
	})
}

// Entry asks that a principal have a level, or with none that it lose the one it has.
type Entry struct {
	Name  string
	Kinds []access.PrincipalKind // what the name may be
	Level access.Level
}

// Change sets the levels of some principals. With replace, all others lose theirs.
func (s *Service) Change(ctx context.Context, actor access.Actor, kind *access.Kind, name string, entries []Entry, replace bool) (after List, err error) {
	err = s.Log.Change(ctx, audit.Act{Actor: actor, Action: "permissions.change", Target: kind.Type + " " + name}, func(tx *store.Tx, act *audit.Act) error {
		acl, err := authorize(tx, actor, kind.Share(), kind, name)
		if err != nil {
			return err
		}
		if act.Detail, err = Apply(tx, actor, &acl, entries, replace); err == nil {
			after, err = list(tx, acl)
		}
		return err
	})
	return after, err
}

// Apply is Change for an access list that the actor has been found to manage. It returns what it did, in words.
func Apply(tx *store.Tx, actor access.Actor, acl *access.ACL, entries []Entry, replace bool) (string, error) {
	var changes []string
	kind, owners := acl.Kind, acl.Grants.Owners()
	if replace {
		acl.Grants, changes = access.Grants{}, []string{"replaced all"}
	}
	var problems fault.Problems
	for i, entry := range entries {
		field := fmt.Sprint("access_control_list.", i)
		principal, err := identity.Find(tx, entry.Name, entry.Kinds...)
		switch {
		case fault.Is(err, fault.NotFound):
			problems.Add(field, "%v", err)
		case err != nil:
			return "", err
		case entry.Level == "":
			delete(acl.Grants, principal.ID)
			changes = append(changes, principal.Label()+": none")
		case !slices.Contains(kind.Levels, entry.Level):
			problems.Add(field, "%.40q is not a level of a %s; choose one of %v", entry.Level, strings.ToLower(kind.Noun), kind.Levels)
		case entry.Level == access.IsOwner && principal.Kind == access.Group:
			problems.Add(field, "a group cannot be the owner")
		default:
			acl.Grants[principal.ID] = entry.Level
			changes = append(changes, principal.Label()+": "+entry.Level.Label())
		}
	}
	return strings.Join(changes, "; "), cmp.Or(problems.Err(), keepOneOwner(actor, acl.Grants, owners), tx.SaveGrants(kind, acl.Key, acl.Grants))
}

// keepOneOwner leaves an object with the owner that it had, unless an admin has named another.
func keepOneOwner(actor access.Actor, grants access.Grants, former []int64) error {
	named := slices.DeleteFunc(grants.Owners(), func(id int64) bool { return slices.Contains(former, id) })
	if len(named) > 1 {
		return fault.New(fault.Invalid, "There can be only one owner.")
	}
	for _, id := range former {
		if len(named) == 0 {
			grants[id] = access.IsOwner
		} else if grants[id] == access.IsOwner {
			grants[id] = access.CanManage
		}
	}
	if len(named) > 0 {
		return actor.RequireAdmin("name another owner")
	}
	return nil
}

// Standing is a person's effective level on an object, with every source of it, the highest first.
type Standing struct {
	access.ACL
	Person  access.Ref
	Sources []access.Source
}

// Explain says what somebody may do to an object, and why. With no name it is the actor, who needs
// only to see the object.
func (s *Service) Explain(ctx context.Context, actor access.Actor, kind *access.Kind, name, person string) (Standing, error) {
	act := audit.Act{Actor: actor, Action: "permissions.read", Target: kind.Type + " " + name}
	return audit.Read(ctx, s.Log, act, func(tx *store.Tx) (Standing, error) {
		if person == "" {
			acl, err := authorize(tx, actor, kind.View(), kind, name)
			return Standing{ACL: acl, Person: actor.Ref, Sources: actor.Sources(acl)}, err
		}
		acl, err := authorize(tx, actor, kind.Share(), kind, name)
		if err != nil {
			return Standing{}, err
		}
		found, err := identity.Find(tx, person, access.AnyKind...)
		if err != nil {
			return Standing{}, err
		}
		other, err := tx.Actor(found.ID)
		if errors.Is(err, store.ErrNotFound) { // deactivated, and so without any
			return Standing{ACL: acl, Person: found}, nil
		}
		return Standing{ACL: acl, Person: found, Sources: other.Sources(acl)}, err
	})
}
