package console

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/handlers/reply"
	"stoker/internal/access"
	"stoker/provisioner/permissions"
	"stoker/web"
)

// chosenPrincipal reads a web.PrincipalChoice.
func chosenPrincipal(c echo.Context) (access.PrincipalKind, string) {
	kind, name, _ := strings.Cut(c.FormValue("principal"), ":")
	return access.PrincipalKind(kind), name
}

// sharing shows the permissions dialog, after making the change that a post asks for.
func (h console) sharing(c echo.Context) error {
	ctx, actor, name := c.Request().Context(), auth.Actor(c), param(c, "object")
	kind, err := access.KindAt(c.Param("kind"))
	if err != nil {
		return err
	}
	var dialog web.Sharing
	status := http.StatusOK
	personKind, person := chosenPrincipal(c)
	if c.Request().Method == http.MethodPost {
		entry := permissions.Entry{Name: person, Kinds: []access.PrincipalKind{personKind}, Level: access.Level(c.FormValue("level"))}
		after, err := h.Permissions.Change(ctx, actor, kind, name, []permissions.Entry{entry}, false)
		if person = ""; err != nil {
			dialog.Refusal, status = reply.Refusal(c.Request(), err)
		} else if !actor.Can(kind.View(), after.ACL) {
			return redirect(c, "/") // they have removed themselves
		}
	}
	if dialog.Standing, err = h.Permissions.Explain(ctx, actor, kind, name, person); err != nil {
		return err
	}
	if dialog.Manages = actor.Can(kind.Share(), dialog.Standing.ACL); dialog.Manages {
		list, err := h.Permissions.Get(ctx, actor, kind, name)
		if err != nil {
			return err
		}
		dialog.Entries = list.Entries
		if dialog.Directory, err = h.Identity.Directory(ctx, actor); err != nil {
			return err
		}
	}
	return show(c, status, web.SharingDialog(dialog))
}
