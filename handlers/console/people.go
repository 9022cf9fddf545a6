package console

import (
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/handlers/reply"
	"stoker/internal/access"
	"stoker/internal/fault"
	"stoker/web"
	"stoker/web/form"
)

func (h console) people(c echo.Context) (p web.People, err error) {
	p = web.People{Frame: h.frame(c), Query: query(c), Kind: access.PrincipalKind(c.QueryParam("kind"))}
	if err := h.denied(c, "people.read", p.Actor.RequireAdmin("manage people")); err != nil {
		return p, err
	}
	if !slices.Contains(access.AnyKind, p.Kind) {
		p.Kind = access.User
	}
	filter := access.PrincipalFilter{Kind: p.Kind, Search: strings.TrimSpace(c.QueryParam("q")), Offset: p.Query.Offset(), Limit: form.PageSize}
	p.PrincipalPage, err = h.Identity.Principals(c.Request().Context(), p.Actor, filter)
	return p, err
}

func (h console) peopleList(c echo.Context) (templ.Component, error) {
	p, err := h.people(c)
	return web.PeopleList(p), err
}

func (h console) addPerson(c echo.Context) error {
	p, err := h.people(c)
	if err != nil {
		return err
	}
	p.Name = c.FormValue("name")
	added, err := h.Identity.CreatePrincipal(c.Request().Context(), p.Actor, p.Kind, func(added *access.Principal) error {
		if added.Name = p.Name; p.Kind == access.ServicePrincipal {
			added.Name, added.DisplayName = "", p.Name
		}
		return nil
	})
	if err != nil {
		var status int
		p.Refusal, status = reply.Refusal(c.Request(), err)
		return show(c, status, web.PeopleList(p))
	}
	return redirect(c, web.PersonPath(added.ID))
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func (h console) personPage(c echo.Context) (err error) {
	ctx, page := c.Request().Context(), web.Person{Frame: h.frame(c)}
	if err := h.denied(c, "people.read", page.Actor.RequireAdmin("manage people")); err != nil {
		return err
	}
	if page.Principal, err = h.Identity.Principal(ctx, page.Actor, "", number(c.Param("id"))); err != nil {
		return err
	}
	if page.Directory, err = h.Identity.Directory(ctx, page.Actor); err != nil {
		return err
	}
	var status int
	if page.Tokens, status, err = h.tokens(c, page.ID, page.Name); err != nil {
		return err
	}
	return show(c, status, web.PersonPage(page))
}

func (h console) changePerson(c echo.Context) error {
	ctx, actor := c.Request().Context(), auth.Actor(c)
	directory, err := h.Identity.Directory(ctx, actor)
	if err != nil {
		return err
	}
	var chosen access.Link
	for _, r := range directory {
		if web.PrincipalChoice(r) == c.FormValue("principal") {
			chosen.Ref = r
		}
	}
	entitlement := access.Entitlement(c.QueryParam("entitlement"))
	isRemoved := func(link access.Link) bool { return link.ID == number(c.QueryParam("id")) }
	_, err = h.Identity.UpdatePrincipal(ctx, actor, "", number(c.Param("id")), func(p *access.Principal) error {
		switch action := c.QueryParam("action"); action {
		case "activate", "deactivate":
			p.Active = action == "activate"
		case "entitle":
			p.Entitlements = append(p.Entitlements, entitlement)
		case "withhold":
			p.Entitlements = slices.DeleteFunc(p.Entitlements, func(held access.Entitlement) bool { return held == entitlement })
		case "add-group":
			p.Groups = append(p.Groups, chosen)
		case "remove-group":
			p.Groups = slices.DeleteFunc(p.Groups, isRemoved)
		case "add-member":
			p.Members = append(p.Members, chosen)
		case "remove-member":
			p.Members = slices.DeleteFunc(p.Members, isRemoved)
		default:
			return fault.New(fault.Invalid, "There is no action %.40q.", action)
		}
		return nil
	})
	return reload(c, err)
}

func (h console) deletePerson(c echo.Context) error {
	return proceed(c, "/people", h.Identity.DeletePrincipal(c.Request().Context(), auth.Actor(c), "", number(c.Param("id"))))
}
