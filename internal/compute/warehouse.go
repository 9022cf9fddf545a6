package compute

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"stoker/internal/access"
	"stoker/internal/fault"
)

// Warehouse is a cluster that runs only SQL, with settings and permissions of its own.
type Warehouse struct {
	Cluster
	Settings WarehouseSettings
	Users    access.Grants // its cluster has none
}

// ACL implements access.Object.
func (w Warehouse) ACL() access.ACL {
	return access.ACL{Kind: access.Warehouses, Key: w.ID, Name: w.ID, Title: w.Settings.Name, Grants: w.Users, Gone: w.Deleted}
}

// Phase returns its cluster's state, in the words of warehouses.
func (w Warehouse) Phase() string {
	return map[State]string{Pending: "STARTING", Restarting: "STARTING", Unknown: "STARTING", Running: "RUNNING", Resizing: "RUNNING", Terminating: "STOPPING", Terminated: "STOPPED"}[w.State]
}

// WarehouseSizes names the sizes. The first has one worker, and each has twice those of the one before.
var WarehouseSizes = []string{"2X-Small", "X-Small", "Small", "Medium", "Large", "X-Large", "2X-Large", "3X-Large", "4X-Large"}

// WarehouseSettings are under Databricks' JSON names. The last four are a cluster's, which Stoker adds.
type WarehouseSettings struct {
	Name        string `json:"name"`
	Size        string `json:"cluster_size"`
	MinClusters Count  `json:"min_num_clusters"`
	MaxClusters Count  `json:"max_num_clusters"`
	AutoStop    Count  `json:"auto_stop_mins"`
	Comet       Flag   `json:"enable_photon"`
	Serverless  Flag   `json:"enable_serverless_compute"`
	Type        string `json:"warehouse_type,omitempty"` // all are served alike
	Tags        struct {
		Custom []Tag `json:"custom_tags,omitempty"`
	} `json:"tags"`

	Mode       string `json:"data_security_mode,omitempty"`
	PolicyID   string `json:"policy_id,omitempty"`
	PoolID     string `json:"instance_pool_id,omitempty"`
	NodeTypeID string `json:"node_type_id,omitempty"`

	// Other holds the fields that Stoker does not act on, so that clients read back what they sent.
	Other Fields `json:"-"`
}

var (
	warehouseFields = jsonNames[WarehouseSettings]()
	// notWarehouseSettings lists the fields that travel beside the settings in requests and replies.
	notWarehouseSettings = strings.Fields(`creator_name health id jdbc_url no_effect num_active_sessions num_clusters odbc_params state`)
)

// MarshalJSON writes Other among the rest.
func (s WarehouseSettings) MarshalJSON() ([]byte, error) {
	type withoutMethods WarehouseSettings
	fields := FieldsOf(withoutMethods(s))
	maps.Copy(fields, s.Other)
	return json.Marshal(fields)
}

// UnmarshalJSON changes the fields that are given, and leaves the rest.
func (s *WarehouseSettings) UnmarshalJSON(data []byte) error {
	type withoutMethods WarehouseSettings
	var fields Fields
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	other := Fields{}
	maps.Copy(other, s.Other)
	for name, raw := range fields {
		if !slices.Contains(warehouseFields, name) {
			other[name] = raw
			delete(fields, name)
		}
	}
	maps.DeleteFunc(other, func(name string, raw json.RawMessage) bool {
		return string(raw) == "null" || slices.Contains(notWarehouseSettings, name)
	})
	s.Other = other
	return json.Unmarshal(encode(fields), (*withoutMethods)(s))
}

// Tag is one of a warehouse's tags.
type Tag struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// NewWarehouseSettings returns the defaults.
func NewWarehouseSettings() WarehouseSettings {
	return WarehouseSettings{Size: WarehouseSizes[0], MinClusters: 1, MaxClusters: 1, AutoStop: 120, Comet: true}
}

// With returns the settings with some fields changed, and all that is then wrong.
func (s WarehouseSettings) With(fields Fields) (_ WarehouseSettings, problems fault.Problems) {
	if fields["tags"] != nil {
		s.Tags.Custom = nil
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		one, _ := json.Marshal(Fields{name: fields[name]})
		if err := json.Unmarshal(one, &s); err != nil {
			problems.Add(name, "%s", Explain(err))
		}
	}
	const mostClusters = 40
	if s.Name = strings.TrimSpace(s.Name); s.Name == "" || len([]rune(s.Name)) > 100 {
		problems.Add("name", "must have from 1 to 100 characters")
	}
	if !slices.Contains(WarehouseSizes, s.Size) {
		problems.Add("cluster_size", "must be one of %s", strings.Join(WarehouseSizes, ", "))
	}
	if s.MinClusters = cmp.Or(s.MinClusters, 1); s.MinClusters < 1 || s.MaxClusters < s.MinClusters || s.MaxClusters > mostClusters {
		problems.Add("max_num_clusters", "must be from min_num_clusters, which is at least 1, to %d", mostClusters)
	}
	if s.AutoStop < 0 || s.AutoStop > maxIdleMinutes {
		problems.Add("auto_stop_mins", "must be from 1 to %d, or 0 for never", maxIdleMinutes)
	}
	if s.Serverless && s.PolicyID+s.PoolID+s.NodeTypeID != "" {
		problems.Add("enable_serverless_compute", "decides the policy, the pool and the node type, so name none")
	}
	return s, problems
}

// NoEffect lists the fields that are kept but change nothing here.
func (s WarehouseSettings) NoEffect() fault.Problems { return s.Other.noEffect() }

// Workers returns how many one cluster of its size has.
func (s WarehouseSettings) Workers() Count { return 1 << max(0, slices.Index(WarehouseSizes, s.Size)) }

// Shape turns a spec into that of the warehouse's cluster. Where Databricks adds clusters, it adds their workers.
func (s WarehouseSettings) Shape(spec Spec) Spec {
	spec.ClusterName, spec.AutoterminationMinutes, spec.RuntimeEngine = s.Name, s.AutoStop, map[Flag]string{true: CometEngine, false: "STANDARD"}[s.Comet]
	if spec.NumWorkers, spec.Autoscale = s.Workers()*s.MinClusters, nil; s.MaxClusters > s.MinClusters {
		spec.NumWorkers, spec.Autoscale = 0, &Autoscale{MinWorkers: s.Workers() * s.MinClusters, MaxWorkers: s.Workers() * s.MaxClusters}
	}
	spec.CustomTags = spec.CustomTags.Under(nil)
	for _, tag := range s.Tags.Custom {
		spec.CustomTags[tag.Key] = tag.Value
	}
	return spec
}
