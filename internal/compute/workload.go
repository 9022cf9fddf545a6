package compute

import "encoding/json"

const workloadType = "workload_type"

// The clients that a spec's workload_type may forbid.
const (
	JobsClient      = "jobs"
	NotebooksClient = "notebooks"
)

// clients reads workload_type by its exact names, as a policy does.
func (s Spec) clients() (allowed map[string]*Flag, wellFormed bool) {
	var workload map[string]map[string]*Flag
	wellFormed = s.Other[workloadType] == nil || json.Unmarshal(s.Other[workloadType], &workload) == nil
	for name, clients := range workload {
		wellFormed = wellFormed && name == "clients"
		for client := range clients {
			wellFormed = wellFormed && (client == JobsClient || client == NotebooksClient)
		}
	}
	return workload["clients"], wellFormed
}

// Serves reports whether the spec allows a client.
func (s Spec) Serves(client string) bool {
	allowed, _ := s.clients()
	return allowed[client] == nil || allowed[client].On()
}

func (v *validation) workload() {
	if _, wellFormed := v.spec.clients(); !wellFormed {
		v.Add(workloadType, `takes the form {"clients": {"jobs": true, "notebooks": false}}`)
	}
}
