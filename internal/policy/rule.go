package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Type is a kind of rule.
type Type string

// The types. All but the first two are limiting rules, which make their attribute required.
const (
	Fixed     Type = "fixed"
	Forbidden Type = "forbidden"
	Allowlist Type = "allowlist"
	Blocklist Type = "blocklist"
	Regex     Type = "regex"
	Range     Type = "range"
	Unlimited Type = "unlimited"
)

// Types lists every type.
var Types = []Type{Fixed, Forbidden, Allowlist, Blocklist, Regex, Range, Unlimited}

// Rule limits one attribute. Its values are held as text, so that 2 and "2" mean the same.
type Rule struct {
	Type     Type
	Values   []string // a fixed rule has one
	Pattern  string
	Min, Max *float64
	Default  *string
	Optional bool
	Hidden   bool

	pattern *regexp.Regexp
}

func (r Rule) limiting() bool { return r.Type != Fixed && r.Type != Forbidden }

// accepts reports whether an attribute that is present may have this value.
func (r Rule) accepts(value string, same func(a, b string) bool) bool {
	listed := slices.ContainsFunc(r.Values, func(candidate string) bool { return same(candidate, value) })
	switch r.Type {
	case Fixed, Allowlist:
		return listed
	case Blocklist:
		return !listed
	case Regex:
		return r.pattern.MatchString(value)
	case Range:
		n, ok := number(value)
		return ok && (r.Min == nil || n >= *r.Min) && (r.Max == nil || n <= *r.Max)
	default:
		return r.Type == Unlimited
	}
}

var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func number(text string) (float64, bool) {
	text = strings.TrimSpace(text)
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && decimal.MatchString(text)
}

func numberText(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// Demand says what the rule asks of its attribute, as the end of a sentence that starts with "must".
func (r Rule) Demand() string {
	switch {
	case r.Type == Forbidden:
		return "not be set"
	case r.Type == Fixed:
		return "be " + r.Values[0]
	case r.Type == Allowlist:
		return "be one of " + strings.Join(r.Values, ", ")
	case r.Type == Blocklist:
		return "be none of " + strings.Join(r.Values, ", ")
	case r.Type == Regex:
		return "match " + r.Pattern
	case r.Min != nil && r.Max != nil:
		return fmt.Sprintf("be from %s to %s", numberText(*r.Min), numberText(*r.Max))
	case r.Min != nil:
		return "be at least " + numberText(*r.Min)
	case r.Max != nil:
		return "be at most " + numberText(*r.Max)
	case r.Type == Range:
		return "be a number"
	}
	return "be set"
}
