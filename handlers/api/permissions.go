package api

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/internal/access"
	"stoker/internal/fault"
	"stoker/provisioner/permissions"
)

func (a api) permissionRoutes(g *echo.Group, path string) {
	g.GET(path, onKind(a.getPermissions))
	g.GET(path+"/permissionLevels", onKind(a.listLevels))
	g.PUT(path, onKind(a.changePermissions))
	g.PATCH(path, onKind(a.changePermissions))
}

func onKind(handle func(echo.Context, *access.Kind) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		kind, err := access.KindAt(c.Param("kind"))
		if err != nil {
			return err
		}
		return handle(c, kind)
	}
}

var principalFields = map[access.PrincipalKind]string{
	access.User: "user_name", access.Group: "group_name", access.ServicePrincipal: "service_principal_name",
}

func wirePermissions(l permissions.List) object {
	if l.Kind == nil {
		return nil
	}
	// Admins inherit the highest level from the root, and Terraform takes what is inherited for no drift.
	inherited := object{"permission_level": l.Kind.Managing(), "inherited": true, "inherited_from_object": []string{"/" + l.Kind.Path + "/"}}
	admins := []object{inherited}
	var entries []object
	for _, grant := range l.Entries {
		direct := object{"permission_level": grant.Level, "inherited": false}
		if grant.ID == access.AdminsID {
			admins = append(admins, direct)
		} else {
			entries = append(entries, object{principalFields[grant.Kind]: grant.Name, "display_name": grant.DisplayName, "all_permissions": []object{direct}})
		}
	}
	return object{
		"object_id": "/" + l.Kind.Path + "/" + l.Name, "object_type": l.Kind.Type,
		"access_control_list": append(entries, object{"group_name": "admins", "all_permissions": admins}),
	}
}

func (a api) getPermissions(c echo.Context, kind *access.Kind) error {
	l, err := a.Permissions.Get(c.Request().Context(), auth.Actor(c), kind, c.Param("id"))
	return answer(c, wirePermissions(l), err)
}

func (a api) listLevels(c echo.Context, kind *access.Kind) error {
	_, err := a.Permissions.Explain(c.Request().Context(), auth.Actor(c), kind, c.Param("id"), "")
	return list(c, "permission_levels", kind.Levels, func(level access.Level) object {
		return object{"permission_level": level, "description": kind.Describe(level)}
	}, err)
}

// accessList is the grants that a request asks for.
type accessList struct {
	List []struct {
		User             string       `json:"user_name"`
		Group            string       `json:"group_name"`
		ServicePrincipal string       `json:"service_principal_name"`
		Level            access.Level `json:"permission_level"`
	} `json:"access_control_list"`
}

func (l accessList) entries() (entries []permissions.Entry, err error) {
	for _, asked := range l.List {
		entry := permissions.Entry{Name: asked.User + asked.Group + asked.ServicePrincipal, Level: asked.Level}
		switch entry.Name {
		case asked.User: // Terraform also names a service principal so
			entry.Kinds = []access.PrincipalKind{access.User, access.ServicePrincipal}
		case asked.Group:
			entry.Kinds = []access.PrincipalKind{access.Group}
		case asked.ServicePrincipal:
			entry.Kinds = []access.PrincipalKind{access.ServicePrincipal}
		}
		if entry.Kinds == nil || entry.Level == "" {
			return nil, fault.Problems{{Field: "access_control_list", Message: "each entry takes one principal and a permission_level"}}.Err()
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// changePermissions replaces the direct grants on a PUT, and adds to them on a PATCH.
func (a api) changePermissions(c echo.Context, kind *access.Kind) error {
	var request accessList
	if _, err := decodeBody(c, &request); err != nil {
		return err
	}
	entries, err := request.entries()
	if err != nil {
		return err
	}
	l, err := a.Permissions.Change(c.Request().Context(), auth.Actor(c), kind, c.Param("id"), entries, c.Request().Method == http.MethodPut)
	return answer(c, wirePermissions(l), err)
}
