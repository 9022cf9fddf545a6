package api

import (
	"cmp"
	"context"
	"strings"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/permissions"
)

// secretRequest holds the parameters of every call of the Secrets API.
type secretRequest struct {
	Scope          string       `json:"scope"`
	Key            string       `json:"key"`
	Text           *string      `json:"string_value"`
	Bytes          *[]byte      `json:"bytes_value"`
	Principal      string       `json:"principal"`
	Permission     access.Level `json:"permission"`
	InitialManager string       `json:"initial_manage_principal"`
	Backend        string       `json:"scope_backend_type"`
}

type secretCall func(context.Context, access.Actor, secretRequest) (any, error)

func (a api) secretRoutes(g *echo.Group, prefix string) {
	serve := func(decode func(echo.Context, any) error, call secretCall) echo.HandlerFunc {
		return func(c echo.Context) error {
			var request secretRequest
			if err := decode(c, &request); err != nil {
				return err
			}
			result, err := call(c.Request().Context(), auth.Actor(c), request)
			return answer(c, result, err)
		}
	}
	for path, call := range map[string]secretCall{
		"scopes/list": a.listScopes, "list": a.listSecrets, "get": a.getSecret, "acls/list": a.listScopeACL, "acls/get": a.getScopeACL,
	} {
		g.GET(prefix+path, serve(decodeQuery, call))
	}
	for path, call := range map[string]func(context.Context, access.Actor, secretRequest) error{
		"scopes/create": a.createScope, "scopes/delete": a.deleteScope, "put": a.putSecret, "delete": a.deleteSecret,
		"acls/put": a.putScopeACL, "acls/delete": a.deleteScopeACL,
	} {
		g.POST(prefix+path, serve(decodeDiscreetly, func(ctx context.Context, actor access.Actor, r secretRequest) (any, error) {
			return object{}, call(ctx, actor, r)
		}))
	}
}

func (a api) listScopes(ctx context.Context, actor access.Actor, _ secretRequest) (any, error) {
	scopes, err := a.Secrets.Scopes(ctx, actor)
	return object{"scopes": each(scopes, func(s compute.Scope) object { return object{"name": s.Name, "backend_type": "DATABRICKS"} })}, err
}

func (a api) createScope(ctx context.Context, actor access.Actor, r secretRequest) error {
	var problems fault.Problems
	if r.InitialManager != "" && r.InitialManager != "users" {
		problems.Add("initial_manage_principal", "can only be users")
	}
	if r.Backend != "" && r.Backend != "DATABRICKS" {
		problems.Add("scope_backend_type", "Stoker keeps secrets itself, and has no other backend")
	}
	if err := problems.Err(); err != nil {
		return err
	}
	return a.Secrets.CreateScope(ctx, actor, r.Scope, r.InitialManager != "")
}

func (a api) deleteScope(ctx context.Context, actor access.Actor, r secretRequest) error {
	return a.Secrets.DeleteScope(ctx, actor, r.Scope)
}

func (a api) listSecrets(ctx context.Context, actor access.Actor, r secretRequest) (any, error) {
	contents, err := a.Secrets.List(ctx, actor, r.Scope)
	return object{"secrets": each(contents.Keys, func(s compute.SealedSecret) object {
		return object{"key": s.Key, "last_updated_timestamp": millis(s.UpdatedAt)}
	})}, err
}

func (a api) getSecret(ctx context.Context, actor access.Actor, r secretRequest) (any, error) {
	value, err := a.Secrets.Get(ctx, actor, r.Scope, r.Key)
	return object{"key": r.Key, "value": value}, err
}

func (a api) putSecret(ctx context.Context, actor access.Actor, r secretRequest) error {
	if (r.Text == nil) == (r.Bytes == nil) {
		return fault.Problems{{Field: "string_value", Message: "give this or bytes_value"}}.Err()
	}
	if r.Text != nil {
		r.Bytes = new([]byte(*r.Text))
	}
	return a.Secrets.Put(ctx, actor, r.Scope, r.Key, *r.Bytes)
}

func (a api) deleteSecret(ctx context.Context, actor access.Actor, r secretRequest) error {
	return a.Secrets.Delete(ctx, actor, r.Scope, r.Key)
}

func wireScopeGrant(grant permissions.Grant) object {
	return object{"principal": grant.Name, "permission": grant.Level}
}

func (a api) listScopeACL(ctx context.Context, actor access.Actor, r secretRequest) (any, error) {
	l, err := a.Permissions.Get(ctx, actor, access.Scopes, r.Scope)
	return object{"items": each(l.Entries, wireScopeGrant)}, err
}

func (a api) getScopeACL(ctx context.Context, actor access.Actor, r secretRequest) (any, error) {
	l, err := a.Permissions.Get(ctx, actor, access.Scopes, r.Scope)
	for _, grant := range l.Entries {
		if strings.EqualFold(grant.Name, r.Principal) {
			return wireScopeGrant(grant), nil
		}
	}
	return nil, cmp.Or(err, fault.New(fault.NotFound, "%.200s has no permission on scope %s", r.Principal, r.Scope))
}

func (a api) putScopeACL(ctx context.Context, actor access.Actor, r secretRequest) error {
	if r.Permission == "" {
		return fault.Problems{{Field: "permission", Message: "is required"}}.Err()
	}
	return a.setScopeACL(ctx, actor, r, r.Permission)
}

func (a api) deleteScopeACL(ctx context.Context, actor access.Actor, r secretRequest) error {
	return a.setScopeACL(ctx, actor, r, "")
}

func (a api) setScopeACL(ctx context.Context, actor access.Actor, r secretRequest, level access.Level) error {
	entry := permissions.Entry{Name: r.Principal, Kinds: access.AnyKind, Level: level}
	_, err := a.Permissions.Change(ctx, actor, access.Scopes, r.Scope, []permissions.Entry{entry}, false)
	return err
}
