package console

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/internal/compute"
	"stoker/provisioner/scripts"
	"stoker/web"
	"stoker/web/form"
)

const scriptsPath = "/init-scripts"

func (h console) scriptList(c echo.Context) error {
	all, err := h.Scripts.List(c.Request().Context(), auth.Actor(c))
	if err != nil {
		return err
	}
	return show(c, http.StatusOK, web.ScriptList(h.frame(c), all))
}

func (h console) openScriptForm(c echo.Context) (err error) {
	script, content := compute.GlobalScript{Enabled: true}, []byte("#!/bin/bash\nset -euo pipefail\n\n")
	if id := c.Param("id"); id != "" {
		script, content, err = h.Scripts.Get(c.Request().Context(), auth.Actor(c), id)
	} else {
		err = h.denied(c, "init-script.create", auth.Actor(c).RequireAdmin("add a global init script"))
	}
	if err != nil {
		return err
	}
	return show(c, http.StatusOK, web.ScriptForm(h.frame(c), script, form.ShowText(compute.ScriptText(content))))
}

func (h console) postScriptForm(c echo.Context) error {
	posted, err := c.FormParams()
	if err != nil {
		return err
	}
	draft := scripts.Draft{Name: new(strings.TrimSpace(posted.Get("name"))), Enabled: new(posted.Has("enabled"))}
	if posted.Has("text") {
		draft.Content = new([]byte(form.ParseText(posted)))
	}
	if id := c.Param("id"); id != "" {
		err = h.Scripts.Update(c.Request().Context(), auth.Actor(c), id, draft)
	} else {
		_, err = h.Scripts.Create(c.Request().Context(), auth.Actor(c), draft)
	}
	return proceed(c, scriptsPath, err)
}

// changeScript moves a script, or turns it on or off.
func (h console) changeScript(c echo.Context) error {
	var draft scripts.Draft
	if position, err := strconv.Atoi(c.QueryParam("position")); err == nil {
		draft.Position = &position
	}
	if enabled, err := strconv.ParseBool(c.QueryParam("enabled")); err == nil {
		draft.Enabled = &enabled
	}
	return proceed(c, scriptsPath, h.Scripts.Update(c.Request().Context(), auth.Actor(c), c.Param("id"), draft))
}

func (h console) deleteScript(c echo.Context) error {
	return proceed(c, scriptsPath, h.Scripts.Delete(c.Request().Context(), auth.Actor(c), c.Param("id")))
}
