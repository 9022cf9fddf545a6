package compute

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"

	"stoker/internal/fault"
)

// MaxLibraries is the most that a cluster or a policy has.
const MaxLibraries = 500

// Library names one library, in Databricks' form. Clients know it by its exact spelling, so it is never normalised.
type Library struct {
	PyPI         *Indexed `json:"pypi,omitempty"`
	Wheel        string   `json:"whl,omitempty"`
	Requirements string   `json:"requirements,omitempty"`
	Maven        *Maven   `json:"maven,omitempty"`
	Jar          string   `json:"jar,omitempty"`
	Egg          string   `json:"egg,omitempty"`
	CRAN         *Indexed `json:"cran,omitempty"`
}

// Indexed is a package in an index.
type Indexed struct {
	Package string `json:"package"`
	Repo    string `json:"repo,omitempty"`
}

// Maven is an artifact with its dependencies.
type Maven struct {
	Coordinates string   `json:"coordinates"`
	Repo        string   `json:"repo,omitempty"`
	Exclusions  []string `json:"exclusions,omitempty"`
}

// FileLibrary returns the library that a file is, going by its name.
func FileLibrary(file string) (library Library, ok bool) {
	switch strings.ToLower(path.Ext(file)) {
	case ".whl":
		library.Wheel = file
	case ".jar":
		library.Jar = file
	case ".txt":
		library.Requirements = file
	case ".egg":
		library.Egg = file
	}
	return library, library.File() != ""
}

// Spelling tells it from every other.
func (l Library) Spelling() string { return string(encode(l)) }

// Same reports whether two are spelt alike. Lists are searched by it, so the names are compared first.
func (l Library) Same(other Library) bool {
	_, name := l.Describe()
	_, otherName := other.Describe()
	return name == otherName && l.Spelling() == other.Spelling()
}

// File returns the path of a library that is a file, or "".
func (l Library) File() string { return cmp.Or(l.Wheel, l.Requirements, l.Jar, l.Egg) }

// WithFile returns the library with another path for its file, if it is one.
func (l Library) WithFile(path string) Library {
	for _, file := range []*string{&l.Wheel, &l.Requirements, &l.Jar, &l.Egg} {
		if *file != "" {
			*file = path
		}
	}
	return l
}

// Describe returns what people call its kind, and the library itself.
func (l Library) Describe() (kind, name string) {
	switch {
	case l.PyPI != nil:
		return "PyPI", l.PyPI.Package
	case l.Maven != nil:
		return "Maven", l.Maven.Coordinates
	case l.CRAN != nil:
		return "CRAN", l.CRAN.Package
	case l.Wheel != "":
		return "Wheel", l.Wheel
	case l.Jar != "":
		return "JAR", l.Jar
	case l.Egg != "":
		return "Egg", l.Egg
	}
	return "Requirements", l.Requirements
}

// Platform says what loads a library.
type Platform string

// The platforms.
const (
	Python Platform = "python"
	JVM    Platform = "jvm"
)

// Platform returns what loads the library.
func (l Library) Platform() Platform {
	if l.Maven != nil || l.Jar != "" {
		return JVM
	}
	return Python
}

// Impossible says why a library that is well formed can never be installed, or returns "".
func (l Library) Impossible() string {
	switch file := l.File(); {
	case l.CRAN != nil:
		return "CRAN libraries cannot be installed: Stoker does not run R."
	case l.Egg != "":
		return "Egg libraries cannot be installed: pip no longer reads them. Build a wheel instead."
	case file != "" && (!strings.HasPrefix(file, "/") || strings.HasPrefix(file, "/Volumes/") || strings.HasPrefix(file, "/dbfs/")):
		return "Stoker cannot read " + file + ". Upload the file to the workspace, and name it by its path there."
	}
	return ""
}

var (
	mavenCoordinates = regexp.MustCompile(`^[\w.-]+:[\w.-]+:[\w.+-]+(:[\w.-]+)?$`)
	mavenExclusion   = regexp.MustCompile(`^[\w.*-]+:[\w.*-]+$`)
)

// ValidateLibraries returns what is malformed in a list.
func ValidateLibraries(libraries []Library) fault.Problems {
	var v validation
	if len(libraries) > MaxLibraries {
		v.Add("libraries", "has %d entries; the limit is %d", len(libraries), MaxLibraries)
		return v.Problems
	}
	for i, library := range libraries {
		v.library("libraries."+strconv.Itoa(i), library)
	}
	return v.Problems
}

func (v *validation) library(field string, l Library) {
	_, name := l.Describe()
	v.text(field, name, maxPathLength)
	switch name = strings.TrimSpace(name); {
	case len(FieldsOf(l)) != 1 || name == "":
		v.Add(field, "takes one of pypi.package, maven.coordinates, whl, jar and requirements")
	case l.PyPI != nil:
		if v.repository(field, l.PyPI.Repo); strings.HasPrefix(name, "-") {
			v.Add(field, "%.80q is an option, not a package; put options in a requirements file", name)
		}
	case l.Maven != nil:
		if v.repository(field, l.Maven.Repo); !mavenCoordinates.MatchString(name) {
			v.Add(field, "%.80q is not group:artifact:version", name)
		}
		for _, exclusion := range l.Maven.Exclusions {
			if !mavenExclusion.MatchString(strings.TrimSpace(exclusion)) {
				v.Add(field, "the exclusion %.80q is not group:artifact", exclusion)
			}
		}
	}
}

func (v *validation) repository(field, address string) {
	if address != "" && !IsWebAddress(address) {
		v.Add(field, "its repo must be an http:// or https:// address")
	}
}

// IsWebAddress reports whether text is an http or https URL.
func IsWebAddress(text string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
}
