package policy

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"stoker/internal/compute"
)

// editor changes a spec by policy paths.
type editor struct{ root map[string]any }

func newEditor(spec compute.Spec) editor {
	text, _ := json.Marshal(spec)
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var e editor
	_ = decoder.Decode(&e.root) // it has just been encoded
	return e
}

// removed holds the place of an array's element, so that the paths of the others keep their meaning.
type removed struct{}

func (e editor) draft() compute.Draft {
	root := maps.Clone(e.root)
	for name, value := range root {
		if array, isArray := value.([]any); isArray {
			root[name] = slices.DeleteFunc(slices.Clone(array), func(element any) bool { _, gone := element.(removed); return gone })
		}
	}
	return compute.NewDraft(compute.FieldsOf(root))
}

func (e editor) set(path, text string) {
	switch path {
	case "cluster_log_conf.type": // it follows from the path
	case "cluster_log_conf.region":
		if conf := e.draft().Spec.ClusterLogConf; conf != nil && conf.S3 != nil {
			conf.S3.Region, e.root["cluster_log_conf"] = text, conf
		}
	case "cluster_log_conf.path":
		e.root["cluster_log_conf"] = compute.NewLogConf(text)
	default:
		if strings.HasPrefix(path, "spark_conf.") {
			e.remove(path) // it may stand under its other name
		}
		put(e.root, steps(path), Typed(path, text))
	}
}

// put returns the container with a value at the end of some steps. A number among them indexes an array.
func put(container any, steps []string, value any) any {
	if len(steps) == 0 {
		return value
	}
	object, isObject := container.(map[string]any)
	if index, err := strconv.Atoi(steps[0]); err == nil && !isObject && index >= 0 {
		array, _ := container.([]any)
		array = append(array, make([]any, max(0, index+1-len(array)))...)
		array[index] = put(array[index], steps[1:], value)
		return array
	}
	if !isObject {
		object = map[string]any{}
	}
	if slices.Contains(mapFields, steps[0]) && object[steps[0]] == nil {
		object[steps[0]] = map[string]any{} // its keys may look like indices
	}
	object[steps[0]] = put(object[steps[0]], steps[1:], value)
	return object
}

// remove takes out a map's entry, an object's field or an array's element, under either name of a Hadoop
// setting. The log configuration goes whole or not at all.
func (e editor) remove(path string) {
	parts := steps(path)
	inner, isObject := e.root[parts[0]].(map[string]any)
	array, isArray := e.root[parts[0]].([]any)
	switch {
	case len(parts) > 1 && isArray:
		if i, err := strconv.Atoi(parts[1]); err == nil && i < len(array) {
			array[i] = removed{}
		}
	case len(parts) == 2 && isObject && parts[0] != "cluster_log_conf":
		delete(inner, parts[1])
		if parts[0] == "spark_conf" && compute.IsHadoopSetting(parts[1]) {
			delete(inner, "spark.hadoop."+parts[1])
		}
	default:
		delete(e.root, parts[0])
	}
}
