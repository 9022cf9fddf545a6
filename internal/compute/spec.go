// Package compute holds the words of the domain (spec, cluster, engine, node, event) and the rules
// that need no I/O.
package compute

import (
	"encoding/json"
	"maps"
)

// Spec is a cluster's definition as it was submitted, under Databricks' JSON names. What really
// runs is derived from it: see Blueprint.
type Spec struct {
	ClusterName              string       `json:"cluster_name,omitempty"`
	SparkVersion             string       `json:"spark_version,omitempty"`
	NodeTypeID               string       `json:"node_type_id,omitempty"`
	DriverNodeTypeID         string       `json:"driver_node_type_id,omitempty"`
	InstancePoolID           string       `json:"instance_pool_id,omitempty"`
	DriverInstancePoolID     string       `json:"driver_instance_pool_id,omitempty"`
	NumWorkers               Count        `json:"num_workers,omitempty"`
	Autoscale                *Autoscale   `json:"autoscale,omitempty"`
	IsSingleNode             Flag         `json:"is_single_node,omitempty"`
	SparkConf                Settings     `json:"spark_conf,omitempty"`
	SparkEnvVars             Settings     `json:"spark_env_vars,omitempty"`
	CustomTags               Settings     `json:"custom_tags,omitempty"`
	AutoterminationMinutes   Count        `json:"autotermination_minutes,omitempty"`
	ClusterLogConf           *LogConf     `json:"cluster_log_conf,omitempty"`
	DataSecurityMode         string       `json:"data_security_mode,omitempty"`
	SingleUserName           string       `json:"single_user_name,omitempty"`
	RuntimeEngine            string       `json:"runtime_engine,omitempty"`
	UseMLRuntime             *Flag        `json:"use_ml_runtime,omitempty"`
	InitScripts              []InitScript `json:"init_scripts,omitempty"`
	ElasticDisk              *Flag        `json:"enable_elastic_disk,omitempty"`
	PolicyID                 string       `json:"policy_id,omitempty"`
	ApplyPolicyDefaultValues Flag         `json:"apply_policy_default_values,omitempty"`

	// Other holds the fields that Stoker does not act on, so that clients read back what they sent.
	Other Fields `json:"-"`
}

// Autoscale is a range of worker counts.
type Autoscale struct {
	MinWorkers Count `json:"min_workers"`
	MaxWorkers Count `json:"max_workers"`
}

// Fields is a JSON object whose values are not decoded yet.
type Fields map[string]json.RawMessage

// Set stores a value that is known to be encodable.
func (f Fields) Set(name string, value any) { f[name] = encode(value) }

// FieldsOf returns the JSON object that a struct encodes to.
func FieldsOf(object any) Fields {
	fields := Fields{}
	if err := json.Unmarshal(encode(object), &fields); err != nil {
		panic(err)
	}
	return fields
}

func encode(value any) json.RawMessage {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Fields returns the spec as a JSON object, Other included.
func (s Spec) Fields() Fields {
	type withoutMethods Spec
	fields := FieldsOf(withoutMethods(s))
	maps.Copy(fields, s.Other)
	return fields
}

// MarshalJSON writes the spec's Fields.
func (s Spec) MarshalJSON() ([]byte, error) { return json.Marshal(s.Fields()) }

// UnmarshalJSON reads a spec that Stoker wrote. What users send goes through NewDraft.
func (s *Spec) UnmarshalJSON(data []byte) error {
	var fields Fields
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	draft := NewDraft(fields)
	*s = draft.Spec
	return draft.Problems.Err()
}

// Workers returns how many worker nodes the spec asks for. With none, the driver runs the tasks.
func (s Spec) Workers() int {
	if s.Autoscale != nil {
		return max(1, int(s.Autoscale.MinWorkers))
	}
	return int(s.NumWorkers)
}

// WithWorkers returns the spec with a fixed number of workers.
func (s Spec) WithWorkers(workers int) Spec {
	s.NumWorkers, s.Autoscale, s.IsSingleNode = Count(workers), nil, workers == 0
	return s
}
