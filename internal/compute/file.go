package compute

import (
	"path"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"stoker/internal/access"
	"stoker/internal/fault"
)

// FileKind is one of Databricks' object types.
type FileKind string

// The kinds.
const (
	Folder    FileKind = "DIRECTORY"
	PlainFile FileKind = "FILE"
	Notebook  FileKind = "NOTEBOOK"
)

// The workspace's two roots.
const (
	Homes        = "/Users"
	SharedFolder = "/Shared"
)

// The limits of the workspace.
const (
	MaxFileBytes  = 512 << 20
	maxPathLength = 1024
)

// File is a file, a notebook or a folder of the workspace.
type File struct {
	ID       int64
	Path     string
	Kind     FileKind
	Language string // of a notebook
	Jupyter  bool   // a notebook that is kept in that format, and not as source
	Digest   string // of its content
	Size     int64

	// OwnerID is the user whose home it is in, or in SharedFolder who made it or the folder that it is in. It is 0 in a home that
	// an admin has filled for somebody who has no account yet.
	OwnerID int64
	Owner   string

	CreatedAt, ModifiedAt time.Time
}

// Name returns the last part of its path.
func (f File) Name() string { return path.Base(f.Path) }

// IsJupyter reports whether it is a notebook in that format, however it was uploaded.
func (f File) IsJupyter() bool {
	return f.Jupyter || f.Kind == PlainFile && strings.EqualFold(path.Ext(f.Path), ".ipynb")
}

// IsRoot reports whether it is one of the folders that always exist.
func (f File) IsRoot() bool { return f.Path == "/" || f.Path == Homes || f.Path == SharedFolder }

// IsShared reports whether it lies in the shared folder, or is that.
func (f File) IsShared() bool { return strings.HasPrefix(f.Path+"/", SharedFolder+"/") }

// ReadableBy reports whether the actor may see it.
func (f File) ReadableBy(actor access.Actor) bool {
	return actor.ID != 0 && (f.IsRoot() || f.IsShared() || f.ChangeableBy(actor))
}

// ChangeableBy reports whether the actor may replace or delete it. What others can read and run, as
// a script or a library, is still only its owner's to change.
func (f File) ChangeableBy(actor access.Actor) bool {
	return !f.IsRoot() && actor.ID != 0 && (f.OwnerID == actor.ID || actor.Admin() || f.awaits(actor))
}

// awaits reports whether it lies in a home that has the actor's name, and no owner yet.
func (f File) awaits(actor access.Actor) bool {
	return f.OwnerID == 0 && strings.HasPrefix(f.Path+"/", Homes+"/"+actor.Name+"/")
}

// TakesFrom reports whether the actor may add to this folder.
func (f File) TakesFrom(actor access.Actor) bool {
	return f.Kind == Folder && (f.Path == SharedFolder && f.ReadableBy(actor) || f.ChangeableBy(actor))
}

// WorkspacePath returns the one spelling of a path. /Workspace/x and /x are the same.
func WorkspacePath(text string) (string, error) {
	switch {
	case !strings.HasPrefix(text, "/"):
		return "", fault.New(fault.Invalid, "The path %.200q must start with /, as in /Shared/setup.sh.", text)
	case len(text) > maxPathLength:
		return "", fault.New(fault.Invalid, "A path must be at most %d bytes.", maxPathLength)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) || strings.Contains(text, `\`):
		return "", fault.New(fault.Invalid, "The path %.200q holds a backslash or a control character.", text)
	case slices.Contains(strings.Split(text, "/"), ".."):
		return "", fault.New(fault.Invalid, "The path %.200q cannot hold “..”.", text)
	}
	clean := path.Clean(text)
	for strings.HasPrefix(clean+"/", "/Workspace/") {
		clean = path.Clean("/" + clean[len("/Workspace"):])
	}
	return clean, nil
}
