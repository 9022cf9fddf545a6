package jobs

import (
	"path"
	"strings"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/workspace"
	"stoker/store"
)

// attachFiles finds a program's Main in the workspace, as it is now, and the Python modules that it may import.
func attachFiles(tx *store.Tx, user access.Actor, p *compute.Program) error {
	if clean := path.Clean(p.Main); clean != p.Main && path.IsAbs(clean) { // which would not keep others from taking the name
		return fault.New(fault.Invalid, "Write the path %.200s as %.200s.", p.Main, clean)
	}
	main, err := workspace.Find(tx, user, p.Main)
	for _, extension := range []string{".ipynb", ".py", ".sql"} { // Databricks names a notebook without its own
		if fault.Is(err, fault.NotFound) && p.Kind == compute.NotebookProgram {
			if found, otherErr := workspace.Find(tx, user, p.Main+extension); otherErr == nil {
				main, err = found, nil
			}
		}
	}
	if err != nil {
		return err
	}
	extension := strings.ToLower(path.Ext(main.Path))
	switch {
	case main.Kind == compute.Folder:
		return fault.New(fault.Invalid, "%s is a folder.", main.Path)
	case p.Kind == compute.PythonProgram && extension != ".py":
		return fault.New(fault.Invalid, "%s is not a .py file.", main.Path)
	case p.Kind == compute.PythonProgram || main.IsJupyter():
	case p.Kind == compute.SQLProgram || main.Language == "SQL" || extension == ".sql":
		p.Language = "SQL"
	case main.Language == "PYTHON" || extension == ".py":
		p.Language = "PYTHON"
	default:
		return fault.New(fault.Invalid, "%s is not a Python or SQL notebook. Stoker runs no Scala or R ones.", main.Path)
	}
	if p.Language != "SQL" {
		p.Files, err = workspace.Modules(tx, main)
	}
	p.Main, p.Files = main.Name(), p.Files.Under(compute.Settings{main.Name(): main.Digest})
	return err
}
