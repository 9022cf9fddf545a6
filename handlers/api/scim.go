package api

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
)

const scimSchemas = "urn:ietf:params:scim:api:messages:2.0:"

// scimResources gives each kind's collection, and the attribute that holds its name.
var scimResources = map[access.PrincipalKind]struct{ collection, nameAttribute string }{
	access.User:             {"Users", "userName"},
	access.Group:            {"Groups", "displayName"},
	access.ServicePrincipal: {"ServicePrincipals", "applicationId"},
}

// scim serves one collection.
type scim struct {
	api
	kind access.PrincipalKind
}

func (a api) scimRoutes(g *echo.Group, prefix string) {
	g.GET(prefix+"Me", a.me)
	for kind, resource := range scimResources {
		s, path := scim{a, kind}, prefix+resource.collection
		g.GET(path, s.list)
		g.POST(path, s.create)
		g.GET(path+"/:id", s.get)
		g.PUT(path+"/:id", s.replace)
		g.PATCH(path+"/:id", s.patch)
		g.DELETE(path+"/:id", s.delete)
	}
}

func wireLink(link access.Link) object {
	id := strconv.FormatInt(link.ID, 10)
	return object{"value": id, "display": link.Label(), "type": "direct", "$ref": scimResources[link.Kind].collection + "/" + id}
}

// wirePrincipal writes the attributes that the request asks for.
func wirePrincipal(c echo.Context, p access.Principal) object {
	resource := scimResources[p.Kind]
	wire := object{
		"displayName": cmp.Or(p.DisplayName, p.Name), "externalId": p.ExternalID, "groups": each(p.Groups, wireLink),
		"entitlements": each(p.Entitlements, func(e access.Entitlement) object { return object{"value": e} }),
	}
	switch p.Kind {
	case access.Group:
		wire["members"], wire["meta"] = each(p.Members, wireLink), object{"resourceType": "WorkspaceGroup"}
	case access.User:
		wire["active"], wire["emails"] = p.Active, []object{{"value": p.Name, "type": "work", "primary": true}}
	case access.ServicePrincipal:
		wire["active"], wire["userName"] = p.Active, p.Name
	}
	listed := func(parameter, attribute string) bool {
		return slices.ContainsFunc(strings.Split(c.QueryParam(parameter), ","), func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), attribute) })
	}
	maps.DeleteFunc(wire, func(attribute string, value any) bool {
		return value == "" || listed("excludedAttributes", attribute) || c.QueryParam("attributes") != "" && !listed("attributes", attribute)
	})
	wire[resource.nameAttribute] = p.Name // Terraform reads an application's id without asking for it
	wire["id"], wire["schemas"] = strconv.FormatInt(p.ID, 10), []string{"urn:ietf:params:scim:schemas:core:2.0:" + strings.TrimSuffix(resource.collection, "s")}
	return wire
}

func answerSCIM(c echo.Context, status int, result object, err error) error {
	if err != nil {
		return err
	}
	c.Response().Header().Set("Content-Type", "application/scim+json")
	return c.JSON(status, result)
}

func (a api) me(c echo.Context) error {
	p, err := a.Identity.Principal(c.Request().Context(), auth.Actor(c), "", auth.Actor(c).ID)
	return answerSCIM(c, http.StatusOK, wirePrincipal(c, p), err)
}

func (s scim) get(c echo.Context) error {
	p, err := s.Identity.Principal(c.Request().Context(), auth.Actor(c), s.kind, parseID(c.Param("id")))
	return answerSCIM(c, http.StatusOK, wirePrincipal(c, p), err)
}

var filterTerm = regexp.MustCompile(`(?i)^\s*(\w+)\s+eq\s+("(?:[^"\\]|\\.)*"|'[^']*'|[^\s"']+)\s*(?:$|and\s)`)

// readFilter understands terms of the form: attribute eq value, joined by "and".
func (s scim) readFilter(text string) (filter access.PrincipalFilter, err error) {
	for rest := text; strings.TrimSpace(rest) != ""; {
		term := filterTerm.FindStringSubmatch(rest)
		if term == nil {
			return filter, fault.New(fault.Invalid, `The filter %.100q is not of the form: attribute eq "value"`, text)
		}
		value, _ := compute.ScalarText([]byte(term[2]))
		if term[2][0] == '\'' {
			value = strings.Trim(value, "'")
		}
		switch rest = rest[len(term[0]):]; strings.ToLower(term[1]) {
		case strings.ToLower(scimResources[s.kind].nameAttribute):
			filter.Name = &value
		case "displayname":
			filter.DisplayName = &value
		case "id":
			filter.ID = &value
		case "externalid":
			filter.ExternalID = &value
		case "active":
			filter.Active = new(strings.EqualFold(value, "true"))
		default:
			return filter, fault.New(fault.Invalid, "Stoker cannot filter on %.100s.", term[1])
		}
	}
	return filter, nil
}

func (s scim) list(c echo.Context) error {
	request := struct {
		Filter     string        `json:"filter"`
		StartIndex compute.Count `json:"startIndex"`
		Count      compute.Count `json:"count"`
	}{}
	if err := decodeQuery(c, &request); err != nil {
		return err
	}
	filter, err := s.readFilter(request.Filter)
	if err != nil {
		return err
	}
	filter.Kind, filter.Offset, filter.Limit = s.kind, max(1, int(request.StartIndex))-1, pageSize(request.Count, 10000, 10000)
	page, err := s.Identity.Principals(c.Request().Context(), auth.Actor(c), filter)
	return answerSCIM(c, http.StatusOK, object{
		"schemas": []string{scimSchemas + "ListResponse"}, "totalResults": page.Total, "startIndex": filter.Offset + 1, "itemsPerPage": len(page.Principals),
		"Resources": each(page.Principals, func(p access.Principal) object { return wirePrincipal(c, p) }),
	}, err)
}

func (s scim) create(c echo.Context) error {
	attributes, err := decodeBody(c, &struct{}{})
	if err != nil {
		return err
	}
	p, err := s.Identity.CreatePrincipal(c.Request().Context(), auth.Actor(c), s.kind, func(p *access.Principal) error {
		return applyAll(p, "replace", attributes)
	})
	return answerSCIM(c, http.StatusCreated, wirePrincipal(c, p), err)
}

func (s scim) update(c echo.Context, change func(*access.Principal) error) error {
	p, err := s.Identity.UpdatePrincipal(c.Request().Context(), auth.Actor(c), s.kind, parseID(c.Param("id")), change)
	return answerSCIM(c, http.StatusOK, wirePrincipal(c, p), err)
}

// replace clears the entitlements and members that a request leaves out. Directories send no groups,
// or an empty list, to mean that the groups say who is in them.
func (s scim) replace(c echo.Context) error {
	attributes, err := decodeBody(c, &struct{}{})
	if err != nil {
		return err
	}
	return s.update(c, func(p *access.Principal) error {
		groups := p.Groups
		p.Entitlements, p.Members = nil, nil
		err := applyAll(p, "replace", attributes)
		if len(p.Groups) == 0 {
			p.Groups = groups
		}
		return err
	})
}

func (s scim) patch(c echo.Context) error {
	var request struct{ Operations []operation }
	if _, err := decodeBody(c, &request); err != nil {
		return err
	}
	return s.update(c, func(p *access.Principal) error {
		for _, o := range request.Operations {
			if err := o.apply(p); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s scim) delete(c echo.Context) error {
	if err := s.Identity.DeletePrincipal(c.Request().Context(), auth.Actor(c), s.kind, parseID(c.Param("id"))); err != nil {
		return err
	}
	return c.NoContent(http.StatusNoContent)
}
