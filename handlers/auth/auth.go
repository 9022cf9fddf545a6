// Package auth turns a request into an actor. The console takes only a session cookie, and everything
// else only a bearer token, so no page on another site can reach the API as the user.
package auth

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/time/rate"

	"stoker/internal/access"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
	"stoker/provisioner/identity"
)

// Gate authenticates requests.
type Gate struct {
	Identity *identity.Service
	Audit    *audit.Log
	// PublicURL is where people open the console.
	PublicURL *url.URL

	failures *rate.Limiter
}

// failuresPerMinute is how many sign-ins may fail, from all addresses together: behind a proxy there is only one.
const failuresPerMinute = 60

// NewGate returns a gate.
func NewGate(people *identity.Service, log *audit.Log, publicURL *url.URL) Gate {
	return Gate{Identity: people, Audit: log, PublicURL: publicURL, failures: rate.NewLimiter(rate.Every(time.Minute/failuresPerMinute), failuresPerMinute)}
}

var errTooManyFailures = fault.New(fault.OverLimit, "Over %d sign-ins have failed within a minute.", failuresPerMinute)

// FailedSignIn logs a stranger's failure, and returns what to tell them. Past the limit they are logged as one, so that
// nobody can fill the disk. A sign-in that is valid is never held back: no secret is short enough to guess.
func (g Gate) FailedSignIn(r *http.Request, cause error) error {
	act := audit.Act{Action: "session.sign-in"}
	if g.failures.Allow() {
		g.Audit.Refused(r.Context(), act, cause)
		return cause
	}
	g.Audit.Refused(r.Context(), act, errTooManyFailures)
	return fault.New(fault.OverLimit, "%v %s", errTooManyFailures, fault.From(cause).Message)
}

// Secure reports whether browsers reach the server by HTTPS.
func (g Gate) Secure() bool { return g.PublicURL.Scheme == "https" }

// Bearer returns the user whose API token the request carries.
func (g Gate) Bearer(r *http.Request) (access.Actor, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	return g.Identity.Authenticate(r.Context(), access.APIToken, strings.TrimSpace(token))
}

// Session returns the user whose session the request carries.
func (g Gate) Session(r *http.Request) (access.Actor, error) {
	return g.Identity.Authenticate(r.Context(), access.Session, g.SessionSecret(r))
}

const sessionCookie = "stoker-session"

// SessionSecret returns the request's session cookie, or "".
func (g Gate) SessionSecret(r *http.Request) string { return g.Cookie(r, sessionCookie) }

// SetSession gives the browser a session, or with "" takes it away.
func (g Gate) SetSession(w http.ResponseWriter, secret string) {
	g.SetCookie(w, sessionCookie, secret, g.Identity.SessionLifetime())
}

// cookieName adds the port, which cookies ignore, so that two servers on one host keep their own; and the
// prefix with which browsers let no other host of the domain set a cookie.
func (g Gate) cookieName(name string) string {
	name += g.PublicURL.Port()
	if g.Secure() {
		return "__Host-" + name
	}
	return name
}

// Cookie returns the value of one of Stoker's cookies, or "".
func (g Gate) Cookie(r *http.Request, name string) string {
	if cookie, err := r.Cookie(g.cookieName(name)); err == nil {
		return cookie.Value
	}
	return ""
}

// SetCookie sets a cookie that only this host gets and no script reads. An empty value removes it.
func (g Gate) SetCookie(w http.ResponseWriter, name, value string, lifetime time.Duration) {
	maxAge := int(lifetime.Seconds())
	if value == "" {
		maxAge = -1
	}
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // Secure wherever there is TLS
		Name: g.cookieName(name), Value: value, Path: "/", MaxAge: maxAge,
		HttpOnly: true, Secure: g.Secure(), SameSite: http.SameSiteLaxMode,
	})
}

// SameOrigin reports whether a page of the console itself made the request. Being on the same site is
// not enough: a Spark UI may be, and user code writes its pages.
func (g Gate) SameOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return origin == g.PublicURL.Scheme+"://"+r.Host || origin == g.PublicURL.Scheme+"://"+g.PublicURL.Host
}

const actorKey = "actor"

// Actor returns the user that RequireToken or RequireSession admitted.
func Actor(c echo.Context) access.Actor {
	actor, _ := c.Get(actorKey).(access.Actor)
	return actor
}

// RequireToken admits requests with an API token.
func (g Gate) RequireToken(next echo.HandlerFunc) echo.HandlerFunc { return admit(g.Bearer, next) }

// RequireSession admits signed-in browsers. A request that may change something must come from the console.
func (g Gate) RequireSession(next echo.HandlerFunc) echo.HandlerFunc {
	return admit(func(r *http.Request) (access.Actor, error) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead && !g.SameOrigin(r) {
			actor, _ := g.Session(r)
			refusal := fault.New(fault.Forbidden, "This request did not come from the console's own pages, so it was refused.")
			g.Audit.Refused(r.Context(), audit.Act{Actor: actor, Action: "session.use"}, refusal)
			return access.Actor{}, refusal
		}
		return g.Session(r)
	}, next)
}

func admit(identify func(*http.Request) (access.Actor, error), next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		actor, err := identify(c.Request())
		if err != nil {
			return err
		}
		c.Set(actorKey, actor)
		return next(c)
	}
}
