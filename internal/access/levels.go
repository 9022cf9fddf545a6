package access

import (
	"slices"

	"stoker/internal/fault"
)

// Level is a permission on an object, by its name in Databricks' API.
type Level string

// The levels. Each kind of object has some of them.
const (
	CanAttachTo  Level = "CAN_ATTACH_TO"
	CanRestart   Level = "CAN_RESTART"
	CanManage    Level = "CAN_MANAGE"
	CanUse       Level = "CAN_USE"
	CanView      Level = "CAN_VIEW"
	CanManageRun Level = "CAN_MANAGE_RUN"
	IsOwner      Level = "IS_OWNER"
	Read         Level = "READ"
	Write        Level = "WRITE"
	Manage       Level = "MANAGE"

	// AdminLevel is above all others, and is never granted.
	AdminLevel Level = "ADMIN"
)

var levelTexts = map[Level]struct{ label, description string }{
	CanAttachTo:  {"Can Attach To", "Run code, and see the metrics, events and Spark UI"},
	CanRestart:   {"Can Restart", "Also start, restart and terminate"},
	CanManage:    {"Can Manage", "Also edit, resize, delete, read all logs and set permissions"},
	CanUse:       {"Can Use", "Create clusters under the policy"},
	CanView:      {"Can View", "See the settings, the runs and their results"},
	CanManageRun: {"Can Manage Run", "Also run, cancel and repair, and read tasks' logs"},
	IsOwner:      {"Is Owner", "The same. Runs have the owner's rights, unless the job names somebody else"},
	Read:         {"Read", "Read the secrets, put them in a spec, and use clusters that hold them"},
	Write:        {"Write", "Also add, replace and delete secrets"},
	Manage:       {"Manage", "Also set permissions and delete the scope"},
	AdminLevel:   {"Admin", "Everything"},
}

// Label returns the level's name for people.
func (l Level) Label() string { return levelTexts[l].label }

// Kind is a kind of object that has permissions.
type Kind struct {
	Noun   string
	Path   string  // in URLs and in the store
	Type   string  // in the API's replies
	Levels []Level // lowest first; each includes those before it
}

// The kinds.
var (
	Clusters   = &Kind{"Cluster", "clusters", "cluster", []Level{CanAttachTo, CanRestart, CanManage}}
	Policies   = &Kind{"Policy", "cluster-policies", "cluster-policy", []Level{CanUse}}
	Pools      = &Kind{"Pool", "instance-pools", "instance-pool", []Level{CanAttachTo, CanManage}}
	Jobs       = &Kind{"Job", "jobs", "job", []Level{CanView, CanManageRun, CanManage, IsOwner}}
	Warehouses = &Kind{"Warehouse", "warehouses", "warehouses", []Level{CanUse, CanManage, IsOwner}}
	Scopes     = &Kind{"Secret scope", "secret-scopes", "secret-scope", []Level{Read, Write, Manage}}
)

// Describe says what a level allows on this kind of object.
func (k *Kind) Describe(l Level) string {
	if k == Pools {
		return map[Level]string{CanAttachTo: "Start clusters from the pool", CanManage: "Also edit, delete and set permissions"}[l]
	}
	if k == Warehouses {
		return map[Level]string{CanUse: "Run SQL, which starts it if need be", CanManage: "Also stop, edit, delete and set permissions", IsOwner: "The same"}[l]
	}
	if k == Jobs && l == CanManage {
		return "Also edit, delete and set permissions, and so run any code with the rights that its runs have"
	}
	return levelTexts[l].description
}

// KindAt returns the kind that a URL names.
func KindAt(path string) (*Kind, error) {
	for _, kind := range []*Kind{Clusters, Pools, Policies, Jobs, Warehouses, Scopes} {
		if kind.Path == path {
			return kind, nil
		}
	}
	return nil, fault.New(fault.NotFound, "Stoker has no permissions on %.50q.", path)
}

func (k *Kind) rank(level Level) int {
	if level == AdminLevel {
		return len(k.Levels)
	}
	return slices.Index(k.Levels, level)
}

// Missing is the error for an object that does not exist, in the words that Databricks clients look for.
func (k *Kind) Missing(name string) error {
	return fault.New(fault.NotFound, "%s %.100s does not exist", k.Noun, name)
}

// View is the action that any level allows.
func (k *Kind) View() Action { return Action{"view", k.Levels[0]} }

// Managing returns the level that admins inherit.
func (k *Kind) Managing() Level {
	if slices.Contains(k.Levels, IsOwner) {
		return CanManage
	}
	return k.Levels[len(k.Levels)-1]
}

// Share is the action of reading or changing an object's permissions.
func (k *Kind) Share() Action {
	needs := k.Managing()
	if k == Policies {
		needs = AdminLevel
	}
	return Action{"manage the permissions of", needs}
}

// Action is something done to an object, with the lowest level that allows it.
type Action struct {
	verb  string
	needs Level
}

// What can be done to a cluster.
var (
	View      = Clusters.View()
	RunCode   = Action{"run code on", CanAttachTo}
	Start     = Action{"start", CanRestart}
	Restart   = Action{"restart", CanRestart}
	Terminate = Action{"terminate", CanRestart}
	KillJobs  = Action{"kill jobs on", CanRestart}
	Edit      = Action{"change", CanManage}
	Oversee   = Action{"read these logs of", CanManage} // every user's logs and Spark UI
	Delete    = Action{"delete", CanManage}
	Pin       = Action{"pin or unpin", AdminLevel}
)

// What can be done to a pool.
var (
	UsePool    = Pools.View()
	ManagePool = Action{"manage", CanManage}
)

// What can be done to a job.
var (
	ViewJob   = Jobs.View()
	RunJob    = Action{"run", CanManageRun}
	ManageJob = Action{"change", CanManage}
)

// What can be done to a warehouse.
var (
	UseWarehouse    = Warehouses.View()
	ManageWarehouse = Action{"manage", CanManage}
)

// What can be done to a policy.
var (
	UsePolicy    = Policies.View()
	ManagePolicy = Action{"manage", AdminLevel}
)

// What can be done to a secret scope.
var (
	ReadSecrets  = Scopes.View()
	WriteSecrets = Action{"write to", Write}
	DeleteScope  = Action{"delete", Manage}
)

// Grants holds the level of each principal that has one directly, by id.
type Grants map[int64]Level

// Owners returns those who have IsOwner.
func (g Grants) Owners() (ids []int64) {
	for id, level := range g {
		if level == IsOwner {
			ids = append(ids, id)
		}
	}
	return ids
}

// ACL is an object's access list.
type ACL struct {
	Kind   *Kind
	Key    string // what its grants are stored under
	Name   string // what requests call it
	Title  string // what people call it
	Grants Grants
	Gone   bool
}

// ACL makes an access list an Object by itself.
func (acl ACL) ACL() ACL { return acl }

// Object is anything that has permissions.
type Object interface{ ACL() ACL }
