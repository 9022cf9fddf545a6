package compute

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"stoker/internal/fault"
)

// cloudTypes lists, under each built-in type, the common types of AWS, Azure and Google Cloud that it stands in
// for. It has their cores, and at least about their memory.
var cloudTypes = map[string]string{
	"general.medium": "c5.large c6i.large Standard_F2s Standard_F2s_v2",
	"memory.medium":  "m4.large m5.large m5d.large m6i.large Standard_DS2_v2 Standard_D2s_v3 n1-standard-2 n2-standard-2",
	"general.large": `m4.xlarge m5.xlarge m5d.xlarge m6i.xlarge m6gd.xlarge c5.xlarge c5d.xlarge c6i.xlarge Standard_D3_v2 Standard_DS3_v2 Standard_D4s_v3
		Standard_D4d_v4 Standard_D4ds_v4 Standard_D4ds_v5 Standard_D4ads_v5 Standard_F4 Standard_F4s Standard_F4s_v2 n1-standard-4 n2-standard-4 e2-standard-4`,
	"general.xlarge": `m4.2xlarge m5.2xlarge m5d.2xlarge m6i.2xlarge m6gd.2xlarge Standard_DS4_v2 Standard_D8s_v3 Standard_D8ds_v4 Standard_D8ds_v5
		Standard_D8ads_v5 n1-standard-8 n2-standard-8 e2-standard-8`,
	"general.2xlarge": `m4.4xlarge m5.4xlarge m5d.4xlarge m6i.4xlarge Standard_DS5_v2 Standard_D16s_v3 Standard_D16ds_v4 Standard_D16ds_v5
		n1-standard-16 n2-standard-16`,
	"compute.large":  "c5.2xlarge c5d.2xlarge c6i.2xlarge Standard_F8 Standard_F8s Standard_F8s_v2",
	"compute.xlarge": "c5.4xlarge c5d.4xlarge c6i.4xlarge Standard_F16s Standard_F16s_v2",
	"memory.large": `r3.xlarge r4.xlarge r5.xlarge r5d.xlarge r6i.xlarge r6id.xlarge Standard_DS12_v2 Standard_E4s_v3 Standard_E4d_v4 Standard_E4ds_v4
		Standard_E4ds_v5 n1-highmem-4 n2-highmem-4`,
	"memory.xlarge": `r3.2xlarge r4.2xlarge r5.2xlarge r5d.2xlarge r6i.2xlarge r6id.2xlarge Standard_DS13_v2 Standard_E8s_v3 Standard_E8d_v4 Standard_E8ds_v4
		Standard_E8ds_v5 n1-highmem-8 n2-highmem-8`,
	"storage.large":  "i3.xlarge i3en.xlarge i4i.xlarge Standard_L4s",
	"storage.xlarge": "i3.2xlarge i3en.2xlarge i4i.2xlarge Standard_L8s Standard_L8s_v2 Standard_L8s_v3",
	"gpu.small":      "g4dn.xlarge g5.xlarge g2-standard-4",
	"gpu.medium":     "g4dn.2xlarge g5.2xlarge g2-standard-8",
}

// WithAliases returns the catalogue with an admin's other names for its types, and the clouds' for those that are built in.
func (c Catalog) WithAliases(own Settings) Catalog {
	aliases := Settings{}
	for _, t := range c.NodeTypes {
		for alias := range strings.FieldsSeq(cloudTypes[t.ID]) {
			aliases[alias] = t.ID
		}
	}
	c.aliases = aliases.Under(own)
	return c
}

// ValidateAliases checks those that an admin wrote.
func ValidateAliases(types []NodeType, aliases Settings) (problems fault.Problems) {
	listed := func(id string) bool { return slices.ContainsFunc(types, func(t NodeType) bool { return t.ID == id }) }
	for _, alias := range aliases.Names() {
		if listed(alias) || !listed(aliases[alias]) {
			problems.Add("node_type_aliases."+alias, "must be a new name for the id of one of the node types")
		}
	}
	return problems
}

// SameType reports whether two ids or aliases name one type.
func (c Catalog) SameType(a, b string) bool {
	x, known := c.NodeType(a)
	y, _ := c.NodeType(b)
	return a == b || known && x == y
}

// nearestTypes returns the few ids and aliases that share the longest start with a name.
func (c Catalog) nearestTypes(name string) []string {
	shared := func(id string) (length int) {
		for length < min(len(id), len(name)) && strings.EqualFold(id[length:length+1], name[length:length+1]) {
			length++
		}
		return length
	}
	var names []string
	for _, t := range c.NodeTypes {
		names = append(names, t.ID)
	}
	names = append(names, slices.Sorted(maps.Keys(c.aliases))...)
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(shared(b), shared(a)) })
	return names[:min(len(names), 5)]
}
