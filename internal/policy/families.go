package policy

import "slices"

// Family is a read-only template. A policy takes its rules, and may override some.
type Family struct {
	ID          string `json:"policy_family_id"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Definition  string `json:"definition"`
}

// Families have the ids and names that Databricks clients know. They cap DBUs rather than name node
// types, so that they suit any catalogue. Each has a built-in policy.
var Families = []Family{
	{"personal-vm", "Personal Compute", "One node, for its creator alone.", `{
		"cluster_type":       {"type": "fixed", "value": "all-purpose"},
		"data_security_mode": {"type": "fixed", "value": "SINGLE_USER"},
		"dbus_per_hour":      {"type": "range", "maxValue": 2},
		"num_workers":        {"type": "fixed", "value": 0, "hidden": true},
		"single_user_name":   {"type": "forbidden", "hidden": true}}`},
	{"shared-compute", "Shared Compute", "Several workers for a team, with each user kept apart.", `{
		"cluster_type":       {"type": "fixed", "value": "all-purpose"},
		"data_security_mode": {"type": "fixed", "value": "USER_ISOLATION"},
		"dbus_per_hour":      {"type": "range", "maxValue": 20},
		"num_workers":        {"type": "range", "minValue": 1, "maxValue": 10, "defaultValue": 2}}`},
	{"power-user", "Power User Compute", "Large clusters for one user or group.", `{
		"cluster_type":       {"type": "fixed", "value": "all-purpose"},
		"data_security_mode": {"type": "fixed", "value": "SINGLE_USER"},
		"dbus_per_hour":      {"type": "range", "maxValue": 50}}`},
	{"job-cluster", "Job Compute", "Clusters that exist for one run of a job.", `{
		"cluster_type":  {"type": "fixed", "value": "job"},
		"dbus_per_hour": {"type": "range", "maxValue": 100}}`},
}

// FamilyByID finds a family.
func FamilyByID(id string) (Family, bool) {
	if i := slices.IndexFunc(Families, func(f Family) bool { return f.ID == id }); i >= 0 {
		return Families[i], true
	}
	return Family{}, false
}
