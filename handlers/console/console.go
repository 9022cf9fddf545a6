// Package console serves the pages, and keeps them live over a websocket.
package console

import (
	"cmp"
	"net/http"

	"github.com/a-h/templ"
	"github.com/gorilla/websocket"
	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/handlers/gateway"
	"stoker/handlers/reply"
	"stoker/internal/fault"
	"stoker/provisioner"
	"stoker/web"
	"stoker/web/form"
)

// Options are what the console stands on.
type Options struct {
	*provisioner.Service
	Gate        auth.Gate
	SparkUI     *gateway.UI
	Unsandboxed bool
}

type console struct{ Options }

// Register adds the console's routes.
func Register(e *echo.Echo, options Options) {
	h := console{options}
	e.HTTPErrorHandler = h.showError
	e.GET("/login", h.signIn)

	g := e.Group("", h.Gate.RequireSession)
	g.GET("/", func(c echo.Context) error { return c.Redirect(http.StatusSeeOther, "/clusters") })
	g.POST("/logout", h.signOut)
	g.GET("/tokens", h.listTokens)
	g.POST("/tokens", h.createToken)
	g.POST("/tokens/:id/revoke", h.revokeToken)

	g.GET("/clusters", h.live(h.clusterList, nil))
	g.POST("/clusters/terminate", h.terminateSelected)
	g.GET("/clusters/new", h.newCluster)
	g.POST("/clusters/new", h.createCluster)
	g.POST("/clusters/new/summary", h.summarize)

	g.GET("/clusters/:id", h.live(h.overview, nil))
	g.GET("/clusters/:id/metrics", h.live(h.metrics, h.metricsFeed))
	g.GET("/clusters/:id/logs", h.live(h.logs, h.logFeed))
	g.GET("/clusters/:id/logs/download", h.downloadLog)
	g.GET("/clusters/:id/runs", h.live(h.runs, nil))
	g.GET("/clusters/:id/events", h.live(h.events, nil))
	g.GET("/clusters/:id/edit", h.editCluster)
	g.POST("/clusters/:id/edit", h.saveCluster)
	g.POST("/clusters/:id/edit/summary", h.summarize)
	g.POST("/clusters/:id/token", h.fillInToken)
	g.POST("/clusters/:id/start", act(h.Clusters.Start))
	g.POST("/clusters/:id/restart", act(h.Clusters.Restart))
	g.POST("/clusters/:id/terminate", act(h.Clusters.Terminate))
	g.POST("/clusters/:id/pin", act(h.Clusters.Pin))
	g.POST("/clusters/:id/unpin", act(h.Clusters.Unpin))
	g.POST("/clusters/:id/delete", h.deleteCluster)
	g.GET("/spark-ui/:run", h.enterSparkUI)
}

func (h console) frame(c echo.Context) web.Frame {
	return web.Frame{Actor: auth.Actor(c), Catalog: h.Clusters.Catalog, Runtime: h.DefaultRuntime(), Unsandboxed: h.Unsandboxed}
}

func query(c echo.Context) form.Query { return form.Query(c.QueryParams()) }

func show(c echo.Context, status int, page templ.Component) error {
	reply.Page(c.Response(), c.Request(), status, page)
	return nil
}

func isHTMX(c echo.Context) bool { return c.Request().Header.Get("HX-Request") != "" }

// redirect leads on from a form or a button.
func redirect(c echo.Context, path string) error {
	if isHTMX(c) {
		c.Response().Header().Set("HX-Redirect", path)
		return c.NoContent(http.StatusNoContent)
	}
	return c.Redirect(http.StatusSeeOther, path)
}

var errorTitles = map[fault.Code]string{
	fault.NotFound: "Not found", fault.Forbidden: "Not allowed", fault.Internal: "Something went wrong",
}

// showError answers in the way that the request can show: a toast, a closed socket or a page.
func (h console) showError(err error, c echo.Context) {
	if c.Response().Committed {
		return
	}
	refusal, status := reply.Refusal(c.Request(), err)
	switch {
	case websocket.IsWebSocketUpgrade(c.Request()):
		h.refuseSocket(c, refusal)
	case refusal.Code == fault.Unauthenticated:
		_ = redirect(c, "/login")
	case isHTMX(c):
		c.Response().Header().Set("HX-Retarget", "#toasts")
		c.Response().Header().Set("HX-Reswap", "innerHTML")
		_ = show(c, status, web.Toast(refusal.Message))
	default:
		_ = show(c, status, web.Refused(h.frame(c), cmp.Or(errorTitles[refusal.Code], "That did not work"), refusal.Message))
	}
}
