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
	Notice     string   `json:"notice,omitempty"` // that a kernel shows with its first command
	Query      *Query   `json:"query,omitempty"`

	Stop    bool     `json:"stop,omitempty"`
	Outcome *Outcome `json:"outcome,omitempty"`
}

// About what the master and an idle Connect driver take of their node, and what a Python process with pyspark does.
const (
	engineMB = 900
	pythonMB = 160
)

// SubmittedHeapMB is for a JVM of a submitted application, which shares its node with one of Spark Connect's.
func SubmittedHeapMB(connectHeapMB int) int { return max(512, connectHeapMB/2) }

// HasRoom reports whether an engine takes a task or a kernel beside its other programs. Each of the two has the
// driver node's spare memory to itself, so that idle notebooks hold up no job, and one always fits.
func (b Blueprint) HasRoom(kind ProgramKind, beside []Program) bool {
	size := func(kind ProgramKind) int {
		if kind.Submitted() {
			return SubmittedHeapMB(b.DriverHeapMB()) + 300
		}
		return pythonMB
	}
	var usedMB int
	for _, other := range beside {
		if kind.Submitted() && other.Kind.Submitted() && !b.SingleNode {
			return false // it has every worker
		}
		if other.Kind != StatementProgram && (other.Kind == KernelProgram) == (kind == KernelProgram) {
			usedMB += size(other.Kind)
		}
	}
	return usedMB == 0 || usedMB+size(kind) <= b.Driver.MemoryMB-engineMB
}

// Outcome is how a program ended.
type Outcome struct {
	Error string `json:"error,omitempty"` // empty for a success
}

// ProgramLog returns the name of the driver's log that has a program's output.
func ProgramLog(id int64) string { return "task-" + strconv.FormatInt(id, 10) + ".out" }

// ProgramResult returns the name of the log that has the value which a notebook exited with.
func ProgramResult(id int64) string { return "task-" + strconv.FormatInt(id, 10) + ".result" }
