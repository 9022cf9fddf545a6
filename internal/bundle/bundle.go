// Package bundle reads job files: the YAML of a Databricks bundle, or one job's settings in YAML or JSON.
package bundle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 1 << 20

// Bundle is what one or more files hold.
type Bundle struct {
	Name     string
	Includes []string // patterns of more files to add, from the first one's folder
	Jobs     []Job

	variables   object
	target      string
	overrides   object // the target's variables
	development bool   // so schedules start out paused
}

// Job is one job of a bundle.
type Job struct {
	Key      string
	File     string // that it came from
	settings object
}

// Add reads a file.
func (b *Bundle) Add(file string, text []byte) error {
	if len(text) > MaxBytes {
		return fault.New(fault.Invalid, "A job file must be at most %d MiB.", MaxBytes>>20)
	}
	document, err := decode(text)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(names(document), func(name string) bool { return slices.Contains(sections, name) }) {
		if reply := at(document, "settings"); reply != nil { // as jobs/get gave it
			document = reply
		}
		if len(document) > 0 {
			b.Jobs = append(b.Jobs, Job{File: file, settings: document})
		}
		return nil
	}

	var problems fault.Problems
	b.Name = cmp.Or(b.Name, textOf(at(document, "bundle")["name"]))
	for _, pattern := range items(document["include"]) {
		b.Includes = append(b.Includes, textOf(pattern))
	}
	b.addVariables(document, &problems)
	for _, kind := range names(at(document, "resources")) {
		if kind != "jobs" {
			problems.Add("resources."+kind, "Stoker deploys only jobs")
		}
	}
	for _, name := range []string{"artifacts", "presets", "run_as", "permissions"} {
		if document[name] != nil {
			problems.Add(name, "Stoker does not apply this to a whole bundle; set it in each job, and build wheels beforehand")
		}
	}
	jobs, earlier := at(document, "resources", "jobs"), b.Jobs
	for _, key := range names(jobs) {
		if at(jobs, key) == nil || slices.ContainsFunc(earlier, func(j Job) bool { return j.Key == key }) {
			problems.Add("resources.jobs."+key, "must be a job's settings, under a key of its own")
		}
		b.Jobs = append(b.Jobs, Job{Key: key, File: file, settings: at(jobs, key)})
	}
	return problems.Err()
}

var sections = strings.Fields(`bundle include resources targets variables`)

// addVariables takes the defaults, and the values of the default target.
func (b *Bundle) addVariables(document object, problems *fault.Problems) {
	if b.variables == nil {
		b.variables, b.overrides = object{}, object{}
	}
	read := func(into, variables object) {
		for name, value := range variables {
			if declared, ok := value.(object); ok {
				value = declared["default"]
			}
			into[name] = value
		}
	}
	read(b.variables, at(document, "variables"))
	targets := at(document, "targets")
	for _, name := range names(targets) {
		target := at(targets, name)
		if target["default"] != true && len(targets) > 1 {
			continue
		}
		b.target = name
		read(b.overrides, at(target, "variables"))
		for _, field := range []string{"resources", "presets", "run_as", "permissions", "artifacts"} {
			if target[field] != nil {
				problems.Add("targets."+name+"."+field, "Stoker takes only variables and the mode from a target")
			}
		}
		b.development = target["mode"] == "development"
	}
}

// Resolve fills in the ${references}: the given variables, then the target's, then the defaults.
func (b *Bundle) Resolve(user string, given map[string]string) error {
	short, _, _ := strings.Cut(user, "@")
	values := object{
		"bundle.name": b.Name, "bundle.target": cmp.Or(b.target, "default"),
		"workspace.current_user.userName": user, "workspace.current_user.short_name": short,
	}
	var problems fault.Problems
	for name, value := range b.variables {
		if values["var."+name] = value; b.overrides[name] != nil {
			values["var."+name] = b.overrides[name]
		}
	}
	for name, value := range given {
		if _, declared := b.variables[name]; !declared {
			problems.Add("variables."+name, "is given a value, but the file does not declare it")
		}
		values["var."+name] = value
	}
	fill := filler{values: values, problems: &problems, budget: maxExpanded}
	for i := range b.Jobs {
		j := &b.Jobs[i]
		if j.Key == "" {
			continue // it is no bundle's, so its text is only text
		}
		j.settings = fill.value(j.settings, 0).(object)
		if j.settings["name"] == nil {
			j.settings["name"] = j.Key
		}
		if schedule := at(j.settings, "schedule"); b.development && schedule != nil && schedule["pause_status"] == nil {
			schedule["pause_status"] = "PAUSED"
		}
	}
	for _, j := range b.Jobs {
		text, _ := json.Marshal(j.settings)
		if err := compute.CheckExtent(text); err != nil {
			return err
		}
	}
	if len(b.Jobs) == 0 {
		problems.Add("resources.jobs", "the file has no job")
	}
	return problems.Err()
}

// reference leaves alone what only a shell or Spark would read, such as ${HOME}.
var reference = regexp.MustCompile(`\$\{((?:var|variables|bundle|workspace|resources|artifacts)\.[^}]+)\}`)

type filler struct {
	values   object
	problems *fault.Problems
	budget   int // of bytes, since variables may name each other
}

func (f *filler) value(value any, depth int) any {
	const deepest = 10
	switch value := value.(type) {
	case object:
		filled := object{}
		for name, inner := range value {
			filled[name] = f.value(inner, depth)
		}
		return filled
	case []any:
		filled := make([]any, len(value))
		for i, inner := range value {
			filled[i] = f.value(inner, depth)
		}
		return filled
	case string:
		lookUp := func(whole string) any {
			switch found := f.values[reference.FindStringSubmatch(whole)[1]]; {
			case found == nil:
				f.problems.Add(whole, "has no value; give it one, or write the value in its place")
			case depth == deepest || f.budget < 0:
				f.problems.Add("variables", "name each other in a circle, or grow by over %d MiB", maxExpanded>>20)
			default:
				f.budget -= len(fmt.Sprint(found))
				return f.value(found, depth+1)
			}
			return whole
		}
		if value != "" && reference.FindString(value) == value {
			return lookUp(value) // it may stand for a whole cluster
		}
		return reference.ReplaceAllStringFunc(value, func(whole string) string { return textOf(lookUp(whole)) })
	}
	return value
}

// Name returns the job's name.
func (j Job) Name() string { return textOf(j.settings["name"]) }

// RunAs returns whom it names to run as, or "".
func (j Job) RunAs() string {
	return textOf(at(j.settings, "run_as")["user_name"]) + textOf(at(j.settings, "run_as")["service_principal_name"])
}

// Fields returns the job as the Jobs API takes it, where its permissions are an access_control_list.
func (j Job) Fields() compute.Fields {
	settings := maps.Clone(j.settings)
	if grants := items(settings["permissions"]); grants != nil {
		for _, grant := range grants {
			if grant, ok := grant.(object); ok && grant["level"] != nil {
				grant["permission_level"] = grant["level"]
			}
		}
		settings["access_control_list"] = grants
		delete(settings, "permissions")
	}
	return compute.FieldsOf(settings)
}

func names(o object) []string { return slices.Sorted(maps.Keys(o)) }

func at(o object, path ...string) object {
	for _, name := range path {
		o, _ = o[name].(object)
	}
	return o
}

func items(value any) []any {
	list, _ := value.([]any)
	return list
}

func textOf(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}
