package policy

import (
	"cmp"
	"slices"
	"strings"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

// Fill gives a spec the fixed values that it leaves out, and with defaults also the default ones.
func (d Definition) Fill(spec compute.Spec, defaults bool) compute.Draft {
	sent, edit := submitted(spec), newEditor(spec)
	_, presetsWorkers := d[numWorkers].preset(defaults)
	fixedSize := spec.NumWorkers > 0 || bool(spec.IsSingleNode) || presetsWorkers && spec.Autoscale == nil
	for _, path := range d.Paths() {
		value, has := d[path].preset(defaults)
		_, set := sent[path]
		otherSize := path == numWorkers && spec.Autoscale != nil || strings.HasPrefix(path, "autoscale.") && fixedSize
		if has && !set && !otherSize && settable(path, d[path]) {
			edit.set(path, value)
		}
	}
	draft := edit.draft()
	if scale := draft.Spec.Autoscale; spec.Autoscale == nil && scale != nil && scale.MaxWorkers == 0 {
		scale.MaxWorkers = compute.Count(draft.Spec.Workers()) // the policy gave only a minimum
	}
	return draft
}

func (r Rule) preset(defaults bool) (string, bool) {
	if r.Type == Fixed {
		return r.Values[0], true
	}
	if defaults && r.limiting() && r.Default != nil {
		return *r.Default, true
	}
	return "", false
}

func settable(path string, rule Rule) bool {
	return matchesAField(path, rule) && !hasWildcard(path) && path != DBUsPerHour && path != ClusterType
}

// Prefill returns the spec with the definition's defaults in place of its own values, and repaired.
// It is what the form shows once a policy is chosen.
func (d Definition) Prefill(s Subject) compute.Spec {
	edit := newEditor(s.Spec)
	for _, path := range d.Paths() {
		if value, has := d[path].preset(true); has && settable(path, d[path]) && !strings.HasPrefix(path, "autoscale.") {
			edit.set(path, value)
		}
	}
	if _, fixedSize := d[numWorkers].preset(true); !fixedSize {
		d.prefillRange(edit)
	}
	if s.Spec = edit.draft().Spec; s.Spec.Workers() == 0 {
		s.Spec = s.Spec.WithWorkers(0) // it says so, or Fill would take its size for left out
	}
	if _, ruled := d["driver_node_type_id"]; !ruled {
		s.Spec.DriverNodeTypeID = ""
	}
	return d.Repair(s)
}

// prefillRange has a spec autoscale if the definition gives a maximum to autoscale to.
func (d Definition) prefillRange(edit editor) {
	if most, has := d[maxWorkers].preset(true); has {
		least, _ := d[minWorkers].preset(true)
		edit.remove(numWorkers)
		edit.remove("is_single_node")
		edit.set(minWorkers, cmp.Or(least, "1"))
		edit.set(maxWorkers, most)
	}
}

// Repair changes what a cluster must change to comply, and no more. What it cannot know, such as the
// value of a required tag, it leaves broken.
func (d Definition) Repair(s Subject) compute.Spec {
	var unwanted []string
	for _, violation := range d.Check(s) {
		path := violation.Field
		rule, _ := d.ruleFor(path)
		if isSizePath(path) {
			continue
		}
		if value, found := d.remedy(s, path, rule); found {
			edit := newEditor(s.Spec)
			edit.set(path, value)
			s.Spec = edit.draft().Spec
		} else if rule.Type == Forbidden || rule.Optional {
			unwanted = append(unwanted, path)
		}
	}
	edit := newEditor(s.Spec)
	for _, path := range unwanted {
		edit.remove(path)
	}
	s.Spec = edit.draft().Spec
	return d.repairSize(s)
}

func isSizePath(path string) bool {
	return slices.Contains([]string{numWorkers, minWorkers, maxWorkers, "is_single_node", DBUsPerHour}, path)
}

// remedy returns the value that is nearest to complying.
func (d Definition) remedy(s Subject, path string, rule Rule) (string, bool) {
	var candidates []string
	if current, ok := number(s.attributes()[path].text); ok && rule.Type == Range && (path != idleLimit || current != 0) {
		if rule.Min != nil && current < *rule.Min {
			candidates = append(candidates, numberText(*rule.Min))
		} else if rule.Max != nil {
			candidates = append(candidates, numberText(*rule.Max))
		}
	}
	if value, has := rule.preset(true); has {
		candidates = append(candidates, value)
	}
	switch {
	case strings.HasSuffix(path, "node_type_id"):
		for _, t := range s.Catalog.NodeTypes {
			candidates = append(candidates, t.ID)
		}
	case path == accessMode:
		candidates = append(candidates, string(compute.Shared), string(compute.SingleUser), string(compute.NoIsolation))
	case rule.Type == Allowlist:
		candidates = append(candidates, rule.Values...)
	case rule.Max != nil:
		candidates = append(candidates, numberText(*rule.Max))
	}
	i := slices.IndexFunc(candidates, func(value string) bool { return d.Accepts(s.Catalog, path, value) })
	if i < 0 || path == ClusterType {
		return "", false
	}
	return candidates[i], true
}

// repairSize returns the spec with the nearest size that complies, or unchanged if none does.
func (d Definition) repairSize(s Subject) compute.Spec {
	original := s.Spec
	fits := func(spec compute.Spec) bool {
		s.Spec = spec
		return !slices.ContainsFunc(d.Check(s), func(v fault.Problem) bool { return isSizePath(v.Field) })
	}
	if fits(original) && (!bool(original.IsSingleNode) || original.Workers() == 0) {
		return original
	}
	if scale := original.Autoscale; scale != nil {
		for _, most := range nearest(int(scale.MaxWorkers)) {
			for _, least := range []int{min(original.Workers(), most), 1, most, 0} {
				spec := original
				if spec.Autoscale = (&compute.Autoscale{MinWorkers: compute.Count(least), MaxWorkers: compute.Count(most)}); most > 0 && fits(spec) {
					return spec
				}
			}
		}
	}
	for _, workers := range nearest(original.Workers()) {
		if spec := original.WithWorkers(workers); fits(spec) {
			return spec
		}
	}
	return original
}

// nearest lists every number of workers, in order of distance from one, the smaller first.
func nearest(to int) (counts []int) {
	for n := range compute.MaxWorkers + 1 {
		counts = append(counts, n)
	}
	slices.SortStableFunc(counts, func(a, b int) int { return max(a-to, to-a) - max(b-to, to-b) })
	return counts
}

// Strip returns the spec without the values that the definition fixes, which Fill puts back.
func (d Definition) Strip(spec compute.Spec) compute.Spec {
	edit := newEditor(spec)
	for path, rule := range d {
		if rule.Type == Fixed && settable(path, rule) && !isSizePath(path) {
			edit.remove(path)
		}
	}
	return edit.draft().Spec
}
