package api

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
)

// operation is one step of a SCIM PATCH. A POST or PUT is a replace of each attribute that it has.
type operation struct {
	Op, Path string
	Value    json.RawMessage
}

func applyAll(p *access.Principal, op string, attributes compute.Fields) error {
	for name, value := range attributes {
		if name == "" || string(value) == "null" {
			continue
		}
		if err := (operation{Op: op, Path: name, Value: value}).apply(p); err != nil {
			return err
		}
	}
	return nil
}

// coreSchema may stand before an attribute's name.
var coreSchema = regexp.MustCompile(`(?i)^urn:ietf:params:scim:schemas:core:2\.0:\w+:`)

// selector matches a path such as members[value eq "7"].
var selector = regexp.MustCompile(`(?i)^(members|groups|entitlements)\[value eq "?([^"]*)"?\]$`)

func (o operation) apply(p *access.Principal) error {
	if o.Op = strings.ToLower(o.Op); o.Op != "add" && o.Op != "replace" && o.Op != "remove" {
		return fault.New(fault.Invalid, "There is no operation %.40q; choose add, replace or remove.", o.Op)
	}
	if o.Path == "" {
		attributes, err := compute.ParseFields(o.Value)
		if err != nil {
			return err
		}
		return applyAll(p, o.Op, attributes)
	}
	o.Path = coreSchema.ReplaceAllString(o.Path, "")
	values, err := o.values()
	if selected := selector.FindStringSubmatch(o.Path); selected != nil {
		o.Path, values, err = selected[1], []string{selected[2]}, nil
	}
	var single string
	if len(values) > 0 && o.Op != "remove" {
		single = values[0]
	}

	link := func(id string) access.Link { return access.Link{Ref: access.Ref{ID: parseID(id)}} }
	sameLink := func(a, b access.Link) bool { return a.ID == b.ID }
	switch strings.ToLower(o.Path) {
	case strings.ToLower(scimResources[p.Kind].nameAttribute):
		p.Name = single
	case "displayname":
		p.DisplayName = single
	case "externalid":
		p.ExternalID = single
	case "active":
		if p.Active = strings.EqualFold(single, "true"); !p.Active && !strings.EqualFold(single, "false") {
			return fault.New(fault.Invalid, "active must be true or false.")
		}
	case "entitlements":
		named := each(values, func(name string) access.Entitlement { return access.Entitlement(name) })
		p.Entitlements = alter(o, p.Entitlements, named, func(a, b access.Entitlement) bool { return a == b })
	case "members":
		p.Members = alter(o, p.Members, each(values, link), sameLink)
	case "groups":
		p.Groups = alter(o, p.Groups, each(values, link), sameLink)
	default:
		// Directories send whole profiles, of which Stoker keeps no more. But a mistyped list must not pass for a change.
		if name, _, _ := strings.Cut(strings.ToLower(o.Path), "["); name == "members" || name == "groups" || name == "entitlements" {
			return fault.New(fault.Invalid, `The path %.100q is not of the form: members[value eq "id"]`, o.Path)
		}
		return nil
	}
	return err
}

// values reads a scalar, an item with a value, or a list of either. Terraform sends an empty item for none.
func (o operation) values() (values []string, err error) {
	items := []json.RawMessage{o.Value}
	if len(o.Value) == 0 || string(o.Value) == "null" {
		return nil, nil
	} else if o.Value[0] == '[' {
		_ = json.Unmarshal(o.Value, &items) // it is valid JSON
	}
	for _, item := range items {
		var wrapped struct{ Value json.RawMessage }
		if item[0] == '{' && json.Unmarshal(item, &wrapped) == nil {
			item = wrapped.Value
		}
		if len(item) == 0 {
			continue
		}
		text, ok := compute.ScalarText(item)
		if !ok {
			return nil, fault.New(fault.Invalid, "The value of %.100s is not one that Stoker can read.", o.Path)
		}
		values = append(values, text)
	}
	return values, nil
}

// alter applies an operation to a list. A remove that names no item and sends no value takes them all.
func alter[T any](o operation, list, items []T, same func(a, b T) bool) []T {
	switch {
	case o.Op == "add":
		return append(list, items...)
	case o.Op == "replace" || len(items) == 0 && len(o.Value) == 0:
		return items
	}
	return slices.DeleteFunc(list, func(held T) bool {
		return slices.ContainsFunc(items, func(item T) bool { return same(held, item) })
	})
}
