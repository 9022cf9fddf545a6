package api

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/identity"
)

func (a api) tokenRoutes(g *echo.Group, prefix string) {
	g.GET(prefix+"token/list", func(c echo.Context) error { return a.listTokens(c, auth.Actor(c).ID) })
	g.POST(prefix+"token/create", a.createToken)
	g.POST(prefix+"token/delete", a.revokeToken)

	g.GET(prefix+"token-management/tokens", func(c echo.Context) error { return a.listTokens(c, 0) })
	g.GET(prefix+"token-management/tokens/:id", a.getToken)
	g.DELETE(prefix+"token-management/tokens/:id", a.revokeToken)
	g.POST(prefix+"token-management/on-behalf-of/tokens", a.createToken)
}

func wireToken(token access.Credential) object {
	const never = -1
	return object{
		"token_id": token.ID, "comment": token.Comment, "owner_id": token.UserID, "created_by_id": token.UserID, "created_by_username": token.User,
		"creation_time": millis(token.CreatedAt), "expiry_time": cmp.Or(millis(token.ExpiresAt), never),
	}
}

func (a api) listTokens(c echo.Context, userID int64) error {
	var request struct {
		UserID int64  `json:"created_by_id"`
		User   string `json:"created_by_username"`
	}
	if err := decodeQuery(c, &request); err != nil {
		return err
	}
	tokens, err := a.Identity.Tokens(c.Request().Context(), auth.Actor(c), cmp.Or(userID, request.UserID))
	tokens = slices.DeleteFunc(tokens, func(token access.Credential) bool {
		return request.User != "" && !strings.EqualFold(token.User, request.User)
	})
	return list(c, "token_infos", tokens, wireToken, err)
}

func (a api) getToken(c echo.Context) error {
	tokens, err := a.Identity.Tokens(c.Request().Context(), auth.Actor(c), 0)
	for _, token := range tokens {
		if token.ID == c.Param("id") {
			return c.JSON(http.StatusOK, object{"token_info": wireToken(token)})
		}
	}
	return cmp.Or(err, fault.New(fault.NotFound, "Token %.100s does not exist", c.Param("id")))
}

func (a api) createToken(c echo.Context) error {
	var request struct {
		Comment       string        `json:"comment"`
		Lifetime      compute.Count `json:"lifetime_seconds"`
		ApplicationID string        `json:"application_id"`
		Scopes        []string      `json:"scopes"`
	}
	if _, err := decodeBody(c, &request); err != nil {
		return err
	}
	if strings.Contains(c.Path(), "on-behalf-of") && request.ApplicationID == "" {
		return fault.Problems{{Field: "application_id", Message: "is required"}}.Err()
	}
	if len(request.Scopes) > 0 {
		return fault.Problems{{Field: "scopes", Message: "a token has all of its owner's rights; for fewer, use a service principal"}}.Err()
	}
	secret, token, err := a.Identity.CreateToken(c.Request().Context(), auth.Actor(c), identity.TokenRequest{
		Comment: request.Comment, Lifetime: time.Duration(request.Lifetime) * time.Second, ServicePrincipal: request.ApplicationID,
	})
	return answer(c, object{"token_value": secret, "token_info": wireToken(token)}, err)
}

func (a api) revokeToken(c echo.Context) error {
	var request struct {
		TokenID string `json:"token_id"`
	}
	if _, err := decodeBody(c, &request); err != nil {
		return err
	}
	return done(c, a.Identity.RevokeToken(c.Request().Context(), auth.Actor(c), cmp.Or(c.Param("id"), request.TokenID)))
}
