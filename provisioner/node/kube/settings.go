package kube

import (
	"fmt"
	"maps"
	"net"
	"path"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
	core "k8s.io/api/core/v1"
	kubeyaml "sigs.k8s.io/yaml"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

// Settings are the configuration's kubernetes section. docs/kubernetes.md describes each.
type Settings struct {
	Namespace     string `json:"namespace"`
	ServerAddress string `json:"server_address"`

	Image          string          `json:"image"`
	PullPolicy     core.PullPolicy `json:"pull_policy"`
	PullSecrets    []string        `json:"pull_secrets"`
	ServiceAccount string          `json:"service_account"`
	CPUShare       float64         `json:"cpu_share"`

	Storage  *core.VolumeSource `json:"storage"`
	Runtimes *core.VolumeSource `json:"runtimes"`
	Volumes  []Volume           `json:"volumes"`

	Placement Placement            `json:"placement"`
	NodeTypes map[string]Placement `json:"node_types"`
	Spot      *Placement           `json:"spot"`
}

// Volume is one more that nodes mount.
type Volume struct {
	Path     string            `json:"path"`
	Writable bool              `json:"writable"`
	Source   core.VolumeSource `json:"source"`
	// Software says that it holds programs and no data, so nodes that install libraries or serve a history get it too.
	Software bool `json:"software"`
}

// Placement chooses a pod's machine.
type Placement struct {
	NodeSelector map[string]string `json:"node_selector"`
	Tolerations  []core.Toleration `json:"tolerations"`
}

// UnmarshalYAML reads the section as Kubernetes reads its own files, since parts of it are Kubernetes' types.
func (s *Settings) UnmarshalYAML(section *yaml.Node) error {
	text, err := yaml.Marshal(section)
	if err != nil {
		return err
	}
	*s = Settings{CPUShare: 1}
	return kubeyaml.UnmarshalStrict(text, s)
}

// Validate returns all that is wrong with the settings.
func (s *Settings) Validate(catalog compute.Catalog) (problems fault.Problems) {
	add := func(wrong bool, field, message string) {
		if wrong {
			problems.Add("kubernetes."+field, "%s", message)
		}
	}
	_, _, badAddress := net.SplitHostPort(s.ServerAddress)
	add(badAddress != nil, "server_address", "must be the host:port at which pods reach this server")
	add(s.Image == "", "image", "is required")
	add(!slices.Contains([]core.PullPolicy{"", core.PullAlways, core.PullIfNotPresent, core.PullNever}, s.PullPolicy), "pull_policy", "must be Always, IfNotPresent or Never")
	add(s.CPUShare < 0.01 || s.CPUShare > 1, "cpu_share", "must be from 0.01 to 1")
	add(s.Storage == nil, "storage", "must be the volume that this server has at storage_dir")
	add(s.Runtimes == nil, "runtimes", "must be the volume that this server has at cache_dir")
	add(s.Spot != nil && len(s.Spot.NodeSelector) == 0, "spot.node_selector", "must say which machines are spot ones")
	for i, volume := range s.Volumes {
		add(!path.IsAbs(volume.Path), fmt.Sprintf("volumes.%d.path", i), "must be absolute")
		add(volume.Source == core.VolumeSource{}, fmt.Sprintf("volumes.%d.source", i), "is required")
		add(reflect.DeepEqual(&volume.Source, s.Storage) || reflect.DeepEqual(&volume.Source, s.Runtimes), fmt.Sprintf("volumes.%d.source", i),
			"cannot be the storage's or the runtimes', in which clusters could then reach each other")
		add(volume.Software && volume.Writable, fmt.Sprintf("volumes.%d.writable", i), "would let one cluster change the software of all others")
	}
	for _, id := range slices.Sorted(maps.Keys(s.NodeTypes)) {
		_, known := catalog.NodeType(id)
		add(!known, "node_types."+id, "is no node type of the catalogue")
	}
	return problems
}
