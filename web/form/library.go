package form

import (
	"encoding/json"
	"regexp"
	"strings"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

// The sources that the form for installing a library offers.
const (
	FromPyPI      = "pypi"
	FromMaven     = "maven"
	FromWorkspace = "workspace"
	FromUpload    = "upload"
)

// ParseLibraries reads that form, but for an upload.
func ParseLibraries(posted func(name string) string) ([]compute.Library, error) {
	var library compute.Library
	switch posted("source") {
	case FromPyPI:
		library.PyPI = &compute.Indexed{Package: trim(posted("package")), Repo: trim(posted("index"))}
	case FromMaven:
		library.Maven = &compute.Maven{
			Coordinates: trim(posted("coordinates")), Repo: trim(posted("repository")), Exclusions: strings.Fields(strings.ReplaceAll(posted("exclusions"), ",", " ")),
		}
	default:
		library, _ = compute.FileLibrary(trim(posted("file")))
	}
	if _, name := library.Describe(); name == "" {
		return nil, fault.New(fault.Invalid, "Name a package, Maven coordinates, or a .whl, .jar or .txt file.")
	}
	return []compute.Library{library}, nil
}

var coordinates = regexp.MustCompile(`^[\w.-]+:[\w.-]+:`)

// ReadLibrary reads one line: a path, Maven coordinates or a PyPI requirement, or for any other, its JSON.
func ReadLibrary(line string) (library compute.Library, err error) {
	switch line = trim(line); {
	case strings.HasPrefix(line, "{"):
		if json.Unmarshal([]byte(line), &library) != nil {
			err = fault.New(fault.Invalid, "%.80s is not the JSON of a library", line)
		}
	case strings.HasPrefix(line, "/"):
		if library, _ = compute.FileLibrary(line); library.File() == "" {
			err = fault.New(fault.Invalid, "%.200s is not a .whl, .jar or .txt file", line)
		}
	case coordinates.MatchString(line):
		library.Maven = &compute.Maven{Coordinates: line}
	default:
		library.PyPI = &compute.Indexed{Package: line}
	}
	return library, err
}

// WriteLibrary writes what ReadLibrary reads.
func WriteLibrary(library compute.Library) string {
	_, name := library.Describe()
	if read, err := ReadLibrary(name); err == nil && read.Same(library) {
		return name
	}
	text, _ := json.Marshal(library)
	return string(text)
}

// lines returns those of a text area that are neither blank nor comments.
func lines(text string) (kept []string) {
	for line := range strings.Lines(text) {
		if line = trim(line); line != "" && line[0] != '#' {
			kept = append(kept, line)
		}
	}
	return kept
}
