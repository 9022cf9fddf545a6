package form

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"stoker/internal/compute"
)

func TestSettingsSurviveTheForm(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("a =#\"'\\\n\t"))), rapid.SampledFrom([]string{"export A", "--conf", "export"}))
	rapid.Check(t, func(t *rapid.T) {
		settings := compute.Settings(rapid.MapOf(text, text).Draw(t, "settings"))
		for _, s := range []syntax{confSyntax, envSyntax, tagSyntax} {
			posted := strings.ReplaceAll(s.format(settings), "\n", "\r\n") // as browsers send a textarea
			read, complaint := s.parse(posted)
			require.Empty(t, complaint)
			require.Equal(t, settings, read, posted)
		}
	})
}

func TestSettingsAsPeopleTypeThem(t *testing.T) {
	conf, complaint := confSyntax.parse("\uFEFF# defaults\r\nspark.a\t 1\r\n\r\n--conf spark.b=x=y\n  spark.c = two words \nspark.d\u00a0nbsp")
	require.Empty(t, complaint)
	require.Equal(t, compute.Settings{"spark.a": "1", "spark.b": "x=y", "spark.c": "two words", "spark.d": "nbsp"}, conf)

	env, complaint := envSyntax.parse("export A=\"b c\"\nD='e'\nF=\nG\nA=other")
	require.Equal(t, compute.Settings{"A": "b c", "D": "e", "F": ""}, env)
	require.Equal(t, "line 4 needs a name and a value, as in “NAME=value”; line 5 sets A a second time", complaint)
}

func TestFormKeepsWhatItDoesNotShow(t *testing.T) {
	spec := ReadSpec(`{"cluster_name": " padded ", "spark_version": "auto:latest-lts", "node_type_id": "a", "driver_node_type_id": "a",
		"autoscale": {"min_workers": 2, "max_workers": 8}, "aws_attributes": {"zone_id": "<z>"},
		"cluster_log_conf": {"volumes": {"destination": "/logs"}}}`).Spec
	f := ParseCluster(Cluster{}.Show(spec).Values())
	require.Empty(t, compute.Diff(spec, f.Draft().Spec))

	f.Tags = "team=data"
	require.Equal(t, []compute.Change{{Field: "custom_tags.team", To: "data"}}, compute.Diff(spec, f.Draft().Spec))

	f.Workers = "3"
	require.Equal(t, &compute.Autoscale{MinWorkers: 3, MaxWorkers: 8}, f.Draft().Spec.Autoscale)
	f.MaxWorkers = ""
	require.Equal(t, "3", f.Draft().Spec.Size())

	f.Workers = "3x"
	require.True(t, f.Draft().Problems.Has("num_workers"))
}
