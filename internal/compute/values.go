package compute

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Count is a whole number, which people also write as text.
type Count int

// UnmarshalJSON accepts 2, 2.0 and "2".
func (c *Count) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	text, _ := ScalarText(data)
	n, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimSpace(text), ".0"), 10, 32)
	if err != nil {
		return fmt.Errorf("must be a whole number, not %.40s", data)
	}
	*c = Count(n)
	return nil
}

// Flag is a boolean, which people also write as text.
type Flag bool

// UnmarshalJSON accepts true, "true" and "True".
func (f *Flag) UnmarshalJSON(data []byte) error {
	text, _ := ScalarText(data)
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true":
		*f = true
	case "false":
		*f = false
	case "null":
	default:
		return fmt.Errorf("must be true or false, not %.40s", data)
	}
	return nil
}

// On reports whether a flag that may be left out is true.
func (f *Flag) On() bool { return f != nil && bool(*f) }

// Settings maps names to text. A number or boolean stands for its spelling.
type Settings map[string]string

// UnmarshalJSON accepts any scalar as a value, and leaves out nulls.
func (s *Settings) UnmarshalJSON(data []byte) error {
	var fields Fields
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	*s = Settings{}
	for name, raw := range fields {
		text, ok := ScalarText(raw)
		if !ok {
			return fmt.Errorf("the value of %q must be text, a number or a boolean", name)
		}
		if string(raw) != "null" {
			(*s)[name] = text
		}
	}
	return nil
}

// Under returns these settings with others on top.
func (s Settings) Under(others Settings) Settings {
	merged := Settings{}
	maps.Copy(merged, s)
	maps.Copy(merged, others)
	return merged
}

// Names returns the names in order.
func (s Settings) Names() []string { return slices.Sorted(maps.Keys(s)) }

// ScalarText returns a JSON string's content, or the spelling of a number or a boolean.
func ScalarText(raw []byte) (text string, ok bool) {
	if raw[0] == '"' {
		err := json.Unmarshal(raw, &text)
		return text, err == nil
	}
	return string(raw), raw[0] != '{' && raw[0] != '['
}

func (s Settings) positive(name string) (int, bool) {
	n, err := strconv.Atoi(strings.TrimSpace(s[name]))
	return n, err == nil && n > 0
}

func isTrue(value string) bool { return strings.EqualFold(strings.TrimSpace(value), "true") }
