package console

import (
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/handlers/reply"
	"stoker/internal/fault"
	"stoker/provisioner/identity"
	"stoker/web"
)

const day = 24 * time.Hour

// tokens lists somebody's tokens, after making the one that a posted form asks for.
func (h console) tokens(c echo.Context, userID int64, servicePrincipal string) (t web.Tokens, status int, err error) {
	ctx, actor, status := c.Request().Context(), auth.Actor(c), http.StatusOK
	if c.Request().Method == http.MethodPost {
		days, err := strconv.ParseInt(c.FormValue("lifetime_days"), 10, 16)
		if err != nil {
			return t, status, fault.New(fault.Invalid, "The token's lifetime must be a number of days.")
		}
		request := identity.TokenRequest{Comment: c.FormValue("comment"), Lifetime: time.Duration(days) * day, ServicePrincipal: servicePrincipal}
		if t.Secret, _, err = h.Identity.CreateToken(ctx, actor, request); err != nil {
			t.Comment = request.Comment
			t.Refusal, status = reply.Refusal(c.Request(), err)
		}
	}
	t.Tokens, err = h.Identity.Tokens(ctx, actor, userID)
	return t, status, err
}

func (h console) ownTokens(c echo.Context) error {
	tokens, status, err := h.tokens(c, auth.Actor(c).ID, "")
	if err != nil {
		return err
	}
	return show(c, status, web.TokenList(h.frame(c), tokens))
}

func (h console) revokeToken(c echo.Context) error {
	return reload(c, h.Identity.RevokeToken(c.Request().Context(), auth.Actor(c), c.Param("id")))
}
