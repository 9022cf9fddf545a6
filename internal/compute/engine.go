package compute

import (
	"crypto/rand"
	"strconv"
	"time"
)

// Engine is one Spark installation, from one start of a cluster to its end: a run. It is the unit
// of trust, and its nodes share its secrets.
type Engine struct {
	ID        string
	ClusterID string
	Blueprint Blueprint
	Secrets   Secrets
	Runtime   *Installation  // fixed with the first node, so that later ones run the same Spark
	Sealed    []SealedSecret // the secrets that its blueprint names, as they were when it started
	Scripts   []Script       // likewise its init scripts, in order

	// Claimed says that it was a standby, and so started without the blueprint's session settings.
	Claimed bool
	Miss    string // why not, if it is from a pool

	// StartID is the id of the engine that the cluster started with. In shared mode, others join that one.
	StartID  string
	UserID   int64 // in shared mode, the one user whose code it runs; 0 until somebody claims it
	User     string
	Busy     bool         // a query or a stream is running
	ActiveAt time.Time    // when it was last busy or given work
	Waiting  bool         // for a worker that other users hold
	Retired  bool         // it has been let go, though its cluster runs on
	Failure  *Termination // why, if it failed

	WorkerFaults    []time.Time // recent failures to get a working worker
	UnresponsiveAt  time.Time   // since when the driver has not answered
	HistoryUntil    time.Time   // until when somebody wants a history server for it
	HistoryFailure  *Termination
	LogsDeliveredAt time.Time
	DeliveryFailure string

	CreatedAt time.Time
	ReadyAt   time.Time
	EndedAt   time.Time
}

// Secrets guard an engine's ports.
type Secrets struct {
	RPC     string `json:"rpc"`
	Connect string `json:"connect"`
	UI      string `json:"ui"`
}

// NewEngine returns an engine that has no nodes yet.
func NewEngine(clusterID string, blueprint Blueprint, now time.Time) Engine {
	id := NewID()
	return Engine{ID: id, StartID: id, ClusterID: clusterID, Blueprint: blueprint, Secrets: NewSecrets(), CreatedAt: now, ActiveAt: now}
}

// Sibling returns another engine like this one, for another user of the same cluster.
func (e Engine) Sibling(now time.Time) Engine {
	sibling := NewEngine(e.ClusterID, e.Blueprint, now)
	sibling.StartID, sibling.Sealed, sibling.Runtime, sibling.Scripts = e.StartID, e.Sealed, e.Runtime, e.Scripts
	return sibling
}

// Serves reports whether the engine is one of those that the cluster runs on now.
func (e Engine) Serves(c Cluster) bool {
	return c.State.Active() && e.StartID == c.EngineID && !e.Retired
}

// Retire lets the engine go while its cluster runs on, and returns the event that records why.
func (e *Engine) Retire(c Cluster, why string, now time.Time) Event {
	e.Retired = true
	return c.Event(EventResizing, now, Details{Message: "The engine of " + e.User + " " + why + ", so it is retired and gives its share back."})
}

// NewSecrets returns fresh secrets.
func NewSecrets() Secrets { return Secrets{RPC: NewSecret(), Connect: NewSecret(), UI: NewSecret()} }

// NewSecret returns 260 random bits, as text that is safe in a URL and is also valid base64.
func NewSecret() string { return rand.Text() + rand.Text() }

// Role is what a node is for.
type Role string

// The roles.
const (
	Driver    Role = "driver"
	Worker    Role = "worker"
	History   Role = "history"   // serves the Spark UI of an engine that has ended
	Installer Role = "installer" // builds a bundle of libraries, apart from all users' code
)

// InEngine reports whether the node runs the engine's Spark, and so has its secrets, files and logs.
func (r Role) InEngine() bool { return r == Driver || r == Worker }

// Phase is where a node stands. It only moves forward.
type Phase string

// The phases, in order. A node may skip some.
const (
	Requested Phase = "requested" // saved, and not yet known to the provider
	Launched  Phase = "launched"
	Ready     Phase = "ready"
	Draining  Phase = "draining" // finishing its tasks and handing over its data
	Stopping  Phase = "stopping" // ending its processes and sending its last logs
	Doomed    Phase = "doomed"   // waiting for the provider to destroy it
	Gone      Phase = "gone"
)

// Wanted reports whether the node counts toward its engine's size.
func (p Phase) Wanted() bool { return p == Requested || p == Launched || p == Ready }

// Node is one sandbox of an engine.
type Node struct {
	ID       string
	EngineID string
	Role     Role
	Number   int // counts an engine's workers from 1
	Type     NodeType
	Secret   string // proves the agent's identity
	Recipe   string // the key of what an installer builds

	Phase     Phase
	PhaseAt   time.Time
	Address   string
	Incidents int // how many of the agent's incidents have become events

	CreatedAt   time.Time
	JoinedAt    time.Time // the agent first reported
	ScriptedAt  time.Time // its init scripts had ended
	ListeningAt time.Time // Spark was up, though not yet proven
	ReadyAt     time.Time
}

// Name returns what people call the node.
func (n Node) Name() string {
	if n.Role == Worker {
		return "worker-" + strconv.Itoa(n.Number)
	}
	return string(n.Role)
}
