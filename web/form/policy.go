package form

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/internal/policy"
	"stoker/provisioner/policies"
)

// Policy is the form for creating, cloning and editing a policy.
type Policy struct {
	Name, Description, MaxPerUser string
	FamilyID, Libraries           string
	// JSON is the definition, or with a family the overrides. In the rules view it is the text that the
	// rows came from, which is saved unchanged unless they were.
	JSON    string
	Rows    []Row
	View    string // JSONView, or empty for rules
	Version string
}

// Row is one rule.
type Row struct {
	Path, Type, Value, Default string
	Optional, Hidden           bool
}

func (f *Policy) inputs() map[string]*string {
	return map[string]*string{
		"name": &f.Name, "description": &f.Description, "max_clusters_per_user": &f.MaxPerUser,
		"policy_family_id": &f.FamilyID, "definition": &f.JSON, "view": &f.View, "version": &f.Version, "libraries": &f.Libraries,
	}
}

// RowInput returns the name of one input of a row.
func RowInput(row int, part string) string { return fmt.Sprintf("rule-%d-%s", row, part) }

// ParsePolicy reads a posted form.
func ParsePolicy(values url.Values) (f Policy) {
	for name, field := range f.inputs() {
		*field = values.Get(name)
	}
	for i := 0; values.Has(RowInput(i, "path")); i++ {
		part := func(name string) string { return values.Get(RowInput(i, name)) }
		f.Rows = append(f.Rows, Row{trim(part("path")), part("type"), part("value"), part("default"), part("optional") != "", part("hidden") != ""})
	}
	return f
}

// ShowPolicy fills the form from a stored policy.
func ShowPolicy(p policy.Policy) Policy {
	f := Policy{Name: p.Name, Description: p.Description, FamilyID: p.FamilyID, JSON: p.Definition, Version: strconv.Itoa(p.Version)}
	if p.FamilyID != "" {
		f.JSON = p.Overrides
	}
	if p.MaxClustersPerUser > 0 {
		f.MaxPerUser = strconv.Itoa(p.MaxClustersPerUser)
	}
	for _, library := range p.Libraries {
		f.Libraries += WriteLibrary(library) + "\n"
	}
	f.View = JSONView
	f, _ = f.InView("")
	return f
}

// InView returns the form in the rules view or the JSON view, unless that would lose what cannot be read.
func (f Policy) InView(view string) (Policy, fault.Problems) {
	text, problems := f.definition()
	rules, unreadable := policy.Parse(text)
	if view != JSONView {
		problems = append(problems, unreadable...)
	}
	if len(problems) == 0 {
		f.JSON, f.Rows, f.View = text, rowsOf(rules), view
	}
	return f, problems
}

func rowsOf(rules policy.Definition) []Row {
	rows := []Row{}
	for _, path := range rules.Paths() {
		rule := rules[path]
		row := Row{Path: path, Type: string(rule.Type), Value: rule.Pattern, Optional: rule.Optional, Hidden: rule.Hidden}
		switch rule.Type {
		case policy.Fixed:
			row.Value = rule.Values[0]
		case policy.Allowlist, policy.Blocklist:
			row.Value = formatList(rule.Values)
		case policy.Range:
			row.Value = bound(rule.Min) + ".." + bound(rule.Max)
		default:
		}
		if rule.Default != nil {
			row.Default = *rule.Default
		}
		row.Value, row.Default = oneLine(row.Value), oneLine(row.Default)
		rows = append(rows, row)
	}
	return rows
}

// oneLine is what a browser leaves of a text in an input.
var oneLine = strings.NewReplacer("\r", "", "\n", "").Replace

// writtenRules returns each rule of a definition as it is written, by the row that shows it.
func writtenRules(definition string) map[Row]json.RawMessage {
	written := map[Row]json.RawMessage{}
	rules, _ := compute.ParseFields([]byte(definition))
	for path, rule := range rules {
		one, _ := json.Marshal(compute.Fields{path: rule})
		parsed, _ := policy.Parse(string(one))
		for _, row := range rowsOf(parsed) {
			written[row] = rule
		}
	}
	return written
}

func bound(n *float64) string {
	if n == nil {
		return ""
	}
	return strconv.FormatFloat(*n, 'f', -1, 64)
}

// formatList joins values by commas, or writes a JSON array if they would not survive that.
func formatList(values []string) string {
	if plain := strings.Join(values, ", "); slices.Equal(parseList(plain), values) {
		return plain
	}
	array, _ := json.Marshal(values)
	return string(array)
}

func parseList(text string) (values []string) {
	if json.Unmarshal([]byte(text), &values) == nil {
		return values
	}
	values = nil
	for value := range strings.SplitSeq(text, ",") {
		if value = trim(value); value != "" {
			values = append(values, value)
		}
	}
	return values
}

// definition returns the JSON that the form stands for.
func (f Policy) definition() (string, fault.Problems) {
	rows := slices.DeleteFunc(slices.Clone(f.Rows), func(row Row) bool { return row.Path == "" && row.Value == "" })
	if original, _ := policy.Parse(f.JSON); f.View == JSONView || slices.Equal(rows, rowsOf(original)) {
		return f.JSON, nil
	}
	var problems fault.Problems
	rules, written := map[string]any{}, writtenRules(f.JSON)
	for _, row := range rows {
		var rule any
		rule, complaint := row.rule()
		if untouched, is := written[row]; is { // a row cannot show everything, such as a default that is empty
			rule = untouched
		}
		switch {
		case row.Path == "":
			problems.Add("definition", "a rule needs an attribute")
		case rules[row.Path] != nil:
			problems.Add("definition."+row.Path, "has two rules; an attribute takes one")
		case complaint != "":
			problems.Add("definition."+row.Path, "%s", complaint)
		}
		rules[row.Path] = rule
	}
	return Indented(rules), problems
}

func (r Row) rule() (rule map[string]any, complaint string) {
	rule = map[string]any{"type": r.Type}
	switch policy.Type(r.Type) {
	case policy.Fixed:
		rule["value"] = policy.Typed(r.Path, r.Value)
	case policy.Allowlist, policy.Blocklist:
		values := []any{}
		for _, value := range parseList(r.Value) {
			values = append(values, policy.Typed(r.Path, value))
		}
		rule["values"] = values
	case policy.Regex:
		rule["pattern"] = r.Value
	case policy.Range:
		least, most, isRange := strings.Cut(r.Value, "..")
		if !isRange {
			complaint = "a range is written 1..10, ..10 or 1.."
		}
		for name, text := range map[string]string{"minValue": trim(least), "maxValue": trim(most)} {
			if text != "" {
				rule[name] = policy.Typed(policy.DBUsPerHour, text)
			}
		}
	default:
		if trim(r.Value) != "" {
			complaint = "a rule of this type takes no value"
		}
	}
	if r.Default != "" {
		rule["defaultValue"] = policy.Typed(r.Path, r.Default)
	}
	for name, set := range map[string]bool{"isOptional": r.Optional, "hidden": r.Hidden} {
		if set {
			rule[name] = true
		}
	}
	return rule, complaint
}

// Draft returns the policy that the form describes.
func (f Policy) Draft() policies.Draft {
	draft := policies.Draft{Name: f.Name, Description: f.Description, FamilyID: f.FamilyID}
	draft.Version, _ = strconv.Atoi(f.Version)
	if draft.Definition, draft.Problems = f.definition(); f.FamilyID != "" {
		draft.Definition, draft.Overrides = "", draft.Definition
	}
	for _, line := range lines(f.Libraries) {
		if library, err := ReadLibrary(line); err != nil {
			draft.Problems.Add("libraries", "%v", err)
		} else {
			draft.Libraries = append(draft.Libraries, library)
		}
	}
	if text := trim(f.MaxPerUser); text != "" {
		if limit, err := strconv.Atoi(text); err == nil {
			draft.MaxClustersPerUser = &limit
		} else {
			draft.Problems.Add("max_clusters_per_user", "must be a whole number, or empty for no limit")
		}
	}
	return draft
}
