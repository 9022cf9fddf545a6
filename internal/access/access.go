// Package access decides what a user may do.
package access

import (
	"stoker/internal/compute"
	"stoker/internal/fault"
)

// Actor is the signed-in user on whose behalf a use case runs. The zero Actor may do nothing.
type Actor struct {
	ID    int64
	Name  string
	Admin bool
}

// Level is a permission on a cluster. Each includes those before it.
type Level int

// The levels, lowest first.
const (
	None Level = iota
	CanAttachTo
	CanRestart
	CanManage
	Admin
)

func (l Level) String() string {
	return [...]string{"no", "Can Attach To", "Can Restart", "Can Manage", "admin"}[l]
}

// Action is something done to a cluster, with the lowest level that allows it.
type Action struct {
	verb  string
	needs Level
}

// What can be done to a cluster.
var (
	View      = Action{"view", CanAttachTo}
	RunCode   = Action{"run code on", CanAttachTo}
	Start     = Action{"start", CanRestart}
	Restart   = Action{"restart", CanRestart}
	Terminate = Action{"terminate", CanRestart}
	KillJobs  = Action{"kill jobs on", CanRestart}
	Edit      = Action{"change", CanManage}
	ReadLogs  = Action{"read the logs of", CanManage}
	Delete    = Action{"delete", CanManage}
	Pin       = Action{"pin or unpin", Admin}
)

// LevelOn returns the actor's permission on a cluster.
func (a Actor) LevelOn(cluster compute.Cluster) Level {
	switch {
	case a.Admin:
		return Admin
	case a.ID != 0 && a.ID == cluster.CreatorID:
		return CanManage
	default:
		return None
	}
}

// Check returns the reason why the actor may not do this to the cluster, or nil. A cluster that
// the actor cannot see is reported as missing.
func (a Actor) Check(action Action, cluster compute.Cluster) error {
	level := a.LevelOn(cluster)
	dedicatedTo := cluster.Spec.DedicatedTo(cluster.Creator)
	switch {
	case level == None || cluster.Deleted:
		return compute.NoSuchCluster(cluster.ID)
	case level < action.needs:
		return fault.New(fault.Forbidden, "You need %s permission to %s cluster %s.", action.needs, action.verb, cluster.ID)
	case action == RunCode && dedicatedTo != "" && dedicatedTo != a.Name:
		return fault.New(fault.Forbidden, "Only %s may run code on cluster %s.", dedicatedTo, cluster.ID)
	}
	return nil
}

// Can reports whether Check would allow the action.
func (a Actor) Can(action Action, cluster compute.Cluster) bool {
	return a.Check(action, cluster) == nil
}

// RequireUser refuses the zero Actor.
func (a Actor) RequireUser() error {
	if a.ID == 0 {
		return fault.New(fault.Unauthenticated, "Sign in first.")
	}
	return nil
}

// RequireAdmin refuses all but admins, naming what they tried to do.
func (a Actor) RequireAdmin(doing string) error {
	if !a.Admin {
		return fault.New(fault.Forbidden, "Only an admin may %s.", doing)
	}
	return nil
}
