package compute

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Standby is an engine that a pool has started for whoever comes. Until it is claimed it has a hidden
// cluster, and so the same lifecycle as any other.
type Standby struct {
	Cluster
	Blueprint Blueprint
}

// Warm reports whether the standby can be handed over.
func (s Standby) Warm() bool { return s.State == Running && s.StateMessage == "" }

// Stock is a pool with what it holds.
type Stock struct {
	Pool
	Standbys []Standby
	Used     int // the nodes of its active clusters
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

// sessionSetting matches families of settings that Spark reads from the session, for each query.
var sessionSetting = regexp.MustCompile(`^spark\.sql\.((adaptive|ansi|cbo|csv|files|join|json|optimizer|orc|parquet|statistics)\..+|` +
	`execution\.(arrow|pandas|pythonUDF)\..+|shuffle\.partitions|session\.timeZone|autoBroadcastJoinThreshold|caseSensitive|crossJoin\.enabled|` +
	`mapKeyDedupPolicy|storeAssignmentPolicy|timestampType|sources\.(default|partitionOverwriteMode)|legacy\.timeParserPolicy)$`)

// SessionSettings returns the settings that can be given to each session, in place of the driver.
func (b Blueprint) SessionSettings() Settings {
	settings := maps.Clone(b.SparkConf)
	maps.DeleteFunc(settings, func(name, _ string) bool { return !sessionSetting.MatchString(name) })
	return settings
}

// startUpSettings returns all the others.
func (b Blueprint) startUpSettings() Settings {
	settings := maps.Clone(b.SparkConf)
	maps.DeleteFunc(settings, func(name, _ string) bool { return sessionSetting.MatchString(name) })
	return settings
}

// tuningSetting matches the start-up settings that a standby may take over from one user for any other.
// Others may name a class, a file or a key.
var tuningSetting = regexp.MustCompile(`^spark\.((driver|executor)\.(memory|cores|maxResultSize)|memory\.[\w.]+|task\.(cpus|maxFailures)|` +
	`default\.parallelism|locality\.wait|network\.timeout|speculation|(rdd|shuffle|broadcast)\.compress|log\.level|rpc\.message\.maxSize)$`)

// ruledOut says why no standby could ever serve the blueprint, or returns "".
func (b Blueprint) ruledOut() string {
	private := slices.DeleteFunc(b.startUpSettings().Names(), tuningSetting.MatchString)
	switch {
	case len(b.SecretUses()) > 0:
		return "it holds secrets, which no standby is given"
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
	if miss = b.ruledOut(); miss != "" {
		return best, miss
	}
	miss = "the pool has no standby now"
	distance := func(standby Standby) int { return max(standby.Workers()-workers, workers-standby.Workers()) }
	warming := false
	for _, standby := range s.Standbys {
		switch why := b.differsFrom(standby.Blueprint); {
		case !standby.State.Active():
		case why != "":
			miss = why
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
	pattern := Spec{SparkVersion: b.Runtime, NumWorkers: Count(workers)}
	if settings := b.startUpSettings(); len(settings) > 0 {
		pattern.SparkConf = settings
	}
	if b.Mode == NoIsolation {
		pattern.DataSecurityMode = string(NoIsolation)
	}
	changed := !reflect.DeepEqual(p.Pattern, &pattern)
	p.Pattern = &pattern
	return changed
}

// StandbySpec returns what the pool's next standby is built from. At first, that is a driver with the
// other idle nodes as its workers.
func (p Pool) StandbySpec() Spec {
	others := max(0, p.Spec.MinIdle-1)
	spec := Spec{NumWorkers: others}
	if p.Pattern != nil {
		spec = *p.Pattern
		spec.NumWorkers = min(spec.NumWorkers, max(1, others))
	}
	if len(p.Spec.Runtimes) > 0 {
		spec.SparkVersion = p.Spec.Runtimes[0]
	}
	spec.ClusterName, spec.InstancePoolID, spec.NodeTypeID = "Standby of "+p.Spec.Name, p.ID, p.Spec.NodeTypeID
	return spec
}

// Resembles reports whether a standby is what a pool would start now.
func (s Standby) Resembles(b Blueprint, workers int) bool {
	return s.Workers() == workers && b.differsFrom(s.Blueprint) == ""
}
