package api

import (
	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/internal/compute"
	"stoker/provisioner/scripts"
)

func (a api) scriptRoutes(g *echo.Group, path string) {
	g.GET(path, a.listScripts)
	g.POST(path, a.saveScript)
	g.GET(path+"/:id", a.getScript)
	g.PATCH(path+"/:id", a.saveScript)
	g.DELETE(path+"/:id", func(c echo.Context) error {
		return done(c, a.Scripts.Delete(c.Request().Context(), auth.Actor(c), c.Param("id")))
	})
}

func wireScript(s compute.GlobalScript) object {
	return object{
		"script_id": s.ID, "name": s.Name, "position": s.Position, "enabled": s.Enabled,
		"created_by": s.Creator, "created_at": millis(s.CreatedAt), "updated_by": s.Updater, "updated_at": millis(s.UpdatedAt),
	}
}

func (a api) listScripts(c echo.Context) error {
	all, err := a.Scripts.List(c.Request().Context(), auth.Actor(c))
	return list(c, "scripts", all, wireScript, err)
}

func (a api) getScript(c echo.Context) error {
	script, content, err := a.Scripts.Get(c.Request().Context(), auth.Actor(c), c.Param("id"))
	wire := wireScript(script)
	wire["script"] = content
	return answer(c, wire, err)
}

func (a api) saveScript(c echo.Context) error {
	var request struct {
		Name     *string        `json:"name"`
		Script   *[]byte        `json:"script"`
		Enabled  *compute.Flag  `json:"enabled"`
		Position *compute.Count `json:"position"`
	}
	if err := decodeDiscreetly(c, &request); err != nil {
		return err
	}
	draft := scripts.Draft{Name: request.Name, Content: request.Script, Enabled: (*bool)(request.Enabled), Position: (*int)(request.Position)}
	if id := c.Param("id"); id != "" {
		return done(c, a.Scripts.Update(c.Request().Context(), auth.Actor(c), id, dialectOf(c).scriptChange(draft)))
	}
	id, err := a.Scripts.Create(c.Request().Context(), auth.Actor(c), draft)
	return answer(c, object{"script_id": id}, err)
}
