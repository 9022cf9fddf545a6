package compute

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Runtime is a version of Spark with its Python packages. Keys carry the number of the Databricks
// release that has the same line of Spark, since clients sort on it and specs have it written in.
type Runtime struct {
	Key          string
	Name         string
	SparkVersion string
	Python       string // major.minor, or empty if the host has none
	CometVersion string // empty if there is no build for it
	Release      int    // the number that its key starts with
	LTS          bool
	Variant
	Custom bool // an admin added it

	// StandIn is the key of the runtime that really runs, where that is another.
	StandIn string
	// Spark3 says that its key is of a release with Spark 3, whose SQL defaults it keeps.
	Spark3 bool
}

// Variant is what a runtime's key adds to its line of Spark.
type Variant struct{ ML, GPU, Comet bool }

// Edition is what must be installed for an engine.
type Edition struct {
	Runtime string
	Comet   bool
}

// DefaultRuntime stands for the default runtime wherever a runtime key goes.
const DefaultRuntime = "auto:latest-lts"

const (
	// firstWithSpark4 is the first Databricks release whose Spark Connect server can be secured.
	firstWithSpark4 = 17
	// oldestRelease keeps a key that starts with Spark's own version from being taken for an early release.
	oldestRelease = 5
)

var (
	runtimeAlias = regexp.MustCompile(`^auto:(latest|latest-lts|prev-major|prev-lts)(-ml)?$`)
	runtimeKey   = regexp.MustCompile(`^(\d{1,2})(?:\.\d{1,2})?\.x((?:-(?:cpu|gpu|ml|photon|aarch64))*)-scala2\.1[123]$`)
)

// Runtime finds a runtime by key or alias. The empty key is the default runtime.
func (c Catalog) Runtime(key string) (Runtime, bool) {
	if listed, ok := first(c.Runtimes, func(r Runtime) bool { return key == "" || r.Key == key }); ok {
		return listed, true
	}
	if alias := runtimeAlias.FindStringSubmatch(key); alias != nil {
		lines := slices.DeleteFunc(c.builtIn(Variant{ML: alias[2] != ""}), func(r Runtime) bool { return !r.LTS && strings.HasSuffix(alias[1], "lts") })
		if strings.HasPrefix(alias[1], "prev") && len(lines) > 0 {
			lines = lines[1:]
		}
		return first(lines, func(Runtime) bool { return true })
	}
	parts := runtimeKey.FindStringSubmatch(key)
	if parts == nil {
		return Runtime{}, false
	}
	release, _ := strconv.Atoi(parts[1])
	has := func(word string) bool { return strings.Contains(parts[2], "-"+word) }
	found, ok := c.variant(release, Variant{ML: has("ml") || has("gpu"), GPU: has("gpu"), Comet: has("photon")})
	if found.Spark3 {
		found.Key = key
	}
	return found, ok
}

// builtIn returns one variant of each line, the newest first.
func (c Catalog) builtIn(variant Variant) []Runtime {
	return slices.DeleteFunc(slices.Clone(c.Runtimes), func(r Runtime) bool { return r.Custom || r.Spark3 || r.Variant != variant })
}

func (c Catalog) variant(release int, variant Variant) (Runtime, bool) {
	lines := c.builtIn(variant)
	if release >= firstWithSpark4 || release < oldestRelease || len(lines) == 0 {
		return first(lines, func(r Runtime) bool { return r.Release == release })
	}
	oldest := lines[len(lines)-1]
	oldest.StandIn, oldest.Release, oldest.Spark3 = cmp.Or(oldest.StandIn, oldest.Key), release, true
	return oldest, true
}

// RuntimeOf returns the runtime that a spec gets, which is zero if there is none.
func (c Catalog) RuntimeOf(spec Spec) Runtime {
	runtime, known := c.Runtime(spec.SparkVersion)
	if !known || !spec.UseMLRuntime.On() || runtime.ML || runtime.Custom {
		return runtime
	}
	driver, _ := c.NodeType(cmp.Or(spec.DriverNodeTypeID, spec.NodeTypeID))
	ml, _ := c.variant(runtime.Release, Variant{ML: true, GPU: driver.GPUs > 0})
	ml.Comet = runtime.Comet
	return ml
}

// Edition returns what must be installed for a key.
func (c Catalog) Edition(key string) Edition { return c.Blueprint(Spec{SparkVersion: key}).Edition() }

// CometEngine is the value of runtime_engine that turns Comet on. It is Databricks' name for its own native engine.
const CometEngine = "PHOTON"

// AsksForComet reports whether the spec does, by its engine or by its key.
func (c Catalog) AsksForComet(spec Spec) bool {
	return spec.RuntimeEngine == CometEngine || c.RuntimeOf(spec).Comet
}

// Caveat says how the runtime differs from what its key suggests, or returns "".
func (r Runtime) Caveat() string {
	if !r.Spark3 {
		return ""
	}
	return "This runtime's key is of a release with Spark 3, which cannot be secured. It runs Apache Spark " + r.SparkVersion +
		" and Scala 2.13, with Spark 3's SQL defaults."
}

// spark3Defaults undo the changes that Spark 4.0 made to the meaning of SQL.
var spark3Defaults = Settings{
	"spark.sql.ansi.enabled":                                     "false",
	"spark.sql.orc.compression.codec":                            "snappy",
	"spark.sql.legacy.timeParserPolicy":                          "EXCEPTION",
	"spark.sql.legacy.ctePrecedencePolicy":                       "EXCEPTION",
	"spark.sql.legacy.bangEqualsNot":                             "true",
	"spark.sql.legacy.codingErrorAction":                         "true",
	"spark.sql.legacy.javaCharsets":                              "true",
	"spark.sql.legacy.disableMapKeyNormalization":                "true",
	"spark.sql.legacy.viewSchemaCompensation":                    "false",
	"spark.sql.legacy.db2.booleanMapping.enabled":                "true",
	"spark.sql.legacy.db2.numericMapping.enabled":                "true",
	"spark.sql.legacy.mssqlserver.datetimeoffsetMapping.enabled": "true",
	"spark.sql.legacy.mysql.bitArrayMapping.enabled":             "true",
	"spark.sql.legacy.mysql.timestampNTZMapping.enabled":         "true",
	"spark.sql.legacy.oracle.timestampMapping.enabled":           "true",
	"spark.sql.legacy.postgres.datetimeMapping.enabled":          "true",
}

func (v *validation) runtime() {
	runtime := v.catalog.RuntimeOf(v.spec)
	if runtime.Key == "" {
		keys := join(v.catalog.Runtimes, func(r Runtime) string { return r.Key })
		v.Add("spark_version", "there is no runtime %.80q; choose %s or %s", v.spec.SparkVersion, keys, DefaultRuntime)
		return
	}
	switch engine := v.spec.RuntimeEngine; {
	case !slices.Contains([]string{"", "NULL", "STANDARD", CometEngine}, engine):
		v.Add("runtime_engine", "there is no engine %.80q; choose STANDARD, or %s for Comet", engine, CometEngine)
	case engine == "STANDARD" && runtime.Comet:
		v.Add("runtime_engine", "is STANDARD, but the runtime %s turns Comet on; change one of them", v.spec.SparkVersion)
	}
	if v.spec.UseMLRuntime.On() && !runtime.ML {
		v.Add("use_ml_runtime", "the runtime %s has no ML variant", runtime.Key)
	}
	v.gpus(runtime)
}
