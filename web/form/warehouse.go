package form

import (
	"fmt"
	"strings"

	"stoker/internal/compute"
)

// Warehouse is the warehouse form's text.
type Warehouse struct {
	Name, Size, MaxClusters, AutoStop, Source, Policy string
	Comet, OneEngine                                  bool
}

// OnNodeType starts a Source that is a node type. Others are a pool, or serverless.
const OnNodeType = "type:"

// ShowWarehouse fills the form.
func ShowWarehouse(s compute.WarehouseSettings) Warehouse {
	f := Warehouse{Name: s.Name, Size: s.Size, MaxClusters: fmt.Sprint(s.MaxClusters), AutoStop: fmt.Sprint(s.AutoStop), Policy: s.PolicyID, Comet: bool(s.Comet)}
	f.OneEngine = compute.ModeNamed(s.Mode) == compute.NoIsolation
	switch {
	case bool(s.Serverless):
		f.Source = OnServerless
	case s.PoolID != "":
		f.Source = OnPool + s.PoolID
	default:
		f.Source = OnNodeType + s.NodeTypeID
	}
	return f
}

// ParseWarehouse reads the posted form.
func ParseWarehouse(value func(string) string) Warehouse {
	return Warehouse{
		Name: value("name"), Size: value("cluster_size"), MaxClusters: value("max_num_clusters"), AutoStop: value("auto_stop_mins"),
		Source: value("source"), Policy: value("policy_id"), Comet: value("enable_photon") != "", OneEngine: value("data_security_mode") != "",
	}
}

// Fields returns the settings that the form has a say in.
func (f Warehouse) Fields() compute.Fields {
	after := func(prefix string) string {
		if rest, has := strings.CutPrefix(f.Source, prefix); has {
			return rest
		}
		return ""
	}
	if f.Source == OnServerless {
		f.Policy = ""
	}
	return compute.FieldsOf(map[string]any{
		"name": f.Name, "cluster_size": f.Size, "max_num_clusters": f.MaxClusters, "auto_stop_mins": f.AutoStop, "enable_photon": f.Comet,
		"enable_serverless_compute": f.Source == OnServerless, "instance_pool_id": after(OnPool), "node_type_id": after(OnNodeType), "policy_id": f.Policy,
		"data_security_mode": map[bool]compute.AccessMode{true: compute.NoIsolation}[f.OneEngine],
	})
}
