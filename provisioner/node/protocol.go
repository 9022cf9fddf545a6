package node

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/hashicorp/yamux"
)

// An agent dials the server and runs yamux over the connection. Each stream starts with a Header,
// and messages are lines of JSON. Both sides send whole state, so a lost message costs nothing.

// Bootstrap is what a provider hands to a new agent.
type Bootstrap struct {
	NodeID  string `json:"node_id"`
	Secret  string `json:"secret"`
	Server  string `json:"server"`   // the socket to dial, or with a ServerKey host:port
	Address string `json:"address"`  // where this node's ports listen; if empty, AddressVariable says
	WorkDir string `json:"work_dir"` // its scratch space
	// ServerKey is the public key of a server across a network.
	ServerKey []byte `json:"server_key,omitempty"`
	// SharedDir is the folder that all nodes of the engine see.
	SharedDir string `json:"shared_dir,omitempty"`
	// StorageDir is the folder that all clusters see.
	StorageDir string `json:"storage_dir,omitempty"`
	// Isolated says that every process that the agent can see belongs to its node.
	Isolated bool `json:"isolated,omitempty"`
	// DiskReserve is the part of its machine's disk that the node must leave free as it grows.
	DiskReserve float64 `json:"disk_reserve,omitempty"`
	// Account is the user and group id to take before doing anything else, or 0 to stay as launched.
	Account int `json:"account,omitempty"`
}

// AddressVariable is for a provider that learns a node's address only as it starts.
const AddressVariable = "STOKER_NODE_ADDRESS"

// PulseFile is in a node's WorkDir. Its agent touches it every second, so a later server can tell until when it ran.
const PulseFile = ".node"

// Purpose says what a stream carries.
type Purpose string

// The purposes of streams. The server opens the last two; the agent opens the rest.
const (
	Control  Purpose = "control"   // Updates up, Assignments down; first on every connection
	Files    Purpose = "files"     // Chunks up, Receipts down
	EventLog Purpose = "event-log" // the engine's event logs down, as a tar archive
	Download Purpose = "download"  // a content that the assignment names down, as raw bytes
	Built    Purpose = "built"     // an Outcome up, then its content as raw bytes; a Receipt down
	Secret   Purpose = "secret"    // a SecretRequest up, a SecretAnswer down
	Kernel   Purpose = "kernel"    // a KernelRequest down, a CommandState up
	Tunnel   Purpose = "tunnel"    // raw bytes to and from a port
)

// Header opens a stream.
type Header struct {
	Purpose Purpose `json:"purpose"`
	NodeID  string  `json:"node_id,omitempty"`
	Secret  string  `json:"secret,omitempty"`
	Port    Port    `json:"port,omitempty"`
	Digest  string  `json:"digest,omitempty"`
}

// Port names one of Spark's ports that the server may reach.
type Port string

// The ports.
const (
	ConnectPort Port = "connect"
	UIPort      Port = "ui"
)

// OfTask returns the same port of a task's own application, or with no id itself.
func (p Port) OfTask(programID string) Port { return p + Port(programID) }

// Contact is the server's knowledge of an agent.
type Contact struct {
	Report    *Report // nil until one arrives, also after a restart of the server
	Connected bool
	Silence   time.Duration // how long this server has been without its connection
}

// EventLogFile is the name under which the driver node sends Spark's event log.
const EventLogFile = "eventlog"

// TaskEventLog returns the name for that of a task's own application.
func TaskEventLog(programID string) string { return EventLogFile + ".task-" + programID }

// IsEventLog reports whether a name is either.
func IsEventLog(name string) bool { return strings.HasPrefix(name, EventLogFile) }

// Chunk is a piece of a file that only grows. An offset past the server's end means that the agent
// had to drop what lay between.
type Chunk struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Data   []byte `json:"data"`
}

// Receipt says that the server has dealt with a chunk or an upload.
type Receipt struct {
	NoRoom bool `json:"no_room,omitempty"` // its disk is full, so the upload is to be repeated later
}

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
