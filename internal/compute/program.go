package compute

import "strconv"

// ProgramKind says how a program is run.
type ProgramKind string

// The kinds.
const (
	KernelProgram    ProgramKind = "kernel" // of a context; it runs commands until it is stopped
	StatementProgram ProgramKind = "statement"
	NotebookProgram  ProgramKind = "notebook"
	SQLProgram       ProgramKind = "sql"
	PythonProgram    ProgramKind = "python"
	WheelProgram     ProgramKind = "wheel"
	JarProgram       ProgramKind = "jar"
)

// Submitted reports whether it is an application of its own. The others use Spark Connect.
func (k ProgramKind) Submitted() bool {
	return k == PythonProgram || k == WheelProgram || k == JarProgram
}

// Program is a task's attempt, a statement or a kernel, as an engine's driver node runs it: once, whatever becomes of the server.
type Program struct {
	ID       int64       `json:"id"`
	EngineID string      `json:"engine_id"`
	Name     string      `json:"name"`
	Kind     ProgramKind `json:"kind"`
	UserID   int64       `json:"user_id"`

	Main       string   `json:"main"` // a file among Files, a package or a class
	Entry      string   `json:"entry,omitempty"`
	Language   string   `json:"language,omitempty"` // of a notebook that is kept as source
	Files      Settings `json:"files,omitempty"`    // digests, by path below the program's folder
	Args       []string `json:"args,omitempty"`
	Parameters Settings `json:"parameters,omitempty"`
	Query      *Query   `json:"query,omitempty"`

	Stop    bool     `json:"stop,omitempty"`
	Outcome *Outcome `json:"outcome,omitempty"`
}

// Outcome is how a program ended.
type Outcome struct {
	Error string `json:"error,omitempty"` // empty for a success
}

// ProgramLog returns the name of the driver's log that has a program's output.
func ProgramLog(id int64) string { return "task-" + strconv.FormatInt(id, 10) + ".out" }

// ProgramResult returns the name of the log that has the value which a notebook exited with.
func ProgramResult(id int64) string { return "task-" + strconv.FormatInt(id, 10) + ".result" }
