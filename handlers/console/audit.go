package console

import (
	"strconv"
	"time"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/web"
	"stoker/web/form"
)

func (h console) auditLog(c echo.Context) (templ.Component, error) {
	filter := query(c).AuditFilter()
	filter.Limit = form.PageSize + 1
	entries, err := h.Audit.Entries(c.Request().Context(), auth.Actor(c), filter)
	return web.AuditLog(h.frame(c), query(c), entries), err
}

// exportAudit streams every entry that matches, a page at a time.
func (h console) exportAudit(c echo.Context) error {
	filter := query(c).AuditFilter()
	filter.Limit = 2000
	rows := [][]string{{"time", "actor", "action", "target", "refused", "detail"}}
	for {
		entries, err := h.Audit.Entries(c.Request().Context(), auth.Actor(c), filter)
		if err != nil {
			return err
		}
		offerCSV(c, "stoker-audit")
		for _, e := range entries {
			rows = append(rows, []string{e.At.UTC().Format(time.RFC3339Nano), asText(e.Actor), e.Action, asText(e.Target), strconv.FormatBool(e.Refused), asText(e.Detail)})
			filter.BeforeID = e.ID
		}
		if err := writeCSV(c.Response(), rows); err != nil || len(entries) < filter.Limit {
			return err
		}
		rows = nil
	}
}
