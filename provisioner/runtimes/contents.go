package runtimes

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"stoker/internal/compute"
)

var (
	pin        = regexp.MustCompile(`(?m)^([\w.-]+)==(\S+)`)
	metadata   = regexp.MustCompile(`^([\w.]+)-(.+)\.dist-info$`)
	separators = regexp.MustCompile(`[-_.]+`)
	asked      = regexp.MustCompile(`^\s*([\w.-]*)=*(.*)`)
)

// packages lists a runtime's Python packages: those that are installed, or else those that are pinned,
// of which Python's version and the platform will choose.
func (l layout) packages() (packages []compute.Package) {
	versions := map[string]string{}
	layer := func(dir string, pinned [][]string) {
		if dir != "" && l.isInstalled() {
			entries, _ := os.ReadDir(dir)
			pinned = nil
			for _, entry := range entries {
				pinned = append(pinned, metadata.FindAllStringSubmatch(entry.Name(), 1)...)
			}
		}
		own := map[string]string{}
		for _, match := range pinned {
			name := separators.ReplaceAllString(strings.ToLower(match[1]), "-")
			own[name] = strings.TrimPrefix(own[name]+" or "+match[2], " or ")
		}
		maps.Copy(versions, own)
	}
	layer(l.sitePackages(), pin.FindAllStringSubmatch(l.requirements, -1))
	if l.ML {
		layer(l.mlDir, mlPins())
	}
	var wanted [][]string
	for _, requirement := range l.custom.Packages {
		wanted = append(wanted, asked.FindStringSubmatch(requirement))
	}
	layer(l.customDir, wanted)
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		packages = append(packages, compute.Package{Name: name, Version: versions[name]})
	}
	return packages
}

var mlPins = sync.OnceValue(func() [][]string { return pin.FindAllStringSubmatch(mlPackages, -1) })
