package policy

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

// The paths that are computed, and not fields of a spec.
const (
	DBUsPerHour = "dbus_per_hour"
	ClusterType = "cluster_type"
)

const (
	numWorkers = "num_workers"
	minWorkers = "autoscale.min_workers"
	maxWorkers = "autoscale.max_workers"
	idleLimit  = "autotermination_minutes"
	accessMode = "data_security_mode"
)

func anyOf(patterns string) *regexp.Regexp {
	return regexp.MustCompile(`^(?s:` + strings.Join(strings.Fields(patterns), "|") + `)$`)
}

// The paths of Databricks' cluster spec, by the type of their values.
var (
	numberPath = anyOf(`num_workers autoscale\.(min|max)_workers autotermination_minutes dbus_per_hour remote_disk_throughput
		total_initial_remote_disk_size (aws|azure|gcp)_attributes\.(first_on_demand|spot_bid_\w+|ebs_volume_(count|size|iops|throughput)|boot_disk_size|local_ssd_count)`)
	booleanPath = anyOf(`is_single_node use_ml_runtime enable_(elastic_disk|local_disk_encryption) workload_type\.clients\.(jobs|notebooks)
		gcp_attributes\.use_preemptible_executors`)
	textPath = anyOf(`cluster_name cluster_type spark_version (driver_)?(node_type_id|instance_pool_id) runtime_engine data_security_mode
		single_user_name kind (spark_conf|spark_env_vars|custom_tags)\..+ (aws|azure|gcp)_attributes(\.[a-z]\w*)+ docker_image\.(url|basic_auth\.(username|password))
		cluster_log_conf\.(type|path|region|(dbfs|volumes|s3)\.\w+) ssh_public_keys\.(\d{1,3}|\*)
		init_scripts\.(\d{1,3}|\*)\.(abfss|dbfs|file|gcs|s3|volumes|workspace)\.\w+`)
	scriptPath = anyOf(`init_scripts\.\d+\.workspace\.destination`)
	// objectPath can only be forbidden.
	objectPath = anyOf(`autoscale spark_conf spark_env_vars custom_tags (aws|azure|gcp)_attributes docker_image cluster_log_conf ssh_public_keys
		init_scripts(\.(\d{1,3}|\*)(\.\w+)?)?`)
)

// CommonPaths are offered to whoever writes a rule.
var CommonPaths = strings.Fields(`cluster_name spark_version node_type_id driver_node_type_id instance_pool_id num_workers autoscale.min_workers
	autoscale.max_workers is_single_node autotermination_minutes data_security_mode dbus_per_hour cluster_type custom_tags.
	spark_conf. spark_env_vars. cluster_log_conf.path runtime_engine enable_elastic_disk init_scripts.0.workspace.destination`)

func matchesAField(path string, rule Rule) bool {
	return numberPath.MatchString(path) || booleanPath.MatchString(path) || textPath.MatchString(path) ||
		rule.Type == Forbidden && objectPath.MatchString(path)
}

// Typed returns a value as JSON of the type that its path takes.
func Typed(path, text string) any {
	if n, ok := number(text); ok && numberPath.MatchString(path) {
		return json.Number(numberText(n))
	}
	if lower := strings.ToLower(text); booleanPath.MatchString(path) && (lower == "true" || lower == "false") {
		return lower == "true"
	}
	return text
}

var mapFields = []string{"spark_conf", "spark_env_vars", "custom_tags"}

// steps splits a path. In a map, all after the first dot is one key.
func steps(path string) []string {
	if field, key, found := strings.Cut(path, "."); found && slices.Contains(mapFields, field) {
		return []string{field, key}
	}
	return strings.Split(path, ".")
}

// canonical gives a Hadoop setting one name, whichever of its two a rule or a spec uses.
func canonical(path string) string {
	if name, ok := strings.CutPrefix(path, "spark_conf.spark.hadoop."); ok && compute.IsHadoopSetting(name) {
		return "spark_conf." + name
	}
	return path
}

// covers reports whether a rule's path, which may hold wildcards or stop at an object, takes in an attribute's.
func covers(rulePath, path string) bool {
	ruleSteps, pathSteps := steps(rulePath), steps(path)
	return len(ruleSteps) <= len(pathSteps) && slices.EqualFunc(ruleSteps, pathSteps[:len(ruleSteps)], func(a, b string) bool { return a == b || a == "*" })
}

func hasWildcard(path string) bool { return slices.Contains(steps(path), "*") }

// Warnings points out the rules that cannot do what their author meant, though they are well formed.
func (d Definition) Warnings(catalog compute.Catalog) (warnings fault.Problems) {
	offered := map[string][]string{}
	for _, t := range catalog.NodeTypes {
		offered["node_type_id"] = append(offered["node_type_id"], t.ID)
	}
	offered["driver_node_type_id"] = offered["node_type_id"]
	for _, runtime := range catalog.Runtimes {
		offered["spark_version"] = append(offered["spark_version"], runtime.Key)
	}
	for _, path := range d.Paths() {
		rule := d[path]
		accepted := func(value string) bool { return d.Accepts(catalog, path, value) }
		switch {
		case !matchesAField(path, rule):
			warnings.Add(path, "matches no field of a cluster, so this rule does nothing")
		case strings.Contains(path, "*") && !hasWildcard(path):
			warnings.Add(path, "a * stands only for a whole name or index, so this rule is for a name with a * in it")
		case offered[path] != nil && rule.Type != Forbidden && !slices.ContainsFunc(offered[path], accepted) && !namesRuntime(catalog, path, rule):
			warnings.Add(path, "accepts nothing that this server offers, so no cluster can comply")
		case rule.Default != nil && !rule.limiting():
			warnings.Add(path, "a %s rule has no use for a default", rule.Type)
		case rule.Default != nil && !accepted(*rule.Default):
			warnings.Add(path, "its default, %s, breaks the rule", *rule.Default)
		case rule.Type == Fixed && !isSizePath(path):
			field := steps(path)[0]
			if refused := catalog.Validate(Definition{path: rule}.Fill(compute.Spec{NumWorkers: 1}, false)); (refused.Has(field) || refused.Has(strings.Join(steps(path)[:min(2, len(steps(path)))], "."))) && !slices.Contains(mapFields, field) {
				warnings.Add(path, "fixes a value that this server refuses, so no cluster can comply")
			}
		}
	}
	return warnings
}

// namesRuntime reports whether a rule allows by name a runtime that is offered without being listed.
func namesRuntime(catalog compute.Catalog, path string, rule Rule) bool {
	return path == "spark_version" && rule.Type != Blocklist && slices.ContainsFunc(rule.Values, func(key string) bool {
		_, offered := catalog.Runtime(key)
		return offered
	})
}
