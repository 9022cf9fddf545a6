package clusters

import (
	"fmt"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/workspace"
	"stoker/store"
)

// findFile returns a workspace file that somebody names for a cluster, or says why they cannot.
func findFile(tx *store.Tx, reader access.Actor, path string) (file compute.File, problem string, err error) {
	if reader.ID == 0 { // they have left, and what is shared still is
		reader.ID = -1
	}
	file, err = workspace.Find(tx, reader, path)
	switch {
	case fault.Is(err, fault.Internal):
		return file, "", err
	case fault.Is(err, fault.Invalid):
		return file, err.Error(), nil
	case err != nil:
		return file, fmt.Sprintf("The workspace has no file %.300s that whoever named it may read.", path), nil //nolint:nilerr // a refusal is the problem
	case file.Kind != compute.PlainFile:
		return compute.File{}, file.Path + " is a folder or a notebook, not a file.", nil
	}
	return file, "", nil
}

// initScripts returns the scripts that an engine would run if it started now: the global ones, then its own.
func initScripts(tx *store.Tx, blueprint compute.Blueprint, reader access.Actor) (scripts []compute.Script, problems fault.Problems, err error) {
	if scripts, err = tx.EnabledScripts(); err != nil {
		return nil, nil, err
	}
	for i, location := range blueprint.InitScripts {
		script, field := compute.Script{Name: location.String()}, fmt.Sprint("init_scripts.", i)
		if location.InWorkspace() {
			file, problem, err := findFile(tx, reader, script.Name)
			if script.Digest = file.Digest; err != nil {
				return nil, nil, err
			} else if problem != "" {
				problems.Add(field, "%s", problem)
			} else if file.Size > compute.MaxScriptBytes {
				problems.Add(field, "%s is over the limit of %d KiB", file.Path, compute.MaxScriptBytes>>10)
			}
		}
		scripts = append(scripts, script)
	}
	return scripts, problems, nil
}
