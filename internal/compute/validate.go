package compute

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"stoker/internal/fault"
)

// The limits of a spec.
const (
	MaxNameLength  = 200
	MaxWorkers     = 1000
	MaxTags        = 45
	MaxSettings    = 500
	maxTagKey      = 127
	maxTagValue    = 255
	maxValueBytes  = 32 << 10
	maxIdleMinutes = 10000
)

// unsupported names the fields whose absence would change what the cluster is, so a spec that uses
// one is refused, not run without it.
var unsupported = map[string]string{
	"docker_image": "Stoker does not support container images; remove this field",
	"libraries":    "are no part of a cluster's spec; remove this field, and install them on the cluster's page or through the Libraries API",
}

// Validate returns everything that is wrong with a draft.
func (c Catalog) Validate(draft Draft) fault.Problems {
	v := validation{Problems: slices.Clone(draft.Problems), catalog: c, spec: draft.Spec}
	v.text("cluster_name", v.spec.ClusterName, MaxNameLength)
	v.choices()
	v.size()
	v.sparkConf()
	v.variables()
	v.tags()
	v.logDelivery()
	v.initScripts()
	for _, name := range slices.Sorted(maps.Keys(v.spec.Other)) {
		if why := unsupported[name]; why != "" && !IsEmpty(v.spec.Other[name]) {
			v.Add(name, "%s", why)
		} else if outer, _, dotted := strings.Cut(name, "."); dotted {
			v.Add(name, "is a path, not a field; put it inside an object named %.80s", outer)
		}
	}
	return v.Problems
}

type validation struct {
	fault.Problems
	catalog Catalog
	spec    Spec
}

func (v *validation) text(field, value string, limit int) {
	if utf8.RuneCountInString(value) > limit {
		v.Add(field, "must be at most %d characters", limit)
	}
	if strings.ContainsFunc(value, unicode.IsControl) {
		v.Add(field, "must be one line, with no control characters")
	}
}

func (v *validation) choices() {
	v.runtime()
	v.nodeType("node_type_id", v.spec.NodeTypeID)
	v.nodeType("driver_node_type_id", v.spec.DriverNodeTypeID)
	v.accessMode()
	v.workload()
	if minutes := v.spec.AutoterminationMinutes; minutes < 0 || minutes > maxIdleMinutes {
		v.Add("autotermination_minutes", "must be from 0 to %d", maxIdleMinutes)
	}
}

func (v *validation) nodeType(field, id string) {
	if _, ok := v.catalog.NodeType(id); !ok {
		v.Add(field, "there is no node type %.80q; the nearest are %s. An admin can add it to the setting node_type_aliases",
			id, strings.Join(v.catalog.nearestTypes(id), ", "))
	}
}

func (v *validation) size() {
	if v.spec.NumWorkers < 0 || v.spec.NumWorkers > MaxWorkers {
		v.Add("num_workers", "must be from 0 to %d", MaxWorkers)
	}
	if scale := v.spec.Autoscale; scale != nil {
		if scale.MinWorkers < 0 {
			v.Add("autoscale.min_workers", "cannot be negative")
		}
		if least := max(1, scale.MinWorkers); scale.MaxWorkers < least || scale.MaxWorkers > MaxWorkers {
			v.Add("autoscale.max_workers", "must be at least 1 and min_workers, and at most %d", MaxWorkers)
		}
		if v.spec.NumWorkers > 0 {
			v.Add("num_workers", "cannot be given together with autoscale")
		}
	}
	if v.spec.IsSingleNode && v.spec.Workers() > 0 {
		v.Add("is_single_node", "a single-node cluster has no workers, but this one asks for %d", v.spec.Workers())
	}
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// reservedVariable matches what tells Spark where to listen, what to trust and how large to be.
var reservedVariable = regexp.MustCompile(`^(STOKER_.*|_SPARK_.*|JAVA_HOME|CLASSPATH|SPARK_(HOME|CONF_DIR|` +
	`REMOTE|SCALA_VERSION|PUBLIC_DNS|USER|LOCAL_.*|MASTER_.*|WORKER_.*|DAEMON_.*|CONNECT_.*|(DRIVER|EXECUTOR)_MEMORY))$`)

func (v *validation) variables() {
	v.each("spark_env_vars", v.spec.SparkEnvVars, MaxSettings, func(field, name, value string) {
		v.variable(field, name, value)
		v.settingValue(field, value)
	})
}

func (v *validation) variable(field, name, value string) {
	switch {
	case !variableName.MatchString(name):
		v.Add(field, "a variable's name takes letters, digits and _, and does not start with a digit")
	case reservedVariable.MatchString(name):
		v.Add(field, "Stoker sets this variable itself")
	case name == "JAVA_TOOL_OPTIONS" || name == "JDK_JAVA_OPTIONS" || name == "_JAVA_OPTIONS":
		v.javaOptions(field, value)
	}
}

func (v *validation) settingValue(field, value string) {
	switch {
	case len(value) > maxValueBytes:
		v.Add(field, "must be at most %d KiB", maxValueBytes>>10)
	case strings.ContainsRune(value, 0):
		v.Add(field, "cannot hold a NUL character")
	case strings.Contains(secretRef.ReplaceAllString(value, ""), "{{secrets"):
		v.Add(field, "a secret is written {{secrets/SCOPE/KEY}}")
	}
}

func (v *validation) tags() {
	v.each("custom_tags", v.spec.CustomTags, MaxTags, func(field, name, value string) {
		v.text(field, name, maxTagKey)
		v.text(field, value, maxTagValue)
	})
}

func (v *validation) each(field string, settings Settings, limit int, check func(field, name, value string)) {
	if len(settings) > limit {
		v.Add(field, "has %d entries; the limit is %d", len(settings), limit)
		return
	}
	for _, name := range settings.Names() {
		if strings.TrimSpace(name) == "" {
			v.Add(field, "has an entry with no name")
			continue
		}
		check(field+"."+name, name, settings[name])
	}
}

func join[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ", ")
}
