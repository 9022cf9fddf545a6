package compute

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"time"
)

// Attachment is a library that a cluster gets at each start.
type Attachment struct {
	Library Library `json:"library"`
	ByID    int64   `json:"by_id"` // who must be able to read its file
}

// LibraryStatus is one of Databricks' states of a library.
type LibraryStatus string

// The statuses. A library goes through the first four in order.
const (
	LibraryPending    LibraryStatus = "PENDING"
	LibraryResolving  LibraryStatus = "RESOLVING"
	LibraryInstalling LibraryStatus = "INSTALLING"
	LibraryInstalled  LibraryStatus = "INSTALLED"
	LibraryFailed     LibraryStatus = "FAILED"
	LibrarySkipped    LibraryStatus = "SKIPPED"
	LibraryRemoved    LibraryStatus = "UNINSTALL_ON_RESTART"
)

// Unresolved reports whether the library waits for a bundle.
func (s LibraryStatus) Unresolved() bool { return s == LibraryPending || s == LibraryResolving }

// UnderWay reports whether the library is neither in place nor given up.
func (s LibraryStatus) UnderWay() bool { return s.Unresolved() || s == LibraryInstalling }

// InPlace reports whether the nodes have the library.
func (s LibraryStatus) InPlace() bool { return s == LibraryInstalled || s == LibraryRemoved }

// LibraryState is how a library stands in one start of a cluster.
type LibraryState struct {
	Library    Library       `json:"library"`
	FromPolicy bool          `json:"from_policy,omitempty"`
	Digest     string        `json:"digest,omitempty"` // of its file, when it was asked for
	AskedAt    time.Time     `json:"asked_at"`
	Status     LibraryStatus `json:"status"`
	Message    string        `json:"message,omitempty"`
}

// Software is the libraries of one start of a cluster, and the bundles that its nodes get them in.
type Software struct {
	Libraries []LibraryState `json:"libraries,omitempty"`
	Python    Delivery       `json:"python,omitzero"`
	JVM       Delivery       `json:"jvm,omitzero"`
}

// Delivery names bundles by their digests.
type Delivery struct {
	Digest  string `json:"digest"`  // what the nodes are to have
	Settled string `json:"settled"` // the last that they all had
}

// Delivery returns that of a platform.
func (s *Software) Delivery(platform Platform) *Delivery {
	if platform == JVM {
		return &s.JVM
	}
	return &s.Python
}

// Count returns how many libraries match.
func (s Software) Count(matches func(LibraryState) bool) (count int) {
	for _, state := range s.Libraries {
		if matches(state) {
			count++
		}
	}
	return count
}

// Find returns a library's position, or -1.
func (s Software) Find(library Library) int {
	return slices.IndexFunc(s.Libraries, func(state LibraryState) bool { return state.Library.Same(library) })
}

// HasJars reports whether Spark must be started with some.
func (s Software) HasJars() bool {
	return s.Count(func(l LibraryState) bool { return l.Library.Platform() == JVM && l.Status.UnderWay() }) > 0
}

// Recipe is all that goes into a bundle, and so what it is cached by.
type Recipe struct {
	Platform    Platform     `json:"platform"`
	Ingredients []Ingredient `json:"ingredients"`
	Against     []string     `json:"against"`       // the runtime's packages and repositories
	Env         Settings     `json:"env,omitempty"` // the cluster's variables that say where packages come from
}

var indexVariable = regexp.MustCompile(`^(PIP_(INDEX_URL|EXTRA_INDEX_URL|TRUSTED_HOST|PROXY|PRE)|(?i:(HTTPS?|NO)_PROXY))$`)

// Ingredient is a library, with a file known by its name and content, wherever it lies.
type Ingredient struct {
	Library Library `json:"library"`
	Digest  string  `json:"digest,omitempty"`
}

// Recipe returns that of a platform's libraries, and where in Libraries each ingredient comes from.
func (s Software) Recipe(platform Platform, e Engine) (recipe Recipe, sources []int) {
	runtime := e.Runtime
	recipe = Recipe{Platform: platform, Against: append([]string{runtime.PyPI, runtime.Maven}, runtime.Packages...)}
	if platform == Python {
		recipe.Env = maps.Clone(e.Blueprint.Env)
		maps.DeleteFunc(recipe.Env, func(name, _ string) bool { return !indexVariable.MatchString(name) })
	}
	for i, state := range s.Libraries {
		if library := state.Library; library.Platform() == platform && (state.Status.UnderWay() || state.Status.InPlace()) {
			library = library.WithFile(path.Base(library.File()))
			recipe.Ingredients, sources = append(recipe.Ingredients, Ingredient{library, state.Digest}), append(sources, i)
		}
	}
	return recipe, sources
}

// Key identifies the recipe.
func (r Recipe) Key() string { return fmt.Sprintf("%x", sha256.Sum256(encode(r))) }

// Bundle is what came of a recipe: an archive of the ingredients that could be installed.
type Bundle struct {
	Recipe   string
	Digest   string
	Failures map[int]string // the resolver's words, by ingredient
	MadeAt   time.Time
}
