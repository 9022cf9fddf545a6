package console

import (
	"strings"

	"github.com/labstack/echo/v4"
)

func offerCSV(c echo.Context, name string) {
	c.Response().Header().Set("Content-Type", "text/csv; charset=utf-8")
	c.Response().Header().Set("Content-Disposition", `attachment; filename="`+name+`.csv"`)
}

// asText keeps a spreadsheet from taking what a user typed for a formula.
func asText(cell string) string {
	if trimmed := strings.TrimSpace(cell); trimmed != "" && strings.ContainsAny(trimmed[:1], "=+-@") {
		return "'" + cell
	}
	return cell
}
