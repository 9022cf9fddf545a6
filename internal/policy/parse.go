package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

// Definition holds one rule for each attribute path that it limits.
type Definition map[string]Rule

// Paths returns the paths in order.
func (d Definition) Paths() []string { return slices.Sorted(maps.Keys(d)) }

// MaxBytes is the longest that a definition may be.
const MaxBytes = 100 << 10

// olderTypes are the names that two types had until 2020.
var olderTypes = map[Type]Type{"whitelist": Allowlist, "blacklist": Blocklist}

// Parse reads a definition. A problem is named for its rule's path, or for "definition" itself.
func Parse(text string) (definition Definition, problems fault.Problems) {
	definition = Definition{}
	if len(text) > MaxBytes {
		return definition, fault.Problems{{Field: "definition", Message: fmt.Sprintf("must be at most %d KiB", MaxBytes>>10)}}
	}
	rules, err := compute.ParseFields([]byte(text))
	if err != nil {
		return definition, fault.Problems{{Field: "definition", Message: err.Error()}}
	}
	written := countKeys(text)
	for _, path := range slices.Sorted(maps.Keys(rules)) {
		rule, err := parseRule(rules[path])
		if _, twice := definition[canonical(path)]; twice {
			err = fmt.Errorf("is a second rule for %s", canonical(path))
		} else if written[path] > 1 {
			err = errors.New("has two rules; an attribute takes one")
		}
		if err != nil {
			problems.Add("definition."+path, "%v", err)
			continue
		}
		definition[canonical(path)] = rule
	}
	return definition, problems
}

// countKeys says how often an object has each key, which decoding hides by keeping only the last.
func countKeys(text string) map[string]int {
	counts := map[string]int{}
	_, members, _ := strings.Cut(text, "{")
	decoder := json.NewDecoder(strings.NewReader("{" + members))
	_, _ = decoder.Token()
	for decoder.More() {
		key, _ := decoder.Token()
		if decoder.Decode(new(json.RawMessage)) != nil {
			break
		}
		counts[fmt.Sprint(key)]++
	}
	return counts
}

// scalar is a string, a number or a boolean, as text.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	text, ok := compute.ScalarText(data)
	if *s = scalar(text); !ok || string(data) == "null" {
		return fmt.Errorf("%.40s is not text, a number or a boolean", data)
	}
	return nil
}

// written is a rule as it stands in a definition.
type written struct {
	Type     Type         `json:"type"`
	Value    *scalar      `json:"value"`
	Values   []scalar     `json:"values"`
	Pattern  *string      `json:"pattern"`
	Min      *scalar      `json:"minValue"`
	Max      *scalar      `json:"maxValue"`
	Default  *scalar      `json:"defaultValue"`
	Optional compute.Flag `json:"isOptional"`
	Hidden   compute.Flag `json:"hidden"`
}

func parseRule(raw json.RawMessage) (Rule, error) {
	var w written
	decoder := json.NewDecoder(strings.NewReader(string(raw)))
	decoder.DisallowUnknownFields() // a mistyped "maxValue" would otherwise lift the limit
	if err := decoder.Decode(&w); err != nil {
		if _, mismatch := errors.AsType[*json.UnmarshalTypeError](err); mismatch {
			return Rule{}, errors.New(`must be a rule such as {"type": "allowlist", "values": ["a", "b"]}`)
		}
		return Rule{}, errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	rule := Rule{Type: Type(strings.ToLower(string(w.Type))), Default: (*string)(w.Default), Optional: bool(w.Optional), Hidden: bool(w.Hidden)}
	rule.Type = cmp.Or(olderTypes[rule.Type], rule.Type)
	if !slices.Contains(Types, rule.Type) {
		return rule, fmt.Errorf("there is no type %.40q; choose fixed, forbidden, allowlist, blocklist, regex, range or unlimited", w.Type)
	}

	if fields, _ := compute.ParseFields(raw); rule.Type == Range && (string(fields["minValue"]) == "null" || string(fields["maxValue"]) == "null") {
		return rule, errors.New("a range's bounds are numbers, not null; leave one out for no bound")
	}
	isList := rule.Type == Allowlist || rule.Type == Blocklist
	for _, part := range []struct {
		name           string
		given, belongs bool
	}{
		{"value", w.Value != nil, rule.Type == Fixed}, {"values", w.Values != nil, isList}, {"pattern", w.Pattern != nil, rule.Type == Regex},
	} {
		if part.belongs && !part.given {
			return rule, fmt.Errorf("a %s rule needs %q", rule.Type, part.name)
		} else if part.given && !part.belongs {
			return rule, fmt.Errorf("a %s rule takes no %q", rule.Type, part.name)
		}
	}
	if w.Value != nil {
		w.Values = []scalar{*w.Value}
	}
	for _, value := range w.Values {
		rule.Values = append(rule.Values, string(value))
	}
	if w.Pattern != nil {
		return rule, errors.Join(rule.setPattern(*w.Pattern), rule.setBounds(w.Min, w.Max))
	}
	return rule, rule.setBounds(w.Min, w.Max)
}

func (r *Rule) setPattern(pattern string) (err error) {
	// It is compiled alone first, or one such as "a)|(b" could slip its anchors.
	if _, err = regexp.Compile(pattern); err == nil {
		r.Pattern = pattern
		r.pattern, err = regexp.Compile(`\A(?:` + pattern + `)\z`)
	}
	if err != nil {
		return fmt.Errorf("%w (patterns are RE2, which has no look-ahead or back-references)", err)
	}
	return nil
}

func (r *Rule) setBounds(least, most *scalar) error {
	for bound, text := range map[**float64]*scalar{&r.Min: least, &r.Max: most} {
		if text == nil {
			continue
		}
		n, ok := number(string(*text))
		if r.Type != Range {
			return fmt.Errorf("a %s rule takes no minValue or maxValue", r.Type)
		} else if !ok {
			return fmt.Errorf("a range's bounds are numbers, not %.40q", *text)
		}
		*bound = &n
	}
	if r.Min != nil && r.Max != nil && *r.Min > *r.Max {
		return errors.New("minValue is above maxValue")
	}
	return nil
}

// Merge returns a definition's text with the rules of another in place of its own.
func Merge(base, overrides string) (string, error) {
	rules, err := compute.ParseFields([]byte(base))
	if err != nil {
		return "", err
	}
	replacements, err := compute.ParseFields([]byte(overrides))
	maps.Copy(rules, replacements)
	merged, _ := json.MarshalIndent(rules, "", "  ")
	return string(merged), err
}
