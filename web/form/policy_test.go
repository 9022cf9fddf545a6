package form

import (
	"encoding/json"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"stoker/internal/compute"
	"stoker/internal/policy"
)

var catalog = compute.Catalog{NodeTypes: compute.BuiltinNodeTypes(), Runtimes: []compute.Runtime{{Key: "18.0.x-scala2.13"}, {Key: "17.3.x-scala2.13"}}}

// definitions draws policies over the fields that the form has controls for.
var definitions = rapid.Custom(func(t *rapid.T) string {
	types, counts := []any{"general.small", "general.medium", "memory.small", "i3.xlarge"}, []any{0, 1, "2", 8}
	candidates := []struct {
		path   string
		values []any
	}{
		{"spark_version", []any{"auto:latest-lts", "17.3.x-scala2.13"}}, {"node_type_id", types}, {"driver_node_type_id", types},
		{"num_workers", counts}, {"autoscale.min_workers", counts}, {"autoscale.max_workers", counts}, {"is_single_node", []any{true, "false"}},
		{"data_security_mode", []any{"NONE", "DATA_SECURITY_MODE_DEDICATED", "USER_ISOLATION"}}, {"custom_tags.team", []any{"a, b", " c"}},
	}
	rules := map[string]any{}
	for _, c := range candidates {
		value := rapid.SampledFrom(c.values)
		rule := map[string]any{"type": rapid.SampledFrom(policy.Types).Draw(t, "type"), "hidden": rapid.Bool().Draw(t, "hidden")}
		switch rule["type"] {
		case policy.Fixed:
			rule["value"] = value.Draw(t, "value")
		case policy.Allowlist, policy.Blocklist:
			rule["values"], rule["defaultValue"] = rapid.SliceOfN(value, 1, 3).Draw(t, "values"), value.Draw(t, "default")
		case policy.Regex:
			rule["pattern"] = rapid.SampledFrom([]string{`general\..*`, `.*small`, `[12]`, `4\.1.*`}).Draw(t, "pattern")
		case policy.Range:
			rule["minValue"], rule["maxValue"] = rapid.IntRange(0, 2).Draw(t, "min"), rapid.IntRange(2, 4).Draw(t, "max")
		}
		if rapid.IntRange(0, 2).Draw(t, "kept") == 2 {
			rules[c.path] = rule
		}
	}
	text, _ := json.Marshal(rules)
	return string(text)
})

// TestFormOffersOnlyWhatTheEvaluatorAccepts posts each offered choice as a browser would, and judges it as the service does.
func TestFormOffersOnlyWhatTheEvaluatorAccepts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules, problems := policy.Parse(definitions.Draw(t, "definition"))
		require.Empty(t, problems)
		start := catalog.WithDefaults(compute.Spec{NumWorkers: 2})
		f := Cluster{}.ShowUnder(rules, rules.Prefill(policy.Subject{Catalog: catalog, Spec: start}))
		breaks := func(input, choice string, paths ...string) bool {
			posted := f.Values()
			posted.Set(input, choice)
			spec := catalog.WithDefaults(rules.Fill(ParseCluster(posted).Draft().Spec, false).Spec)
			return slices.ContainsFunc(paths, rules.Check(policy.Subject{Catalog: catalog, Spec: spec}).Has)
		}

		offer := f.Offer(catalog, rules, "")
		for input, choices := range map[string][]string{
			"spark_version": offer.Runtimes, "node_type_id": offer.NodeTypes, "driver_node_type_id": offer.DriverTypes, "data_security_mode": offer.Modes,
		} {
			for _, choice := range choices {
				require.False(t, breaks(input, choice, input), "%s offers %q", input, choice)
			}
		}
		size := []string{"num_workers", "is_single_node", "autoscale.min_workers", "autoscale.max_workers"}
		if len(offer.Shapes) > 0 {
			require.False(t, breaks("shape", f.Shape, size...), "the form starts at a size that is refused")
		}
		if slices.Contains(offer.Shapes, SingleNode) {
			require.False(t, breaks("shape", SingleNode, size...))
		}
		if f.Shape = MultiNode; slices.Contains(offer.Shapes, MultiNode) {
			require.True(t, slices.ContainsFunc([]int{1, 2, 3, 4, 8, 9}, func(n int) bool { return !breaks("num_workers", strconv.Itoa(n), size...) }))
		}
	})
}

func TestRulesSurviveTheRulesView(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := policy.Policy{Definition: definitions.Draw(t, "definition")}
		f := ShowPolicy(p)
		require.Equal(t, p.Definition, f.Draft().Definition, "an untouched definition keeps its text")

		f.Rows = append(f.Rows, Row{Path: "dbus_per_hour", Type: "range", Value: "..2.5"})
		edited := policy.Policy{Definition: f.Draft().Definition}.Rules()
		require.InDelta(t, 2.5, *edited["dbus_per_hour"].Max, 0)
		delete(edited, "dbus_per_hour")
		require.Equal(t, p.Rules(), edited)
	})
}
