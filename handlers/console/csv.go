package console

import (
	"bytes"
	"encoding/csv"
	"io"
	"strings"

	"github.com/labstack/echo/v4"
)

func offerCSV(c echo.Context, name string) {
	c.Response().Header().Set("Content-Type", "text/csv; charset=utf-8")
	c.Response().Header().Set("Content-Disposition", `attachment; filename="`+name+`.csv"`)
}

func writeCSV(w io.Writer, records [][]string) error {
	var text bytes.Buffer
	out := csv.NewWriter(&text)
	for _, record := range records {
		if len(record) == 1 && record[0] == "" { // readers would skip the empty line
			out.Flush()
			text.WriteString(`""`)
		}
		_ = out.Write(record)
	}
	out.Flush()
	_, err := text.WriteTo(w)
	return err
}

// asText keeps a spreadsheet from taking what a user typed for a formula.
func asText(cell string) string {
	if trimmed := strings.TrimSpace(cell); trimmed != "" && strings.ContainsAny(trimmed[:1], "=+-@") {
		return "'" + cell
	}
	return cell
}
