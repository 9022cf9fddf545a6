package runtimes

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

var (
	//go:embed requirements/spark-4.1.txt
	spark41 string
	//go:embed requirements/spark-4.0.txt
	spark40 string
	//go:embed requirements/ml.txt
	mlPackages string
)

// line is one minor version of Spark.
type line struct {
	release, minor int // of the Databricks runtime that has it
	spark          string
	requirements   string
	comet          string
	cometSHA256    string
	icebergSHA256  string
}

// lines are in order, the newest first.
var lines = []line{
	{18, 0, "4.1.4", spark41, "1.2.0", "5055c43dca9e8cce83c33b1ff25646d1436c94698ca48beb3475bf60843b8d37",
		"3123c3798af642dd537230923548e013ef41cc28b6626e5225808cf5670a0f82"},
	{17, 3, "4.0.5", spark40, "1.1.0", "2517b90507001973169509bebaf04ebdd677a2228a9f0ef2848ce04b9b057b71",
		"3f50e93e8ed322ae0da0e380f1b6c27116404329c62e55f0586697b1b8378306"},
}

// series returns Spark's version without its patch number.
func (l line) series() string { return l.spark[:strings.LastIndex(l.spark, ".")] }

// definition is a runtime with what it is made of.
type definition struct {
	compute.Runtime
	line
	custom Custom
}

// builtIn gives keys and names the form that Databricks clients sort and filter on.
func builtIn() (all []definition) {
	for _, l := range lines {
		for _, variant := range []struct {
			compute.Variant
			inKey, inName string
		}{
			{compute.Variant{}, "", ""},
			{compute.Variant{Comet: true}, "-photon", " with Comet"},
			{compute.Variant{ML: true}, "-cpu-ml", " ML"},
			{compute.Variant{ML: true, GPU: true}, "-gpu-ml", " ML for GPUs"},
		} {
			d := definition{line: l, Runtime: compute.Runtime{
				Key:     fmt.Sprintf("%d.%d.x%s-scala2.13", l.release, l.minor, variant.inKey),
				Name:    fmt.Sprintf("%d.%d LTS%s (includes Apache Spark %s, Scala 2.13)", l.release, l.minor, variant.inName, l.spark),
				Release: l.release, LTS: true, SparkVersion: l.spark, Variant: variant.Variant,
			}}
			if variant.Comet {
				d.StandIn = all[len(all)-1].Key
			}
			if runtime.GOOS == "linux" { // its makers publish no other native library
				d.CometVersion = l.comet
			}
			all = append(all, d)
		}
	}
	// The Python SDK's picker looks only at keys for Scala 2.12, unless it is told otherwise.
	older := all[len(all)-4]
	older.StandIn, older.Key, older.Release, older.Spark3 = older.Key, "15.4.x-scala2.12", 15, true
	older.Name = "15.4 LTS (includes Apache Spark " + older.SparkVersion + ", Scala 2.13, with Spark 3's SQL defaults)"
	return append(all, older)
}

// BuiltIn lists the runtimes that every server offers, the default first.
func BuiltIn() []compute.Runtime { return runtimesOf(builtIn()) }

func runtimesOf(definitions []definition) (runtimes []compute.Runtime) {
	for _, d := range definitions {
		runtimes = append(runtimes, d.Runtime)
	}
	return runtimes
}

// Custom is a runtime that an admin builds on another.
type Custom struct {
	Key      string   `yaml:"key"`
	Name     string   `yaml:"name"`
	Base     string   `yaml:"base"`
	Packages []string `yaml:"packages"` // as pip takes them
	Paths    []string `yaml:"paths"`    // folders of the host, each with a bin and a lib
	GPU      bool     `yaml:"gpu"`
}

// base returns the built-in runtime that it names.
func (c Custom) base() (definition, bool) {
	all := builtIn()
	named, _ := compute.Catalog{Runtimes: runtimesOf(all)}.Runtime(c.Base)
	i := slices.IndexFunc(all, func(d definition) bool { return d.Key == named.Key && !d.Spark3 })
	return all[max(0, i)], i >= 0
}

func (c Custom) define() definition {
	d, _ := c.base()
	d.Key, d.Name = c.Key, fmt.Sprintf("%s (includes Apache Spark %s, Scala 2.13)", c.Name, d.SparkVersion)
	d.StandIn, d.Custom, d.LTS, d.GPU, d.custom = "", true, false, d.GPU || c.GPU, c
	return d
}

var customKey = regexp.MustCompile(`^\d+\.\d+\.x-[a-z0-9-]+-scala2\.13$`)

// Validate checks the runtimes that an admin wrote.
func Validate(customs []Custom) (problems fault.Problems) {
	offered := compute.Catalog{Runtimes: BuiltIn()}
	for i, c := range customs {
		field := fmt.Sprintf("runtimes.%d.", i)
		base, known := c.base()
		prefix := fmt.Sprintf("%d.%d.x-", base.release, base.minor)
		if !known {
			problems.Add(field+"base", "must be the key of a built-in runtime with Spark 4; see: stoker runtime list")
		}
		if _, taken := offered.Runtime(c.Key); taken || !customKey.MatchString(c.Key) || !strings.HasPrefix(c.Key, prefix) {
			problems.Add(field+"key", "must be unique, and like %sNAME-scala2.13, since clients sort on it", prefix)
		}
		if strings.TrimSpace(c.Name) == "" {
			problems.Add(field+"name", "is required")
		}
		if slices.ContainsFunc(c.Paths, func(path string) bool { return !filepath.IsAbs(path) || isMissingFolder(path) }) {
			problems.Add(field+"paths", "must be absolute paths of folders that exist")
		}
		offered.Runtimes = append(offered.Runtimes, c.define().Runtime)
	}
	return problems
}
