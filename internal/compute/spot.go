package compute

import (
	"encoding/json"
	"strings"
)

// Spot says whether a node goes on a machine that its cloud may take back.
type Spot int

// The choices.
const (
	OnDemand Spot = iota
	SpotIfAny
	SpotOnly
)

// Spot returns what the spec's cloud attributes ask for its workers, and how many of its nodes, the driver
// first, are on demand even so. A pool's nodes are where their type puts them.
func (s Spec) Spot() (spot Spot, onDemand int) {
	for _, cloud := range []string{"aws", "azure", "gcp"} {
		var attributes Fields // by their exact names, as a policy reads them
		var asked string
		var leading Count
		_ = json.Unmarshal(s.Other[cloud+"_attributes"], &attributes) // what cannot be read asks for nothing
		_ = json.Unmarshal(attributes["availability"], &asked)
		_ = json.Unmarshal(attributes["first_on_demand"], &leading)
		switch {
		case s.InstancePoolID != "" || !strings.HasPrefix(asked, "SPOT") && !strings.HasPrefix(asked, "PREEMPTIBLE"):
		case strings.Contains(asked, "WITH_FALLBACK"):
			return SpotIfAny, int(leading)
		default:
			return SpotOnly, int(leading)
		}
	}
	return OnDemand, 0
}
