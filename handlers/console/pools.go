package console

import (
	"cmp"
	"net/http"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/handlers/reply"
	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/pools"
	"stoker/web"
	"stoker/web/form"
)

func (h console) poolList(c echo.Context) (templ.Component, error) {
	return web.PoolList(h.frameWithPools(c)), nil
}

func (h console) starter(c echo.Context) (compute.PoolSpec, error) {
	room, err := h.Clusters.Room(c.Request().Context(), auth.Actor(c), "")
	return pools.Starter(h.Clusters.Catalog, room.FreeMB), err
}

func (h console) createStarterPool(c echo.Context) error {
	spec, err := h.starter(c)
	if err == nil {
		_, err = h.Pools.Create(c.Request().Context(), auth.Actor(c), pools.Draft{Spec: spec})
	}
	return proceed(c, "/pools", err)
}

// poolEditor returns an empty form, with the pool that it edits or clones.
func (h console) poolEditor(c echo.Context) (e web.PoolEditor, source compute.Stock, err error) {
	e = web.PoolEditor{Frame: h.frame(c), ID: c.Param("id")}
	if id := cmp.Or(e.ID, c.QueryParam("clone")); id != "" {
		if source, err = h.Pools.Get(c.Request().Context(), e.Actor, id); err != nil {
			return e, source, err
		}
	}
	if e.ID != "" {
		err = h.denied(c, "pool.edit", e.Actor.Check(access.ManagePool, source))
	} else if !e.Actor.Has(access.CreatePools) {
		err = h.denied(c, "pool.create", fault.New(fault.Forbidden, "You may not create pools. Ask an admin for that entitlement."))
	}
	return e, source, err
}

func (h console) openPoolForm(c echo.Context) error {
	e, source, err := h.poolEditor(c)
	switch {
	case err != nil:
		return err
	case source.ID == "":
		if source.Spec, err = h.starter(c); err != nil {
			return err
		}
		source.Spec.Name = ""
	case e.ID == "":
		source.Spec.Name += " (clone)"
	}
	e.Form = form.ShowPool(source.Pool)
	return show(c, http.StatusOK, web.PoolForm(e))
}

func (h console) postPoolForm(c echo.Context) error {
	e, source, err := h.poolEditor(c)
	if err != nil {
		return err
	}
	e.Form = form.ParsePool(c.FormValue)
	draft := e.Form.Draft()
	if draft.Other = source.Other; e.ID == "" {
		_, err = h.Pools.Create(c.Request().Context(), e.Actor, draft)
	} else {
		err = h.Pools.Edit(c.Request().Context(), e.Actor, e.ID, draft)
	}
	if err == nil {
		return redirect(c, "/pools")
	}
	var status int
	e.Refusal, status = reply.Refusal(c.Request(), err)
	return show(c, status, web.PoolForm(e))
}
