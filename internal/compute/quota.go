package compute

import (
	"fmt"
	"strings"

	"stoker/internal/access"
)

// Resource is something that a quota limits, under its name in the API.
type Resource string

// The resources.
const (
	Nodes  Resource = "nodes"
	Cores  Resource = "cores"
	Memory Resource = "memory_mb"
	GPUs   Resource = "gpus"
)

// Resources lists them all.
var Resources = []Resource{Nodes, Cores, Memory, GPUs}

// Amount writes so much of it for people.
func (r Resource) Amount(n int) string {
	if r == Memory {
		return GiB(n) + " of memory"
	}
	return Plural(n, strings.Replace(strings.TrimSuffix(string(r), "s"), "gpu", "GPU", 1))
}

// Amounts holds some of the resources.
type Amounts map[Resource]int

// Amounts returns what a footprint takes.
func (f Footprint) Amounts() Amounts {
	return Amounts{Nodes: f.Nodes, Cores: f.Cores, Memory: f.MemoryMB, GPUs: f.GPUs}
}

// Quota limits what the active clusters of a user, of all members of a group, or of everybody take together.
type Quota struct {
	Holder access.Ref // zero for the installation
	Limits Amounts    // what it leaves out has no limit
	Used   Amounts
}

// Title names it inside a sentence.
func (q Quota) Title() string {
	if q.Holder.ID == 0 {
		return "the installation's quota"
	}
	return fmt.Sprintf("the quota of the %s %s", q.Holder.Kind, q.Holder.Label())
}

// Quotas are all that bind somebody.
type Quotas []Quota

// Refusal says which quota has no room for something, with the figures, or returns "".
func (qs Quotas) Refusal(asked Footprint) string {
	amounts := asked.Amounts()
	for _, q := range qs {
		for _, r := range Resources {
			if limit, limited := q.Limits[r]; limited && amounts[r] > max(0, limit-q.Used[r]) {
				refusal := fmt.Sprintf("asks for %s, but %s is %s", r.Amount(amounts[r]), q.Title(), r.Amount(limit))
				if q.Used != nil {
					refusal += ", and other clusters use " + r.Amount(q.Used[r])
				}
				return refusal
			}
		}
	}
	return ""
}

// Fitting returns how many nodes of a type they have room for beside something else.
func (qs Quotas) Fitting(size NodeType, beside Footprint) int {
	fitting, each, taken := Unlimited, Blueprint{Worker: size}.Footprint(0, 1).Amounts(), beside.Amounts()
	for _, q := range qs {
		for r, limit := range q.Limits {
			if each[r] > 0 {
				fitting = min(fitting, max(0, limit-q.Used[r]-taken[r])/each[r])
			}
		}
	}
	return fitting
}

// Unused returns the quotas as they would be if nothing ran.
func (qs Quotas) Unused() (unused Quotas) {
	for _, q := range qs {
		unused = append(unused, Quota{Holder: q.Holder, Limits: q.Limits})
	}
	return unused
}
