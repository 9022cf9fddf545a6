package node

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/yamux"

	"stoker/internal/compute"
)

// An agent dials the server and runs yamux over the connection. Each stream starts with a Header,
// and messages are lines of JSON. Both sides send whole state, so a lost message costs nothing.

// Bootstrap is what a provider hands to a new agent.
type Bootstrap struct {
	NodeID  string `json:"node_id"`
	Secret  string `json:"secret"`
	Server  string `json:"server"`   // the socket to dial
	Address string `json:"address"`  // where this node's ports listen
	WorkDir string `json:"work_dir"` // its scratch space
	// SharedDir is the folder that all nodes of the engine see.
	SharedDir string `json:"shared_dir,omitempty"`
	// Isolated says that every process that the agent can see belongs to its node.
	Isolated bool `json:"isolated,omitempty"`
	// Account is the user and group id to take before doing anything else, or 0 to stay as launched.
	Account int `json:"account,omitempty"`
}

// Purpose says what a stream carries.
type Purpose string

// The purposes of streams. The server opens tunnels; the agent opens the rest.
const (
	Control  Purpose = "control"   // Updates up, Assignments down; first on every connection
	Files    Purpose = "files"     // Chunks up, Receipts down
	EventLog Purpose = "event-log" // the engine's event log down, as raw bytes
	Tunnel   Purpose = "tunnel"    // raw bytes to and from a port
)

// Header opens a stream.
type Header struct {
	Purpose Purpose `json:"purpose"`
	NodeID  string  `json:"node_id,omitempty"`
	Secret  string  `json:"secret,omitempty"`
	Port    Port    `json:"port,omitempty"`
}

// Port names one of Spark's ports that the server may reach.
type Port string

// The ports.
const (
	ConnectPort Port = "connect"
	UIPort      Port = "ui"
)

// Order is what an agent should be doing with its processes.
type Order string

// The orders.
const (
	Run   Order = "run"
	Drain Order = "drain"
	Stop  Order = "stop"
)

// Assignment is everything that an agent needs to know.
type Assignment struct {
	Order      Order                `json:"order"`
	Role       compute.Role         `json:"role"`
	Name       string               `json:"name"`
	Type       compute.NodeType     `json:"type"`
	ClusterID  string               `json:"cluster_id"`
	EngineID   string               `json:"engine_id"`
	Blueprint  compute.Blueprint    `json:"blueprint"`
	Secrets    compute.Secrets      `json:"secrets"`
	Runtime    compute.Installation `json:"runtime"`
	Revealed   compute.Settings     `json:"revealed,omitempty"` // the values of the secrets that the blueprint names
	Master     string               `json:"master,omitempty"`   // host:port; a worker waits for it
	Autoscales bool                 `json:"autoscales"`         // so the driver node reports its tasks
	// Standby says that the engine has no cluster yet, so its logs wait on the node and nothing is measured.
	Standby bool `json:"standby"`
	WarmUp  bool `json:"warm_up"` // a standby's workers are all there
	Yield   bool `json:"yield"`   // others need the cores more
	Watched bool `json:"watched"` // somebody is looking at the metrics
}

// Report is everything that an agent knows about its node. It is believed about that node alone.
type Report struct {
	Address string `json:"address"`
	Master  string `json:"master,omitempty"` // from the driver node
	AppID   string `json:"app_id,omitempty"` // from a history node

	Listening    bool `json:"listening"`    // the driver's port is open, or the worker has joined the master
	Ready        bool `json:"ready"`        // the driver has answered a query, or the executors have registered
	Unresponsive bool `json:"unresponsive"` // the driver has stopped answering
	Busy         bool `json:"busy"`         // a query or a stream is running
	Tasks        int  `json:"tasks"`        // running or pending
	Warm         bool `json:"warm"`         // the driver has run the warm-up
	Adopted      bool `json:"adopted"`      // a standby's driver has been claimed, and accepts its cluster's session settings
	Drained      bool `json:"drained"`
	Stopped      bool `json:"stopped"`

	// Failure stays set until the node is destroyed, so the server cannot miss it.
	Failure *compute.Termination `json:"failure,omitempty"`
	// Incidents are the latest of the IncidentCount troubles that the node survived.
	Incidents     []string `json:"incidents,omitempty"`
	IncidentCount int      `json:"incident_count"`
}

// Sample is one measurement by an agent.
type Sample struct {
	Address string         `json:"address"`
	Own     compute.Values `json:"own"`
	// ByAddress is what Spark's driver says of each node. Only the driver node's is used.
	ByAddress map[string]compute.Values `json:"by_address,omitempty"`
}

// Update is a message from an agent.
type Update struct {
	Report *Report `json:"report,omitempty"`
	Sample *Sample `json:"sample,omitempty"`
}

// Contact is the server's knowledge of an agent.
type Contact struct {
	Report    *Report // nil until one arrives, also after a restart of the server
	Connected bool
	Silence   time.Duration // how long this server has been without its connection
}

// EventLogFile is the name under which the driver node sends Spark's event log.
const EventLogFile = "eventlog"

// Chunk is a piece of a file that only grows. An offset past the server's end means that the agent
// had to drop what lay between.
type Chunk struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Data   []byte `json:"data"`
}

// Receipt says that the server has dealt with a chunk.
type Receipt struct{}

// MaxChunk is the most that a chunk holds.
const MaxChunk = 256 << 10

// The most that a message may take. Only assignments, which come from the trusted side, are large.
const (
	maxFromAgent  = 1 << 20
	maxFromServer = 64 << 20
)

// Stream sends and receives messages on a stream.
type Stream struct {
	conn  io.ReadWriter
	lines *bufio.Scanner
}

// FromServer returns the agent's end of a stream.
func FromServer(conn io.ReadWriter) *Stream { return newStream(conn, maxFromServer) }

func newStream(conn io.ReadWriter, limit int) *Stream {
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, limit)
	return &Stream{conn: conn, lines: lines}
}

// Send writes one message.
func (s *Stream) Send(message any) error { return json.NewEncoder(s.conn).Encode(message) }

// Receive reads one message.
func (s *Stream) Receive(message any) error {
	if s.lines.Scan() {
		return json.Unmarshal(s.lines.Bytes(), message)
	}
	if err := s.lines.Err(); err != nil {
		return err
	}
	return io.EOF
}

const headerSize = 256

// Open opens a stream and sends its header. A header is padded to a fixed size, so that its reader
// takes none of the raw bytes that may follow.
func Open(session *yamux.Session, header Header) (*yamux.Stream, error) {
	text, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	stream, err := session.OpenStream()
	if err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintf(stream, "%-*s", headerSize, text); err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	return stream, nil
}

// ReadHeader reads the header of a stream that the other side opened.
func ReadHeader(stream io.Reader) (header Header, err error) {
	text := make([]byte, headerSize)
	if _, err = io.ReadFull(stream, text); err == nil {
		err = json.Unmarshal(text, &header)
	}
	return header, err
}

// SessionConfig returns the yamux settings of both sides.
func SessionConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval = 10 * time.Second
	config.ConnectionWriteTimeout = 20 * time.Second
	config.MaxStreamWindowSize = 4 << 20 // large results should not wait on window updates
	config.LogOutput = io.Discard
	return config
}
