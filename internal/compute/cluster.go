package compute

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"

	"stoker/internal/access"
)

// State is where a cluster stands in its life.
type State string

// The states. Use cases enter the passing ones; the reconciler reaches Running and Terminated.
const (
	Pending     State = "PENDING"
	Running     State = "RUNNING"
	Resizing    State = "RESIZING"
	Unknown     State = "UNKNOWN" // its driver has stopped answering, and may recover
	Restarting  State = "RESTARTING"
	Terminating State = "TERMINATING"
	Terminated  State = "TERMINATED"
)

// States lists every state.
var States = []State{Pending, Running, Resizing, Unknown, Restarting, Terminating, Terminated}

// Starting reports whether the cluster waits for a new engine.
func (s State) Starting() bool { return s == Pending || s == Restarting }

// Serving reports whether the cluster has finished starting, and takes queries.
func (s State) Serving() bool { return s == Running || s == Resizing || s == Unknown }

// Active reports whether the cluster is meant to have an engine.
func (s State) Active() bool { return s.Starting() || s.Serving() }

// Source says what made a cluster.
type Source string

// The sources. Clusters from the console and the API are all-purpose ones.
const (
	FromConsole Source = "UI"
	FromAPI     Source = "API"
	FromJob     Source = "JOB"
	FromSQL     Source = "SQL"  // it is a warehouse's
	FromPool    Source = "POOL" // it holds a standby engine, and nobody sees it
)

// Cluster is a saved spec and its state.
type Cluster struct {
	ID        string
	Spec      Spec
	Submitted Spec // before its policy and its pools filled it in
	Version   int  // counts changes to Spec, so that an editor notices someone else's
	Source    Source
	CreatorID int64
	Creator   string
	AuthorID  int64    // who last shaped what it runs, and so answers for the secrets that it names
	OnlyForID int64    // in single-user mode, the user or group that may run code, whatever their name is now
	Policy    string   // the name of its policy, unless that has been deleted
	Pool      PoolSpec // of its pool, unless that has been deleted
	Grants    access.Grants
	Libraries []Attachment
	Pinned    bool
	Deleted   bool // hidden from everyone, and purged once its nodes are gone

	State        State
	StateMessage string
	Termination  *Termination
	EngineID     string // the engine that it last started with
	ReadyWorkers int
	Scaling      Scaling
	Software     Software  // of its last start
	ActiveAt     time.Time // when it last had work, or its idle timeout was set
	Footprint    Footprint // of the spec, and of the drivers added for more users

	CreatedAt    time.Time
	StartedAt    time.Time
	TerminatedAt time.Time
}

// NewClusterID returns an id in Databricks' form, such as 0102-151703-k3x9q2mv.
func NewClusterID(now time.Time) string { return now.UTC().Format("0102-150405-") + randomID(8) }

// NewID returns an id for an engine or a node. It is fit for a host name.
func NewID() string { return randomID(16) }

func randomID(length int) string { return strings.ToLower(rand.Text()[:length]) }

// ACL implements access.Object.
func (c Cluster) ACL() access.ACL {
	return access.ACL{Kind: access.Clusters, Key: c.ID, Name: c.ID, Title: c.Title(), Grants: c.Grants, Gone: c.Deleted || c.Source == FromPool}
}

// Drivers returns how many drivers the cluster has, or with none running, starts with.
func (c Cluster) Drivers() int { return max(1, c.Footprint.Nodes-c.Workers()) }

// Admits reports whether the access mode lets the actor run code.
func (c Cluster) Admits(actor access.Actor) bool {
	return c.Spec.Mode() != SingleUser || slices.Contains(actor.IDs(), c.OnlyForID)
}

// ElasticDisk reports whether its nodes' scratch space may grow.
func (c Cluster) ElasticDisk() bool { return cmp.Or(c.Spec.ElasticDisk, c.Pool.ElasticDisk).On() }

// Title returns the name, or the id of a cluster that has none.
func (c Cluster) Title() string { return cmp.Or(strings.TrimSpace(c.Spec.ClusterName), c.ID) }

// DefaultTags returns the tags that every cluster carries, and those of its pool.
func (c Cluster) DefaultTags() Settings {
	tags := Settings{}
	maps.Copy(tags, c.Pool.Tags)
	maps.Copy(tags, Settings{"Vendor": "Stoker", "ClusterId": c.ID, "ClusterName": c.Spec.ClusterName, "Creator": c.Creator})
	return tags
}

// The tags that a run gives its job clusters.
const (
	JobIDTag   = "JobId"
	RunNameTag = "RunName"
)

// OwnTags returns its tags less its pool's, which they outrank, since a policy may have fixed them. A standby has none.
func (c Cluster) OwnTags() Settings {
	if c.Source == FromPool {
		return Settings{"Vendor": "Stoker"}
	}
	c.Pool.Tags = nil
	return c.Spec.CustomTags.Under(c.DefaultTags())
}

// Terminate begins the cluster's end, and returns the event that records it.
func (c *Cluster) Terminate(reason Termination, user string, now time.Time) Event {
	c.State, c.StateMessage, c.Termination = Terminating, reason.Message, &reason
	c.ReadyWorkers = 0
	return c.Event(EventTerminating, now, Details{User: user, Reason: &reason, Message: reason.Message})
}

// Event returns an event of this cluster.
func (c Cluster) Event(kind EventType, at time.Time, details Details) Event {
	return Event{ClusterID: c.ID, At: at, Type: kind, Details: details}
}
