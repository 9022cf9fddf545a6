package plan

import (
	"slices"
	"strings"
	"time"

	"stoker/internal/compute"
)

// installerNode is the size of a node that builds a bundle. Compiling a package can take much memory.
var installerNode = compute.NodeType{ID: "installer", Cores: 1, MemoryMB: 4096}

// maxInstallers bounds the memory that they take, which is outside any quota. Others wait their turn.
const maxInstallers = 2

var platforms = []compute.Platform{compute.JVM, compute.Python}

// resolve finds a bundle for the libraries that wait for one: in the cache, or else by an installer
// on this engine. It reports whether the JARs, which Spark must be started with, are settled.
func (p *planner) resolve(e *Engine) (jarsSettled bool) {
	var building []string
	jarsSettled = true
	for _, platform := range platforms {
		if key := p.resolvePlatform(e, platform); key != "" {
			building, jarsSettled = append(building, key), jarsSettled && platform != compute.JVM
		}
	}
	for n := range e.nodes() {
		if n.Role == compute.Installer && n.Phase.Wanted() && !slices.Contains(building, n.Recipe) {
			p.move(n, compute.Doomed) // it has nothing to finish
			p.advanceStop(n)
		}
	}
	return jarsSettled
}

// resolvePlatform returns the key of the recipe that is being built, or "".
func (p *planner) resolvePlatform(e *Engine, platform compute.Platform) (building string) {
	software := &p.Cluster.Software
	recipe, sources := software.Recipe(platform, e.Engine)
	var waiting []*compute.LibraryState
	for _, i := range sources {
		if software.Libraries[i].Status.Unresolved() {
			waiting = append(waiting, &software.Libraries[i])
		}
	}
	if len(waiting) == 0 {
		return ""
	}
	// A failure may have been the index's, so it counts only for those who were waiting when it happened.
	key := recipe.Key()
	if bundle := p.bundle(key); bundle.Digest != "" && (len(bundle.Failures) == 0 || !bundle.MadeAt.Before(waiting[len(waiting)-1].AskedAt)) {
		p.adopt(bundle, platform, sources, waiting)
		return ""
	}

	i := slices.IndexFunc(e.Nodes, func(n compute.Node) bool { return n.Recipe == key && n.Phase.Wanted() })
	if i < 0 && p.installers >= maxInstallers && !p.passed(p.now.Add(time.Second)) {
		return key
	} else if i < 0 {
		p.installers++
		p.add(e, compute.Installer, installerNode)
		i = len(e.Nodes) - 1
		e.Nodes[i].Recipe = key
	}
	failure := p.failure(e, &e.Nodes[i])
	if failure == nil && p.overdue(e.Nodes[i].CreatedAt, p.limits.Install) {
		failure = compute.Because(compute.StartTimeout, "Installing took over %s.", compute.Period(p.limits.Install))
	}
	if failure != nil {
		for _, state := range waiting {
			p.failLibrary(state, failure.Message+"\n"+failure.Output)
		}
		return ""
	}
	for _, state := range waiting {
		state.Status = compute.LibraryResolving
	}
	return key
}

// adopt has the nodes load a bundle, unless it lacks a library that they have now.
func (p *planner) adopt(bundle compute.Bundle, platform compute.Platform, sources []int, waiting []*compute.LibraryState) {
	software := &p.Cluster.Software
	for ingredient, i := range sources {
		state := &software.Libraries[i]
		words, failed := bundle.Failures[ingredient]
		switch {
		case failed && !state.Status.Unresolved():
			_, name := state.Library.Describe()
			for _, added := range waiting {
				p.failLibrary(added, "It cannot be added while "+name+", which the cluster has, no longer installs:\n"+words)
			}
			return
		case failed:
			p.failLibrary(state, words)
		case state.Status.Unresolved():
			state.Status, software.Delivery(platform).Digest = compute.LibraryInstalling, bundle.Digest
		}
	}
}

func (p *planner) failLibrary(state *compute.LibraryState, words string) {
	state.Status, state.Message = compute.LibraryFailed, words
	if strings.Contains(words, "conflict") && p.Cluster.Software.Count(func(l compute.LibraryState) bool {
		return l.Status == compute.LibraryRemoved && l.Library.Platform() == state.Library.Platform()
	}) > 0 {
		state.Status = compute.LibrarySkipped
		state.Message = "It cannot be installed beside the libraries that stay until a restart. Restart the cluster to install it.\n" + words
	}
}

// recipeOf returns what an installer builds, which is zero once that is no longer wanted.
func (p *planner) recipeOf(e *Engine, installer *compute.Node) compute.Recipe {
	for _, platform := range platforms {
		if recipe, _ := p.Cluster.Software.Recipe(platform, e.Engine); recipe.Key() == installer.Recipe {
			return recipe
		}
	}
	return compute.Recipe{}
}

// deliver takes libraries for installed once every node that runs Spark has them. One that is still
// preparing loads them before it does.
func (p *planner) deliver(engines []*Engine) {
	software := &p.Cluster.Software
	ready, behind, failure := false, false, ""
	for _, e := range engines {
		for n := range e.nodes() {
			if report := p.report(n); n.Role.InEngine() && n.Phase.Wanted() && (report.Prepared || n.Phase == compute.Ready) {
				ready = ready || n.Phase == compute.Ready
				if behind = behind || report.Python != software.Python.Digest; report.Python == software.Python.Digest && report.PythonFailure != "" {
					failure = "The " + n.Name() + " node could not load it: " + report.PythonFailure
				}
			}
		}
	}
	for i := range software.Libraries {
		state := &software.Libraries[i]
		isPython := state.Library.Platform() == compute.Python
		switch {
		case state.Status != compute.LibraryInstalling:
		case isPython && failure != "":
			p.failLibrary(state, failure)
		case ready && (!behind || !isPython):
			if state.Status = compute.LibraryInstalled; p.Cluster.State.Serving() && state.Message == "" {
				state.Message = "A session that was already open keeps the versions of the packages that it had."
			}
		}
	}
	if failure != "" {
		software.Python.Digest = software.Python.Settled
	} else if ready && !behind {
		software.Python.Settled = software.Python.Digest
	}
}

func (p *planner) librariesUnderWay() bool {
	return p.Cluster.Software.Count(func(l compute.LibraryState) bool { return l.Status.UnderWay() }) > 0
}

// librariesMissing names a library that a running cluster lacks, or returns "".
func (p *planner) librariesMissing() string {
	for _, state := range p.Cluster.Software.Libraries {
		if _, name := state.Library.Describe(); state.Status == compute.LibraryFailed {
			return "The library " + name + " failed to install. Its status says why."
		}
	}
	return ""
}
