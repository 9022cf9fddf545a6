package compute

import (
	"encoding/json"
	"time"
)

// Context is one user's Python process on a cluster: a notebook's, or one that the API made.
type Context struct {
	ID        int64
	ClusterID string
	UserID    int64
	User      string
	Notebook  string // its path, or "" for one that the API made
	Language  string
	ProgramID int64 // of its latest kernel, or 0
	CreatedAt time.Time
}

// Kernel is how a context's process stands.
type Kernel struct {
	Busy     bool `json:"busy"`
	MemoryMB int  `json:"memory_mb"`
}

// Command is code for a context to run.
type Command struct {
	ID         string   `json:"id"` // its sender's choice, so that sending it again runs nothing twice
	Code       string   `json:"code"`
	Parameters Settings `json:"parameters,omitempty"` // the values of widgets
	Batch      string   `json:"batch,omitempty"`      // those of a batch that wait are canceled when one fails
}

// CommandStatus is where a command stands, by Databricks' names.
type CommandStatus string

// The statuses.
const (
	CommandQueued   CommandStatus = "Queued"
	CommandRunning  CommandStatus = "Running"
	CommandFinished CommandStatus = "Finished"
	CommandFailed   CommandStatus = "Error"
	CommandCanceled CommandStatus = "Cancelled"
)

// Ended reports whether a command has no more to say.
func (s CommandStatus) Ended() bool { return s != CommandQueued && s != CommandRunning }

// CommandState is all that a command has done so far.
type CommandState struct {
	Status  CommandStatus `json:"status"`
	Version int           `json:"version"` // grows with each change
	Count   int           `json:"execution_count,omitempty"`
	Outputs []CellOutput  `json:"outputs"`
}

// CellOutput is one output, as a Jupyter notebook keeps it. User code wrote all of it.
type CellOutput struct {
	Type      string          `json:"output_type"`
	Stream    string          `json:"name,omitempty"`
	Text      string          `json:"text,omitempty"`
	Data      Fields          `json:"data,omitzero"` // by media type
	Metadata  json.RawMessage `json:"metadata,omitempty"`
	Count     int             `json:"execution_count,omitempty"`
	Error     string          `json:"ename,omitempty"`
	Message   *string         `json:"evalue,omitempty"`
	Traceback []string        `json:"traceback,omitempty"`
}

// Failure returns the output of an error that Stoker itself reports.
func Failure(name, message string) CellOutput {
	return CellOutput{Type: "error", Error: name, Message: &message, Traceback: []string{message}}
}

// TableType is the media type of the rows that display shows.
const TableType = "application/vnd.stoker.table+json"
