package runtimes

import (
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
)

func TestKeysResolveToWhatReallyRuns(t *testing.T) {
	catalog := compute.Catalog{Runtimes: BuiltIn(), NodeTypes: compute.BuiltinNodeTypes()}
	for key, want := range map[string]compute.Edition{
		"":                        {Runtime: "18.0.x-scala2.13"},
		"auto:latest-lts":         {Runtime: "18.0.x-scala2.13"},
		"auto:prev-lts":           {Runtime: "17.3.x-scala2.13"},
		"auto:latest-ml":          {Runtime: "18.0.x-cpu-ml-scala2.13"},
		"18.x-scala2.13":          {Runtime: "18.0.x-scala2.13"},
		"17.1.x-photon-scala2.13": {Runtime: "17.3.x-scala2.13", Comet: true},
		"15.4.x-scala2.12":        {Runtime: "17.3.x-scala2.13"},
		"14.3.x-photon-scala2.12": {Runtime: "17.3.x-scala2.13", Comet: true},
		"15.4.x-gpu-ml-scala2.12": {Runtime: "17.3.x-gpu-ml-scala2.13"},
		"19.0.x-scala2.13":        {},
		"15.4.x-hls-scala2.12":    {},
	} {
		want.Comet = want.Comet && catalog.Runtimes[0].CometVersion != ""
		require.Equal(t, want, catalog.Edition(key), key)
	}

	older := compute.Spec{SparkVersion: "13.3.x-scala2.12", SparkConf: compute.Settings{"spark.sql.legacy.timeParserPolicy": "LEGACY"}}
	settings := catalog.Blueprint(older).SessionSettings()
	require.Equal(t, "false", settings["spark.sql.ansi.enabled"])
	require.Equal(t, "LEGACY", settings["spark.sql.legacy.timeParserPolicy"])
	require.Contains(t, catalog.RuntimeOf(older).Caveat(), "Apache Spark 4.0")
	older.UseMLRuntime = new(compute.Flag(true))
	require.Equal(t, "17.3.x-cpu-ml-scala2.13", catalog.Blueprint(older).Runtime)
}

func TestCometIsNotChargedForWhereThereIsNoBuild(t *testing.T) {
	catalog := compute.Catalog{Runtimes: BuiltIn(), NodeTypes: compute.BuiltinNodeTypes()}
	spec := compute.Spec{RuntimeEngine: compute.CometEngine}
	catalog.Runtimes[0].CometVersion = "1"
	require.InDelta(t, 0.5, catalog.Footprint(spec).DBUPerHour, 0)
	require.Equal(t, 512, catalog.Blueprint(spec).OffHeapMB())
	catalog.Runtimes[0].CometVersion = ""
	require.InDelta(t, 0.25, catalog.Footprint(spec).DBUPerHour, 0)
	require.True(t, catalog.NoEffect(spec).Has("runtime_engine"))
}

func TestAdminsRuntimesAreChecked(t *testing.T) {
	good := Custom{Key: "17.3.x-geo-scala2.13", Name: "Geo", Base: "auto:prev-lts", Paths: []string{t.TempDir()}}
	require.Empty(t, Validate([]Custom{good}))
	require.Equal(t, "Geo (includes Apache Spark 4.0.5, Scala 2.13)", good.define().Name)
	problems := Validate([]Custom{good, good, {Key: "18.0.x-ml-scala2.13", Base: "15.4.x-scala2.12", Paths: []string{"opt"}}})
	for _, field := range []string{"1.key", "2.key", "2.base", "2.name", "2.paths"} {
		require.True(t, problems.Has("runtimes."+field), field)
	}
}
