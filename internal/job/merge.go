package job

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"stoker/internal/compute"
)

// keyed names the lists whose items an update replaces one by one, with the field that identifies an item.
var keyed = map[string]string{"tasks": "task_key", "job_clusters": "job_cluster_key"}

// Merge returns settings after a partial update. What is removed is a field, or an item such as tasks/load.
func Merge(stored, changes compute.Fields, removed []string) compute.Fields {
	merged := maps.Clone(stored)
	maps.Copy(merged, changes)
	for list, keyField := range keyed {
		var items, changed []compute.Fields
		if json.Unmarshal(stored[list], &items) != nil || changes[list] != nil && json.Unmarshal(changes[list], &changed) != nil {
			continue // there is nothing to merge with, or reading the result says what is wrong
		}
		key := func(item compute.Fields) (key string) {
			_ = json.Unmarshal(item[keyField], &key)
			return key
		}
		for _, item := range changed {
			if i := slices.IndexFunc(items, func(old compute.Fields) bool { return key(old) == key(item) }); i >= 0 {
				items[i] = item
			} else {
				items = append(items, item)
			}
		}
		merged.Set(list, slices.DeleteFunc(items, func(item compute.Fields) bool { return slices.Contains(removed, list+"/"+key(item)) }))
	}
	for _, name := range removed {
		if !strings.Contains(name, "/") {
			delete(merged, name)
		}
	}
	return merged
}
