package workspace

import (
	"path"
	"regexp"
	"strings"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/store"
)

const maxModules = 500

var module = regexp.MustCompile(`^(\w+/)*\w+\.py$`)

// Modules returns the digests of the Python files that a notebook or a script may import, by their paths from its folder.
func Modules(tx *store.Tx, main compute.File) (compute.Settings, error) {
	folder, modules := path.Dir(main.Path), compute.Settings{}
	beside, err := tx.FilesWithin(folder)
	for _, file := range beside {
		// Nobody else's, who could otherwise put a module in its way.
		if name := strings.TrimPrefix(file.Path, folder+"/"); file.Kind == compute.PlainFile && file.OwnerID == main.OwnerID && module.MatchString(name) {
			modules[name] = file.Digest
		}
	}
	if len(modules) > maxModules {
		return nil, fault.New(fault.Invalid, "%s has over %d Python files in and below its folder. Move it to a folder of its own.", main.Path, maxModules)
	}
	return modules, err
}
