package api

import (
	"context"
	"maps"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/internal/access"
	"stoker/internal/compute"
)

func (a api) warehouseRoutes(g *echo.Group, path string) {
	onWarehouse := func(useCase func(context.Context, access.Actor, string) error) echo.HandlerFunc {
		return func(c echo.Context) error {
			return done(c, useCase(c.Request().Context(), auth.Actor(c), c.Param("id")))
		}
	}
	g.GET(path, a.listWarehouses)
	g.POST(path, a.saveWarehouse)
	g.GET(path+"/:id", a.getWarehouse)
	g.POST(path+"/:id/edit", a.saveWarehouse)
	g.POST(path+"/:id/start", onWarehouse(a.Warehouses.Start))
	g.POST(path+"/:id/stop", onWarehouse(a.Warehouses.Stop))
	g.DELETE(path+"/:id", onWarehouse(a.Warehouses.Delete))
}

func wireWarehouse(w compute.Warehouse) compute.Fields {
	fields, status := compute.FieldsOf(w.Settings), object{"id": w.ID, "creator_name": w.Creator, "state": w.Phase(), "num_clusters": 0}
	switch {
	case w.State == compute.Unknown:
		status["health"] = object{"status": "DEGRADED", "summary": w.StateMessage}
	case w.State.Serving():
		status["num_clusters"], status["health"] = max(1, w.ReadyWorkers/int(w.Settings.Workers())), object{"status": "HEALTHY"}
	case w.Termination.Failed():
		status["health"] = object{"status": "FAILED", "summary": w.Termination.Message, "failure_reason": object{"code": w.Termination.Code}}
	}
	if notes := w.Settings.NoEffect(); len(notes) > 0 {
		status["no_effect"] = notes
	}
	maps.Copy(fields, compute.FieldsOf(status))
	return fields
}

func (a api) listWarehouses(c echo.Context) error {
	all, err := a.Warehouses.List(c.Request().Context(), auth.Actor(c))
	return list(c, "warehouses", all, wireWarehouse, err)
}

func (a api) getWarehouse(c echo.Context) error {
	w, err := a.Warehouses.Get(c.Request().Context(), auth.Actor(c), c.Param("id"))
	return answer(c, dialectOf(c).warehouse(wireWarehouse(w), a.publicURL), err)
}

func (a api) saveWarehouse(c echo.Context) error {
	fields, err := decodeBody(c, &struct{}{})
	if err != nil {
		return err
	}
	if id := c.Param("id"); id != "" {
		return done(c, a.Warehouses.Edit(c.Request().Context(), auth.Actor(c), id, fields))
	}
	id, err := a.Warehouses.Create(c.Request().Context(), auth.Actor(c), fields)
	return answer(c, object{"id": id}, err)
}
