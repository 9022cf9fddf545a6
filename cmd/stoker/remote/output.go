package remote

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"stoker/internal/compute"
)

// record is an object of the API, kept as it came so that JSON output loses nothing.
type record compute.Fields

// text returns the value at a dotted path, or "".
func (r record) text(path string) string {
	name, rest, nested := strings.Cut(path, ".")
	var inner record
	switch raw := r[name]; {
	case raw == nil || string(raw) == "null":
		return ""
	case !nested:
		text, _ := compute.ScalarText(raw)
		return text
	default:
		_ = json.Unmarshal(raw, &inner)
		return inner.text(rest)
	}
}

// column is one of a table's.
type column struct {
	heading string
	cell    func(record) string
}

func field(heading, path string) column {
	return column{heading, func(r record) string { return r.text(path) }}
}

func amount(heading, path string) column {
	return column{heading, func(r record) string {
		value, _ := strconv.ParseFloat(r.text(path), 64)
		return fmt.Sprintf("%.2f", value)
	}}
}

func moment(heading, path string) column {
	return column{heading, func(r record) string {
		ms, _ := strconv.ParseInt(r.text(path), 10, 64)
		return time.UnixMilli(ms).Format(time.DateTime)
	}}
}

// narration returns where to tell people what is happening, out of the way of JSON.
func (c client) narration() io.Writer {
	if c.asJSON {
		return c.progress
	}
	return c.out
}

func (c client) printJSON(value any) error {
	encoder := json.NewEncoder(c.out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// print writes records as a table, or as a JSON array.
func (c client) print(records []record, columns ...column) error {
	if c.asJSON {
		return c.printJSON(append([]record{}, records...))
	}
	table := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	line := func(cell func(column) string) {
		cells := make([]string, len(columns))
		for i, col := range columns {
			cells[i] = strings.Join(strings.Fields(plain(cell(col))), " ")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	line(func(col column) string { return col.heading })
	for _, r := range records {
		line(func(col column) string { return col.cell(r) })
	}
	return table.Flush()
}

// plain keeps users' text from steering the terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.IsControl(r) {
			return -1
		}
		return r
	}, text)
}
