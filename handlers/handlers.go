// Package handlers serves everything that shares the server's port. Handlers are thin: they translate
// a request into a use case, and its result into a reply.
package handlers

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"stoker/handlers/api"
	"stoker/handlers/auth"
	"stoker/handlers/console"
	"stoker/handlers/gateway"
	"stoker/handlers/reply"
	"stoker/provisioner"
	"stoker/static"
)

// Options say how the server is reached, and how it reaches nodes.
type Options struct {
	PublicURL     *url.URL
	SparkUIDomain string
	Dialer        gateway.Dialer
	// OIDC, unless nil, is the provider that people sign in at.
	OIDC *auth.ProviderSettings
	// Unsandboxed has the console say that nodes are not isolated.
	Unsandboxed bool
}

// Handler sends each request to the gateway that it is for, or else to the router.
type Handler struct {
	Router  *echo.Echo
	connect *gateway.Connect
	sparkUI *gateway.UI
}

// New returns the handler of the server's port.
func New(service *provisioner.Service, options Options) *Handler {
	gate := auth.NewGate(service.Identity, service.Audit, options.PublicURL)
	h := &Handler{
		Router:  echo.New(),
		connect: gateway.NewConnect(gate, service.Clusters, options.Dialer),
		sparkUI: gateway.NewUI(gate, service.Clusters, options.Dialer, options.SparkUIDomain),
	}
	h.Router.GET("/healthz", func(c echo.Context) error { return c.String(http.StatusOK, "ok\n") })
	h.Router.GET("/readyz", func(c echo.Context) error { return readiness(c, service) })
	h.Router.GET(static.Prefix+"*", echo.WrapHandler(static.Handler()))
	api.Register(h.Router, service, gate)
	pages := console.Options{Service: service, Gate: gate, SparkUI: h.sparkUI, Unsandboxed: options.Unsandboxed}
	if options.OIDC != nil {
		pages.Provider = auth.NewProvider(gate, *options.OIDC)
	}
	console.Register(h.Router, pages)
	return h
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.connect.Handles(r) {
		h.connect.ServeHTTP(w, r)
		return
	}
	if h.sparkUI.Handles(r) {
		reply.WithinLimits(w, r, h.sparkUI)
		return
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	reply.WithinLimits(w, r, h.Router)
}

// readiness needs no sign-in, so it does not say why an installation failed.
func readiness(c echo.Context, service *provisioner.Service) error {
	switch runtime := service.DefaultRuntime(); {
	case runtime.Installation != nil:
		return c.String(http.StatusOK, "ok\n")
	case runtime.Err != nil:
		return c.String(http.StatusServiceUnavailable, "the default runtime could not be installed; see the server's log\n")
	default:
		return c.String(http.StatusServiceUnavailable, "installing the default runtime: "+cmp.Or(runtime.Progress, "starting")+"\n")
	}
}
