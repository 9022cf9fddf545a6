package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

// Subject is a cluster as a policy sees it.
type Subject struct {
	Catalog compute.Catalog
	Spec    compute.Spec
	Creator string
	IsJob   bool
	Drivers int // more than one once a shared cluster has more users
}

// SubjectOf returns a stored cluster as it stands.
func SubjectOf(catalog compute.Catalog, c compute.Cluster) Subject {
	return Subject{Catalog: catalog, Spec: c.Spec, Creator: c.Creator, IsJob: c.Source == compute.FromJob, Drivers: c.Drivers()}
}

// attribute is a value that a cluster really has. An implied one is what leaving the field out gives,
// so it breaks no forbidden rule; but every other rule sees it, and none is dodged by omission.
type attribute struct {
	text    string
	implied bool
}

// submitted returns a spec's fields by path, as they were sent.
func submitted(spec compute.Spec) map[string]attribute {
	attributes := map[string]attribute{}
	var walk func(path string, raw json.RawMessage)
	walk = func(path string, raw json.RawMessage) {
		var object compute.Fields
		var array []json.RawMessage
		if json.Unmarshal(raw, &object) != nil && json.Unmarshal(raw, &array) != nil {
			text, _ := compute.ScalarText(raw)
			attributes[canonical(path)] = attribute{text: text}
		}
		for name, inner := range object {
			walk(path+"."+name, inner)
		}
		for i, inner := range array {
			walk(path+"."+strconv.Itoa(i), inner)
		}
	}
	for name, raw := range spec.Fields() {
		if !strings.Contains(name, ".") { // it would pass for the field that it spells
			walk(name, raw)
		}
	}
	for _, kind := range []string{"dbfs", "volumes", "s3"} {
		if destination, set := attributes["cluster_log_conf."+kind+".destination"]; set {
			attributes["cluster_log_conf.type"], attributes["cluster_log_conf.path"] = attribute{text: strings.ToUpper(kind)}, destination
		}
	}
	if region, set := attributes["cluster_log_conf.s3.region"]; set {
		attributes["cluster_log_conf.region"] = region
	}
	return attributes
}

func (s Subject) attributes() map[string]attribute {
	spec, defaults := s.Catalog.WithDefaults(s.Spec), s.Catalog.WithDefaults(compute.Spec{})
	attributes := submitted(spec)
	most, kind := spec.Workers(), "all-purpose"
	maps.Copy(attributes, sizeAttributes(most))
	if spec.Autoscale != nil {
		most = int(spec.Autoscale.MaxWorkers)
		delete(attributes, numWorkers)
	}
	pooled := spec.InstancePoolID != "" // so its node types are not of its choosing
	if pooled && (spec.DriverInstancePoolID == "" || spec.DriverInstancePoolID == spec.InstancePoolID) {
		attributes["driver_instance_pool_id"] = attribute{spec.InstancePoolID, true}
	}
	if s.IsJob {
		kind, s.Catalog.ForJobs = "job", true
	}
	dbus := s.Catalog.Blueprint(spec).Footprint(max(1, s.Drivers), most).DBUPerHour
	maps.Copy(attributes, map[string]attribute{
		"spark_version":       {spec.SparkVersion, spec.SparkVersion == defaults.SparkVersion},
		"node_type_id":        {spec.NodeTypeID, s.Catalog.SameType(spec.NodeTypeID, defaults.NodeTypeID) || pooled},
		"driver_node_type_id": {spec.DriverNodeTypeID, spec.DriverNodeTypeID == spec.NodeTypeID || pooled},
		accessMode:            {cmp.Or(spec.DataSecurityMode, string(spec.Mode())), spec.Mode() == compute.Shared},
		"runtime_engine":      {cmp.Or(spec.RuntimeEngine, "STANDARD"), spec.RuntimeEngine == ""},
		idleLimit:             {strconv.Itoa(int(spec.AutoterminationMinutes)), spec.AutoterminationMinutes == 0},
		DBUsPerHour:           {text: numberText(math.Round(dbus*1e6) / 1e6)},
		ClusterType:           {text: kind},
	})
	if s.Catalog.AsksForComet(spec) { // by its key too
		attributes["runtime_engine"] = attribute{text: compute.CometEngine}
	}
	if s.Catalog.RuntimeOf(spec).ML { // likewise
		attributes["use_ml_runtime"] = attribute{text: "true"}
	}
	if user := spec.DedicatedTo(s.Creator); user != "" {
		attributes["single_user_name"] = attribute{user, spec.SingleUserName == ""}
	}
	return attributes
}

// Check returns every way in which a cluster breaks the definition, by path.
func (d Definition) Check(s Subject) (violations fault.Problems) {
	attributes := s.attributes()
	if _, ruled := d["use_ml_runtime"]; !ruled && s.Spec.UseMLRuntime.On() { // it chooses another runtime than the key names
		attributes["spark_version"] = attribute{text: s.Catalog.RuntimeOf(s.Spec).Key}
	}
	// Add would stop at its limit, and callers look for one violation among all.
	broken := func(path, message string) {
		violations = append(violations, fault.Problem{Field: path, Message: message})
	}
	for _, path := range slices.Sorted(maps.Keys(attributes)) {
		if rule, ruled := d.ruleFor(path); ruled && !allows(s.Catalog, path, rule, attributes[path]) {
			broken(path, fmt.Sprintf("must %.2000s, but is %s", rule.Demand(), shown(path, attributes[path].text)))
		}
	}
	for _, path := range d.Paths() {
		_, present := attributes[path]
		if rule := d[path]; !present && rule.required(path) {
			broken(path, "is missing, and must "+rule.Demand())
		}
	}
	var ofSize fault.Problems
	d.checkSize(s.Spec, &ofSize)
	return append(violations, slices.DeleteFunc(ofSize, func(p fault.Problem) bool { return violations.Has(p.Field) })...)
}

func shown(path, text string) string {
	if path == idleLimit && text == "0" {
		return "0, which means never"
	}
	return fmt.Sprintf("%.80s", cmp.Or(text, "empty"))
}

// Requires reports whether a cluster must have an attribute.
func (d Definition) Requires(path string) bool {
	rule, ruled := d[path]
	return ruled && rule.required(path)
}

// required reports whether the rule is broken by a cluster that lacks its attribute.
func (r Rule) required(path string) bool {
	isSize := path == numWorkers || path == minWorkers || path == maxWorkers // a size has either form: see checkSize
	isFalse := r.Type == Fixed && Typed(path, r.Values[0]) == false
	return r.Type != Forbidden && (r.Type == Fixed || !r.Optional) && !isSize && !isFalse && !hasWildcard(path) && matchesAField(path, r)
}

// ruleFor returns the rule that decides an attribute: its own, or else a wider one. They never combine.
func (d Definition) ruleFor(path string) (Rule, bool) {
	if rule, own := d[path]; own {
		return rule, matchesAField(path, rule)
	}
	last, ruled := "", false
	for wider, rule := range d {
		if wider >= last && covers(wider, path) && matchesAField(wider, rule) {
			last, ruled = wider, true
		}
	}
	if !ruled {
		return Rule{}, false
	}
	return d[last], true
}

// Accepts reports whether the rule for a path, if there is one, accepts a value. The form asks this of
// each choice that it might offer.
func (d Definition) Accepts(catalog compute.Catalog, path, value string) bool {
	rule, ruled := d.ruleFor(canonical(path))
	return !ruled || allows(catalog, path, rule, attribute{text: value})
}

func allows(catalog compute.Catalog, path string, rule Rule, a attribute) bool {
	switch {
	case rule.Type == Forbidden:
		return a.implied
	case compute.HoldsSecret(a.text) && (rule.Type == Blocklist || rule.Type == Regex && !strings.Contains(rule.Pattern, "secrets")):
		return false // it could stand for anything
	case path == idleLimit && a.text == "0" && rule.Type == Range && rule.Max != nil:
		// Never is longer than any maximum, unless the author allowed it in so many words.
		return rule.Optional || rule.Min != nil && *rule.Min <= 0
	case a.implied && rule.limiting() && rule.Optional && path == idleLimit:
		return true
	}
	resolved := meaning(catalog, path, a.text)
	if rule.Type == Regex && scriptPath.MatchString(path) && rule.accepts("/Workspace"+resolved, nil) {
		return true
	}
	if rule.Type == Regex && strings.HasSuffix(path, "node_type_id") && rule.accepts(a.text, nil) &&
		!slices.ContainsFunc(catalog.NodeTypes, func(t compute.NodeType) bool { return rule.accepts(t.ID, nil) }) {
		return true // it was written for a cloud's names, and not for the catalogue's
	}
	return rule.accepts(resolved, func(candidate, value string) bool {
		if rule.Type == Blocklist && path == accessMode && (strings.HasPrefix(candidate, "LEGACY_") || strings.HasSuffix(candidate, "_AUTO")) {
			return candidate == a.text // barring an old mode does not bar the one that stands in for it
		}
		candidate = meaning(catalog, path, candidate)
		if rule.Type == Blocklist && path == "spark_version" && candidate == catalog.Edition(value).Runtime {
			return true // it is the barred runtime under another key
		}
		x, isNumber := number(candidate)
		y, alsoNumber := number(value)
		return candidate == value || isNumber && alsoNumber && x == y && (numberPath.MatchString(path) || strings.HasPrefix(path, "spark_conf."))
	})
}

// meaning gives each way of writing one value the same spelling.
func meaning(catalog compute.Catalog, path, text string) string {
	switch {
	case path == "spark_version":
		if runtime, ok := catalog.Runtime(text); ok && text != "" {
			return runtime.Key
		}
	case strings.HasSuffix(path, "node_type_id"):
		if t, ok := catalog.NodeType(text); ok && text != "" {
			return t.ID
		}
	case scriptPath.MatchString(path):
		if clean, err := compute.WorkspacePath(text); err == nil {
			return clean
		}
	case path == accessMode:
		return cmp.Or(string(compute.ModeNamed(text)), text)
	case path == "cluster_log_conf.type":
		return strings.ToUpper(text)
	case strings.HasPrefix(path, "spark_conf.") || booleanPath.MatchString(path):
		// Spark trims its settings, and reads booleans in any case.
		if text = strings.TrimSpace(text); strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
			return strings.ToLower(text)
		}
	}
	return text
}

// checkSize has a rule on either form of size bound the other too, so that neither is a way around.
func (d Definition) checkSize(spec compute.Spec, violations *fault.Problems) {
	exact := func(a, b string) bool { x, _ := number(a); y, _ := number(b); return x == y }
	bound := func(rulePath string) (Rule, bool) {
		rule, ruled := d[rulePath]
		return rule, ruled && rule.Type != Forbidden
	}
	if spec.Autoscale != nil {
		if rule, ok := bound(numWorkers); ok {
			for path, n := range map[string]int{minWorkers: spec.Workers(), maxWorkers: int(spec.Autoscale.MaxWorkers)} {
				if !rule.accepts(strconv.Itoa(n), exact) {
					violations.Add(path, "must %s, as num_workers must, but is %d", rule.Demand(), n)
				}
			}
		}
		return
	}
	n := spec.Workers()
	if rule, ok := bound(maxWorkers); ok && !rule.reaches(n, +1, exact) {
		violations.Add(numWorkers, "is %d, above what autoscale.max_workers may be: it must %s", n, rule.Demand())
	}
	if rule, ok := bound(minWorkers); ok && !rule.reaches(n, -1, exact) {
		violations.Add(numWorkers, "is %d, below what autoscale.min_workers may be: it must %s", n, rule.Demand())
	}
}

// reaches reports whether the rule accepts some number of workers from n on, going up or down.
func (r Rule) reaches(n, direction int, same func(a, b string) bool) bool {
	for ; n >= 0 && n <= compute.MaxWorkers; n += direction {
		if r.accepts(strconv.Itoa(n), same) {
			return true
		}
	}
	return false
}

// AcceptsWorkers reports whether the rules on size accept some fixed number of workers in a range.
func (d Definition) AcceptsWorkers(least, most int) bool {
	for n := least; n <= most; n++ {
		var violations fault.Problems
		d.checkSize(compute.Spec{}.WithWorkers(n), &violations)
		for path, a := range sizeAttributes(n) {
			if rule, ruled := d[path]; ruled && !allows(compute.Catalog{}, path, rule, a) {
				violations.Add(path, "")
			}
		}
		if len(violations) == 0 {
			return true
		}
	}
	return false
}

func sizeAttributes(workers int) map[string]attribute {
	return map[string]attribute{
		numWorkers:       {strconv.Itoa(workers), workers == 0},
		"is_single_node": {strconv.FormatBool(workers == 0), workers > 0},
	}
}
