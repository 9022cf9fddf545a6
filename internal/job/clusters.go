package job

import (
	"encoding/json"
	"maps"

	"stoker/internal/compute"
)

// ReviseClusters returns the settings' fields with each job cluster's spec replaced. Its path says where that is.
func (s Settings) ReviseClusters(revise func(path string, spec compute.Fields) compute.Fields) compute.Fields {
	in := func(holder compute.Fields, path string) {
		var spec compute.Fields
		if json.Unmarshal(holder["new_cluster"], &spec) == nil && spec != nil {
			holder.Set("new_cluster", revise(path+"new_cluster", spec))
		}
	}
	fields := maps.Clone(s.Submitted)
	in(fields, "")
	for _, list := range [][2]string{{"job_clusters", "job_cluster_key"}, {"tasks", "task_key"}} {
		var items []compute.Fields
		if json.Unmarshal(fields[list[0]], &items) != nil {
			continue
		}
		for _, item := range items {
			key, _ := compute.ScalarText(item[list[1]])
			in(item, list[0]+"["+key+"].")
		}
		fields.Set(list[0], items)
	}
	return fields
}
