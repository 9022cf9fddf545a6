package api

import (
	"cmp"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/internal/access"
	"stoker/internal/compute"
)

func (a api) tokenRoutes(g *echo.Group, prefix string) {
	g.GET(prefix+"list", a.listTokens)
	g.POST(prefix+"create", a.createToken)
	g.POST(prefix+"delete", a.revokeToken)
}

func wireToken(token access.Credential) object {
	const never = -1
	return object{
		"token_id": token.ID, "comment": token.Comment,
		"creation_time": millis(token.CreatedAt), "expiry_time": cmp.Or(millis(token.ExpiresAt), never),
	}
}

func (a api) listTokens(c echo.Context) error {
	tokens, err := a.Identity.Tokens(c.Request().Context(), auth.Actor(c))
	if err != nil {
		return err
	}
	infos := []object{}
	for _, token := range tokens {
		infos = append(infos, wireToken(token))
	}
	return c.JSON(http.StatusOK, object{"token_infos": infos})
}

func (a api) createToken(c echo.Context) error {
	var request struct {
		Comment  string        `json:"comment"`
		Lifetime compute.Count `json:"lifetime_seconds"`
	}
	if _, err := decodeBody(c, &request); err != nil {
		return err
	}
	secret, token, err := a.Identity.CreateToken(c.Request().Context(), auth.Actor(c), request.Comment, time.Duration(request.Lifetime)*time.Second)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, object{"token_value": secret, "token_info": wireToken(token)})
}

func (a api) revokeToken(c echo.Context) error {
	var request struct {
		TokenID string `json:"token_id"`
	}
	if _, err := decodeBody(c, &request); err != nil {
		return err
	}
	return done(c, a.Identity.RevokeToken(c.Request().Context(), auth.Actor(c), request.TokenID))
}
