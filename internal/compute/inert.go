package compute

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"stoker/internal/fault"
)

// NoEffect lists the settings that are accepted and kept but change nothing here, each with the
// reason, so that none is ignored in silence.
func (c Catalog) NoEffect(s Spec) (notes fault.Problems) {
	if runtime := c.RuntimeOf(s); runtime.Key != "" && c.AsksForComet(s) && runtime.CometVersion == "" {
		notes.Add("runtime_engine", "There is no build of Comet for this runtime here, so the cluster runs without it, at the standard rate.")
	}
	if s.Autoscale != nil && s.Autoscale.MinWorkers == 0 {
		notes.Add("autoscale.min_workers", "A running cluster keeps one worker.")
	}
	if s.SingleUserName != "" && s.Mode() != SingleUser {
		notes.Add("single_user_name", "It counts only in the access mode SINGLE_USER.")
	}
	if s.Workers() == 0 {
		s.noteSingleNode(&notes)
	}
	if s.ClusterLogConf.namesBucketAccess() {
		notes.Add("cluster_log_conf.s3", "Its region, endpoint and canned_acl are unused: the server's configuration says how to reach the bucket.")
	}
	note := func(field string, settings Settings, inert func(name, value string) string) {
		for _, name := range settings.Names() {
			if why := inert(name, settings[name]); why != "" && !s.heeds(name) {
				notes.Add(field+"."+name, "%s", why)
			}
		}
	}
	note("spark_conf", s.SparkConf, inertSetting)
	note("spark_env_vars", s.SparkEnvVars, inertVariable)
	spot, _ := s.Spot()
	for _, unused := range s.Other.noEffect() {
		if c.HasSpot && spot != OnDemand && unused.Message == notCloud {
			unused.Message = "Only its availability and first_on_demand are used."
		}
		if unused.Field != workloadType || s.Serves(JobsClient) && s.Serves(NotebooksClient) {
			notes = append(notes, unused)
		}
	}
	return notes
}

const notCloud = "Nodes are not cloud machines."

func (f Fields) noEffect() (notes fault.Problems) {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		switch {
		case IsEmpty(f[name]):
		case strings.HasSuffix(name, "_attributes"):
			notes.Add(name, notCloud)
		default:
			notes.Add(name, "Stoker does not use this field.")
		}
	}
	return notes
}

func (s Spec) noteSingleNode(notes *fault.Problems) {
	if _, set := s.SparkConf[taskGPUs]; set {
		notes.Add("spark_conf."+taskGPUs, "On a single node, every task sees all of its GPUs.")
	}
	if s.NodeTypeID != "" && s.DriverNodeTypeID != "" && s.NodeTypeID != s.DriverNodeTypeID {
		notes.Add("node_type_id", "A single node is its driver, so driver_node_type_id decides.")
	}
	for _, setting := range []string{"cores", "defaultJavaOptions", "extraClassPath", "extraJavaOptions", "extraLibraryPath", "memory", "resource.gpu.amount"} {
		if _, set := s.SparkConf["spark.executor."+setting]; set {
			notes.Add("spark_conf.spark.executor."+setting, "A single node runs its tasks in the driver, under the driver's settings.")
		}
	}
}

// inertSetting returns why a Spark setting has no effect, or "".
func inertSetting(name, value string) string {
	switch {
	case strings.HasPrefix(name, "spark.databricks."):
		return "Apache Spark has no such setting."
	case strings.HasPrefix(name, "spark.kubernetes.") || strings.HasPrefix(name, "spark.yarn."):
		return "Spark runs standalone here, on nodes that Stoker starts."
	case strings.HasPrefix(name, "spark.dynamicAllocation."):
		return "Each worker keeps its executor. Set autoscale to vary their number."
	case name == "spark.sql.shuffle.partitions" && strings.EqualFold(strings.TrimSpace(value), "auto"):
		return "Apache Spark takes only a number. It starts from 200, and merges partitions that turn out small."
	case name == "spark.master":
		return "A single node always uses its node type's cores."
	case name == "spark.driver.cores" || strings.Contains(name, ".memoryOverhead"):
		return "The node type decides this."
	case strings.HasPrefix(name, "spark.pyspark."):
		return inertVariable("PYSPARK_PYTHON", value)
	case !strings.HasPrefix(name, "spark.") && !IsHadoopSetting(name):
		return "Spark reads only settings whose names start with “spark.”."
	}
	return ""
}

// IsHadoopSetting reports whether a name is one of Hadoop's, which specs often give without Spark's prefix.
func IsHadoopSetting(name string) bool {
	family, _, _ := strings.Cut(name, ".")
	return slices.Contains([]string{"fs", "dfs", "io", "hadoop", "hive", "mapreduce", "parquet", "orc"}, family)
}

// inertVariable returns why an environment variable has no effect, or "".
func inertVariable(name, value string) string {
	if strings.HasPrefix(name, "PYSPARK_") && strings.HasPrefix(value, "/databricks/") {
		return "That interpreter exists only on Databricks. The runtime's Python is used."
	}
	return ""
}

// IsEmpty reports whether a value says no more than leaving it out would.
func IsEmpty(raw json.RawMessage) bool {
	compact := string(bytes.Join(bytes.Fields(raw), nil))
	return slices.Contains([]string{`""`, `[]`, `{}`, `false`, `null`}, compact)
}
