package console

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/web"
)

func (h console) scopeList(c echo.Context) error {
	scopes, err := h.Secrets.Scopes(c.Request().Context(), auth.Actor(c))
	if err != nil {
		return err
	}
	return show(c, http.StatusOK, web.ScopeList(h.frame(c), scopes))
}

func (h console) scopePage(c echo.Context) error {
	contents, err := h.Secrets.List(c.Request().Context(), auth.Actor(c), param(c, "scope"))
	if err != nil {
		return err
	}
	return show(c, http.StatusOK, web.ScopePage(h.frame(c), contents))
}

func (h console) createScope(c echo.Context) error {
	name := strings.TrimSpace(c.FormValue("scope"))
	return proceed(c, web.ScopePath(name), h.Secrets.CreateScope(c.Request().Context(), auth.Actor(c), name, false))
}

func (h console) deleteScope(c echo.Context) error {
	return proceed(c, "/secrets", h.Secrets.DeleteScope(c.Request().Context(), auth.Actor(c), param(c, "scope")))
}

func (h console) putSecret(c echo.Context) error {
	value := strings.ReplaceAll(c.FormValue("value"), "\r\n", "\n") // a form may send a line's end so
	return reload(c, h.Secrets.Put(c.Request().Context(), auth.Actor(c), param(c, "scope"), strings.TrimSpace(c.FormValue("key")), []byte(value)))
}

func (h console) deleteSecret(c echo.Context) error {
	return reload(c, h.Secrets.Delete(c.Request().Context(), auth.Actor(c), param(c, "scope"), c.QueryParam("key")))
}
