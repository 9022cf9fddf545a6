package compute

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Standby is an engine that a pool has started for whoever comes, or with a Plain blueprint one idle node.
// Until it is claimed it has a hidden cluster, and so the same lifecycle as any other.
type Standby struct {
	Cluster
	Blueprint Blueprint
	Scripts   []Script
}

// Warm reports whether the standby can be handed over.
func (s Standby) Warm() bool { return s.State == Running && s.StateMessage == "" }

// Dropped returns a standby's cluster once its pool has no use for it.
func (c Cluster) Dropped(now time.Time) Cluster {
	if c.Deleted = true; c.State.Active() {
		c.Terminate(*Because(UserRequest, "Its pool has no use for it."), "", now)
	}
	return c
}

// Stock is a pool with what it holds.
type Stock struct {
	Pool
	Standbys []Standby
	Used     int      // the nodes of its active clusters
	Scripts  []Script // the global ones, which its standbys must have run
}

// Idle counts the nodes of the standbys that are warm, and of those that are not yet.
func (s Stock) Idle() (warm, pending int) {
	for _, standby := range s.Standbys {
		if standby.Warm() {
			warm += standby.Footprint.Nodes
		} else if standby.State.Active() {
			pending += standby.Footprint.Nodes
		}
	}
	return warm, pending
}

// withoutStandbys says why the pool keeps only plain nodes, or returns "".
func (s Stock) withoutStandbys() string {
	if len(s.Spec.Runtimes) == 0 {
		return "the pool has no preloaded runtime, so it keeps plain nodes"
	}
	if i := slices.IndexFunc(s.Scripts, func(script Script) bool { return script.NamesCluster }); i >= 0 {
		return "the global init script " + s.Scripts[i].Name + " reads the cluster's name or id, which no standby has"
	}
	return ""
}

// Wanted returns what makes up the pool's minimum of idle nodes: as many standbys as go into it, and
// plain nodes for the rest. It leaves out those that do not fit.
func (s Stock) Wanted(catalog Catalog, fits func(Footprint) bool) (wanted []Standby) {
	if _, offered := catalog.NodeType(s.Spec.NodeTypeID); !offered {
		return nil
	}
	model := func(spec Spec) Standby {
		spec.ClusterName, spec.InstancePoolID, spec.NodeTypeID = "Standby of "+s.Spec.Name, s.ID, s.Spec.NodeTypeID
		spec = catalog.WithDefaults(spec)
		return Standby{Cluster: Cluster{Spec: spec, Footprint: catalog.Footprint(spec)}, Blueprint: catalog.Blueprint(spec)}
	}
	left := int(s.Spec.MinIdle)
	if s.withoutStandbys() == "" {
		standby := model(s.standbySpec())
		// An older runtime's SQL defaults are each session's to be given, or they would pass to any cluster.
		standby.Scripts, standby.Blueprint.SparkConf = s.Scripts, standby.Blueprint.startUpSettings()
		for left > 0 && standby.Blueprint.ruledOut() == "" && (len(wanted) == 0 || left >= standby.Footprint.Nodes) && fits(standby.Footprint) {
			wanted, left = append(wanted, standby), left-standby.Footprint.Nodes
		}
	}
	plain := model(Spec{})
	plain.Blueprint.Driver.GPUs, plain.Footprint.GPUs = 0, 0 // an idle node holds no device
	for plain.Blueprint.Plain = true; left > 0 && fits(plain.Footprint); left-- {
		wanted = append(wanted, plain)
	}
	return wanted
}

// sessionSetting matches families of settings that Spark reads from the session, for each query.
var sessionSetting = regexp.MustCompile(`^spark\.sql\.((adaptive|ansi|cbo|csv|files|join|json|optimizer|orc|parquet|statistics)\..+|` +
	`execution\.(arrow|pandas|pythonUDF)\..+|shuffle\.partitions|session\.timeZone|autoBroadcastJoinThreshold|caseSensitive|crossJoin\.enabled|` +
	`mapKeyDedupPolicy|storeAssignmentPolicy|timestampType|sources\.(default|partitionOverwriteMode)|legacy\.timeParserPolicy)$`)

func isSessionSetting(name string) bool {
	return sessionSetting.MatchString(name) || spark3Defaults[name] != ""
}

// SessionSettings returns the settings that can be given to each session, in place of the driver.
func (b Blueprint) SessionSettings() Settings {
	settings := maps.Clone(b.SparkConf)
	maps.DeleteFunc(settings, func(name, _ string) bool { return !isSessionSetting(name) })
	return settings
}

// startUpSettings returns all the others.
func (b Blueprint) startUpSettings() Settings {
	settings := maps.Clone(b.SparkConf)
	maps.DeleteFunc(settings, func(name, _ string) bool { return isSessionSetting(name) })
	return settings
}

// tuningSetting matches the start-up settings that a standby may take over from one user for any other.
// Others may name a class, a file or a key.
var tuningSetting = regexp.MustCompile(`^spark\.((driver|executor)\.(memory|cores|maxResultSize)|memory\.[\w.]+|task\.(cpus|maxFailures)|` +
	`default\.parallelism|locality\.wait|network\.timeout|speculation|(rdd|shuffle|broadcast)\.compress|log\.level|rpc\.message\.maxSize)$`)

// JarMiss is why a cluster with such libraries gets no standby.
const JarMiss = "it has JAR or Maven libraries, which Spark must be started with"

// ruledOut says why no standby could ever serve the blueprint, or returns "".
func (b Blueprint) ruledOut() string {
	private := slices.DeleteFunc(b.startUpSettings().Names(), tuningSetting.MatchString)
	switch {
	case len(b.SecretUses()) > 0:
		return "it holds secrets, which no standby is given"
	case len(b.InitScripts) > 0:
		return "it has init scripts, which must run before Spark"
	case b.Driver.GPUs+b.Worker.GPUs > 0:
		return "it has GPUs, which no standby holds"
	case len(b.Env) > 0:
		return "it sets environment variables, which Spark must be started with"
	case len(private) > 0:
		return "Spark must be started with settings that no standby is given: " + strings.Join(private, ", ")
	case b.DriverPool != b.WorkerPool:
		return "its driver and its workers come from different pools"
	}
	return ""
}

// differsFrom says why an engine that was started from another blueprint cannot serve this one, or returns "".
func (b Blueprint) differsFrom(standby Blueprint) string {
	wanted, has := b.startUpSettings(), standby.startUpSettings()
	differing := slices.DeleteFunc(append(wanted.Names(), has.Names()...), func(name string) bool {
		value, set := wanted[name]
		other, alsoSet := has[name]
		return set == alsoSet && value == other
	})
	switch {
	case b.Runtime != standby.Runtime:
		return "the standby runs " + standby.Runtime
	case b.Comet && !standby.Comet:
		return "it runs Comet, and the standby does not"
	case b.Comet != standby.Comet:
		return "the standby runs Comet"
	case b.Driver != standby.Driver || b.Worker != standby.Worker:
		return "the node type has changed since the standby started"
	case b.SingleNode && !standby.SingleNode:
		return "it is a single node, and the standby has workers"
	case b.SingleNode != standby.SingleNode:
		return "it has workers, and the standby is a single node"
	case (b.Mode == NoIsolation) != (standby.Mode == NoIsolation):
		return "the standby was started for another access mode"
	case len(differing) > 0:
		slices.Sort(differing)
		return "the standby differs in settings that Spark reads at start-up: " + strings.Join(slices.Compact(differing), ", ")
	}
	return ""
}

// Match returns the warm standby that serves a blueprint best, or says why there is none.
func (s Stock) Match(b Blueprint, workers int) (best Standby, miss string) {
	if miss = cmp.Or(s.withoutStandbys(), b.ruledOut()); miss != "" {
		return best, miss
	}
	miss = "the pool has no standby now"
	distance := func(standby Standby) int { return max(standby.Workers()-workers, workers-standby.Workers()) }
	warming := false
	for _, standby := range s.Standbys {
		switch why := b.differsFrom(standby.Blueprint); {
		case !standby.State.Active() || standby.Blueprint.Plain:
		case why != "":
			miss = why
		case !slices.Equal(standby.Scripts, s.Scripts):
			miss = "the global init scripts have changed since the standby started"
		case !standby.Warm():
			warming = true
		case best.ID == "" || distance(standby) < distance(best):
			best = standby
		}
	}
	switch {
	case best.ID != "":
		return best, ""
	case warming:
		return best, "the pool's standby is not warm yet"
	}
	return best, miss
}

// Follow has the pool's next standbys be like a cluster, if a standby can be. It reports whether that is a change.
func (p *Pool) Follow(b Blueprint, workers int) bool {
	if b.ruledOut() != "" {
		return false
	}
	pattern := Spec{NumWorkers: Count(workers)}
	if settings := b.startUpSettings(); len(settings) > 0 {
		pattern.SparkConf = settings
	}
	if b.Comet {
		pattern.RuntimeEngine = CometEngine
	}
	if b.Mode == NoIsolation {
		pattern.DataSecurityMode = string(NoIsolation)
	}
	changed := !reflect.DeepEqual(p.Pattern, &pattern)
	p.Pattern = &pattern
	return changed
}

// standbySpec returns what the pool's next standby is built from. At first, that is a driver with the
// other idle nodes as its workers.
func (p Pool) standbySpec() Spec {
	others := max(0, p.Spec.MinIdle-1)
	spec := Spec{NumWorkers: others}
	if p.Pattern != nil {
		spec = *p.Pattern
		spec.NumWorkers = min(spec.NumWorkers, max(1, others))
	}
	spec.SparkVersion = p.Spec.Runtimes[0]
	return spec
}

// Resembles reports whether a standby is what a pool would start now.
func (s Standby) Resembles(model Standby) bool {
	return s.Workers() == model.Workers() && s.Blueprint.Plain == model.Blueprint.Plain && slices.Equal(s.Scripts, model.Scripts) &&
		model.Blueprint.differsFrom(s.Blueprint) == ""
}
