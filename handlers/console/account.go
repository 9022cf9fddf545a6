package console

import (
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/handlers/reply"
	"stoker/internal/fault"
	"stoker/web"
)

const day = 24 * time.Hour

func (h console) signIn(c echo.Context) error {
	problem, status := "", http.StatusOK
	if code := c.QueryParam("code"); code != "" {
		session, err := h.Identity.SignIn(c.Request().Context(), code)
		if err == nil {
			h.Gate.SetSession(c.Response(), session)
			return redirect(c, "/clusters")
		}
		var refusal *fault.Error
		refusal, status = reply.Refusal(c.Request(), err)
		problem = refusal.Message
	}
	if _, err := h.Gate.Session(c.Request()); err == nil {
		return redirect(c, "/clusters")
	}
	return show(c, status, web.SignIn(problem))
}

func (h console) signOut(c echo.Context) error {
	if err := h.Identity.SignOut(c.Request().Context(), h.Gate.SessionSecret(c.Request())); err != nil {
		return err
	}
	h.Gate.SetSession(c.Response(), "")
	return redirect(c, "/login")
}

func (h console) listTokens(c echo.Context) error {
	return h.showTokens(c, http.StatusOK, web.Tokens{})
}

func (h console) showTokens(c echo.Context, status int, page web.Tokens) (err error) {
	page.Frame = h.frame(c)
	if page.Tokens, err = h.Identity.Tokens(c.Request().Context(), page.Actor); err != nil {
		return err
	}
	return show(c, status, web.TokenList(page))
}

func (h console) createToken(c echo.Context) error {
	days, err := strconv.ParseInt(c.FormValue("lifetime_days"), 10, 16)
	if err != nil {
		return fault.New(fault.Invalid, "The token's lifetime must be a number of days.")
	}
	secret, _, err := h.Identity.CreateToken(c.Request().Context(), auth.Actor(c), c.FormValue("comment"), time.Duration(days)*day)
	if err != nil {
		refusal, status := reply.Refusal(c.Request(), err)
		return h.showTokens(c, status, web.Tokens{Comment: c.FormValue("comment"), Refusal: refusal})
	}
	return h.showTokens(c, http.StatusOK, web.Tokens{Secret: secret})
}

func (h console) revokeToken(c echo.Context) error {
	if err := h.Identity.RevokeToken(c.Request().Context(), auth.Actor(c), c.Param("id")); err != nil {
		return err
	}
	return redirect(c, "/tokens")
}
