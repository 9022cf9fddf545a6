package form

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"stoker/internal/compute"
)

// syntax is a way of writing settings, one a line. A name or a value that would not survive as it is
// goes in double quotes, as a JSON string.
type syntax struct {
	separator string // the one that is written
	spaces    bool   // whether spaces also separate
	prefix    string // what people paste before a line
	example   string
}

var (
	confSyntax = syntax{separator: " ", spaces: true, prefix: "--conf ", example: "spark.sql.ansi.enabled false"}
	envSyntax  = syntax{separator: "=", prefix: "export ", example: "NAME=value"}
	tagSyntax  = syntax{separator: "=", example: "team=analytics"}
)

func (s syntax) separates(r rune) bool { return r == '=' || s.spaces && unicode.IsSpace(r) }

func (s syntax) format(settings compute.Settings) string {
	var lines []string
	for _, name := range settings.Names() {
		value := settings[name]
		if isFragile(name) || strings.ContainsFunc(name, s.separates) || strings.HasPrefix(name, "#") || s.prefix != "" && strings.HasPrefix(name+" ", s.prefix) {
			name = quote(name)
		}
		if isFragile(value) || strings.HasPrefix(value, "=") {
			value = quote(value)
		}
		lines = append(lines, name+s.separator+value)
	}
	return strings.Join(lines, "\n")
}

func isFragile(text string) bool {
	return text == "" || text != trim(text) || strings.ContainsAny(text[:1], `"'`) || strings.ContainsFunc(text, unicode.IsControl)
}

func quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSpace(quoted.String())
}

func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
}

// parse returns the settings that it could read, and a complaint about the lines that it could not.
func (s syntax) parse(text string) (settings compute.Settings, complaint string) {
	settings = compute.Settings{}
	var complaints []string
	for i, line := range strings.Split(text, "\n") {
		line = trim(strings.TrimPrefix(trim(line), s.prefix))
		if line == "" || line[0] == '#' {
			continue
		}
		name, value, ok := s.split(line)
		if earlier, repeated := settings[name]; !ok {
			complaints = append(complaints, fmt.Sprintf("line %d needs a name and a value, as in “%s”", i+1, s.example))
		} else if repeated && earlier != value {
			complaints = append(complaints, fmt.Sprintf("line %d sets %s a second time", i+1, name))
		} else {
			settings[name] = value
		}
	}
	return settings, strings.Join(complaints, "; ")
}

func (s syntax) split(line string) (name, value string, ok bool) {
	end := strings.IndexFunc(line, s.separates)
	if quoted, err := strconv.QuotedPrefix(line); err == nil && line[0] == '"' {
		end = len(quoted)
	}
	if end <= 0 || end == len(line) {
		return "", "", false
	}
	return unquote(trim(line[:end])), unquote(trim(strings.TrimPrefix(trim(line[end:]), "="))), true
}

// unquote also takes off the single quotes of a shell.
func unquote(text string) string {
	var unquoted string
	if strings.HasPrefix(text, `"`) && json.Unmarshal([]byte(text), &unquoted) == nil {
		return unquoted
	}
	if len(text) >= 2 && text[0] == '\'' && strings.IndexByte(text[1:], '\'') == len(text)-2 {
		return text[1 : len(text)-1]
	}
	return text
}
