package compute

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"stoker/internal/fault"
)

// Change is one difference between two specs. An empty side means that the field is not set.
type Change struct {
	Field    string
	From, To string
}

// Diff lists the differences between two specs, by dotted path.
func Diff(from, to Spec) (changes []Change) {
	before, after := flatten(from), flatten(to)
	paths := maps.Clone(before)
	maps.Copy(paths, after)
	for _, path := range paths.Names() {
		if before[path] != after[path] {
			changes = append(changes, Change{Field: path, From: before[path], To: after[path]})
		}
	}
	return changes
}

func flatten(spec Spec) Settings {
	leaves := Settings{}
	var walk func(prefix string, fields Fields)
	walk = func(prefix string, fields Fields) {
		for name, raw := range fields {
			var inner Fields
			if json.Unmarshal(raw, &inner) == nil {
				walk(prefix+name+".", inner)
			} else if leaves[prefix+name], _ = ScalarText(raw); leaves[prefix+name] == "" {
				leaves[prefix+name] = `""`
			}
		}
	}
	walk("", FieldsOf(spec))
	return leaves
}

// Patch returns the spec with the masked paths taken from patch. A path is a field, or a field and
// one key inside it; a path that patch lacks is cleared.
func (s Spec) Patch(patch Fields, mask []string) Draft {
	var problems fault.Problems
	fields := s.Fields()
	for _, path := range mask {
		name, key, nested := strings.Cut(strings.TrimSpace(path), ".")
		if fields[name] == nil && patch[name] == nil && !slices.Contains(specFields, name) {
			problems.Add("update_mask", "%.80q is not a field of a cluster", path)
		}
		if !nested {
			copyField(fields, patch, name)
			continue
		}
		inner, innerPatch := Fields{}, Fields{}
		if decodeObject(fields[name], &inner) != nil || decodeObject(patch[name], &innerPatch) != nil {
			problems.Add(name, "must be an object, to be updated by the path %.80q", path)
			continue
		}
		copyField(inner, innerPatch, strings.Trim(key, "`"))
		fields.Set(name, inner)
	}
	// A size has one form, and the patch's replaces the other.
	if fixed, scaling := slices.Contains(mask, "num_workers"), slices.Contains(mask, "autoscale"); fixed && !scaling {
		delete(fields, "autoscale")
	} else if scaling && !fixed && patch["autoscale"] != nil {
		delete(fields, "num_workers")
	}
	draft := NewDraft(fields)
	// A single node's type is its driver's, which was filled in and must follow.
	if draft.Spec.Workers() == 0 && s.DriverNodeTypeID == s.NodeTypeID && !slices.Contains(mask, "driver_node_type_id") {
		draft.Spec.DriverNodeTypeID = draft.Spec.NodeTypeID
	}
	draft.Problems = append(problems, draft.Problems...)
	return draft
}

// Rebase returns this spec with the changes that lead from one other spec to another.
func (s Spec) Rebase(from, to Spec) Spec {
	var mask []string
	for _, change := range Diff(from, to) {
		path := change.Field
		if name, _, _ := strings.Cut(path, "."); name != "spark_conf" && name != "spark_env_vars" && name != "custom_tags" {
			path = name
		}
		mask = append(mask, path)
	}
	return s.Patch(to.Fields(), mask).Spec
}

func copyField(to, from Fields, name string) {
	if value, set := from[name]; set {
		to[name] = value
	} else {
		delete(to, name)
	}
}

func decodeObject(raw json.RawMessage, into *Fields) error {
	if raw == nil || string(raw) == "null" {
		return nil
	}
	return json.Unmarshal(raw, into)
}
