package identity

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"stoker/internal/access"
	"stoker/internal/fault"
	"stoker/store"
)

const maxNameLength = 200

// settle validates a changed principal, and restores what no change may alter.
func settle(before access.Principal, p *access.Principal) error {
	var problems fault.Problems
	field := map[access.PrincipalKind]string{access.User: "userName", access.Group: "displayName", access.ServicePrincipal: "applicationId"}[p.Kind]
	p.Name, p.DisplayName = strings.TrimSpace(p.Name), strings.TrimSpace(p.DisplayName)
	if p.Kind == access.ServicePrincipal {
		p.Name = cmp.Or(before.Name, strings.ToLower(p.Name), uuid.NewString())
		if uuid.Validate(p.Name) != nil {
			problems.Add(field, "must be a UUID")
		}
	}
	checkName(&problems, field, p.Name, p.Kind)
	if !isOneLine(p.DisplayName) {
		problems.Add("displayName", "must be one line of at most %d characters", maxNameLength)
	}
	if before.BuiltIn() && p.Name != before.Name {
		problems.Add(field, "a built-in group keeps its name")
	}
	slices.Sort(p.Entitlements)
	p.Entitlements = slices.Compact(p.Entitlements)
	for _, entitlement := range p.Entitlements {
		if !slices.Contains(access.Entitlements, entitlement) {
			problems.Add("entitlements", "there is no entitlement %.80q", entitlement)
		}
	}

	p.Groups, p.Members = keepOrigins(before.Groups, p.Groups), keepOrigins(before.Members, p.Members)
	switch {
	case p.ID == access.UsersID:
		p.Active, p.Members = true, before.Members
	case p.Kind == access.Group:
		p.Active = true
		if hasLink(p.Groups, access.UsersID) {
			problems.Add("groups", "the group users holds every user and service principal, and no groups")
		}
	case len(p.Members) > 0:
		problems.Add("members", "only a group has members")
	default:
		p.Groups = append(p.Groups, access.Link{Ref: access.Ref{ID: access.UsersID}})
	}
	return problems.Err()
}

func isOneLine(text string) bool {
	return utf8.RuneCountInString(text) <= maxNameLength && !strings.ContainsFunc(text, unicode.IsControl)
}

func checkName(problems *fault.Problems, field, name string, kind access.PrincipalKind) {
	switch {
	case name == "":
		problems.Add(field, "is required")
	case !isOneLine(name):
		problems.Add(field, "must be one line of at most %d characters", maxNameLength)
	case kind == access.User && (strings.ContainsFunc(name, unicode.IsSpace) || uuid.Validate(name) == nil):
		// Spark tells users apart by name, and those forms are the agent's and service principals'.
		problems.Add(field, "cannot hold a space or be a UUID; an email address is usual")
	}
}

func hasLink(links []access.Link, id int64) bool {
	return slices.ContainsFunc(links, func(link access.Link) bool { return link.ID == id })
}

// keepOrigins leaves a membership with the identity provider when a change merely repeats it.
func keepOrigins(before, after []access.Link) []access.Link {
	for i, link := range after {
		if j := slices.IndexFunc(before, func(old access.Link) bool { return old.ID == link.ID }); j >= 0 {
			after[i] = before[j]
		}
	}
	return after
}

// checkUnique refuses a name that is taken, in the words that Terraform looks for.
func checkUnique(tx *store.Tx, p access.Principal) error {
	other, err := tx.Named(p.Name, p.Kind)
	if errors.Is(err, store.ErrNotFound) || err == nil && other.ID == p.ID {
		return nil
	}
	what := map[access.PrincipalKind]string{
		access.User: "User with username", access.Group: "Group with name", access.ServicePrincipal: "Service principal with application ID",
	}
	return cmp.Or(err, fault.New(fault.Exists, "%s %s already exists.", what[p.Kind], p.Name))
}

func checkLinks(tx *store.Tx, p access.Principal) error {
	ids := []int64{}
	for _, link := range slices.Concat(p.Groups, p.Members) {
		ids = append(ids, link.ID)
	}
	known, err := tx.Refs(ids)
	for _, id := range ids {
		i := slices.IndexFunc(known, func(r access.Ref) bool { return r.ID == id })
		if id == p.ID {
			return fault.New(fault.Invalid, "A group cannot be a member of itself.")
		} else if err == nil && (i < 0 || hasLink(p.Groups, id) && known[i].Kind != access.Group) {
			return fault.New(fault.Invalid, "There is no group or member with id %d.", id)
		}
	}
	return err
}
