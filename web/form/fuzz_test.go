package form

import (
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/internal/policy"
)

// asPosted is what a browser sends back of a form: a textarea's lines end in CRLF.
func asPosted(values url.Values) url.Values {
	for name := range values {
		values.Set(name, strings.NewReplacer("\r\n", "\r\n", "\r", "\r\n", "\n", "\r\n").Replace(values.Get(name)))
	}
	return values
}

func FuzzSettings(f *testing.F) {
	f.Add("\uFEFF# defaults\r\nspark.a\t 1\n--conf spark.b=x=y\n  spark.c = two words ")
	f.Add("export A=\"b\\n c\"\nD='e'\nF=\n\"G H\"=\"'\"")
	f.Fuzz(func(t *testing.T, typed string) {
		for _, s := range []syntax{confSyntax, envSyntax, tagSyntax} {
			settings, complaint := s.parse(typed)
			if complaint != "" || !utf8.ValidString(typed) {
				continue
			}
			again, complaint := s.parse(asPosted(url.Values{"": {s.format(settings)}}).Get(""))
			require.Empty(t, complaint)
			require.Equal(t, settings, again, "what was read is shown so that it reads the same")
		}
	})
}

func FuzzClusterForm(f *testing.F) {
	f.Add(`{"cluster_name": " a ", "autoscale": {"min_workers": 0, "max_workers": "8"}, "aws_attributes": {"zone_id": "<z>"}, "custom_tags": {"a=b": "\""}}`)
	f.Add(`{"is_single_node": true, "node_type_id": "general.large", "spark_conf": {"spark.a": 1}, "spark_env_vars": {"A": "x\ny"}, "enable_elastic_disk": false}`)
	f.Add(`{"num_workers": 2, "data_security_mode": "SINGLE_USER", "single_user_name": "u", "init_scripts": [{"workspace": {"destination": "/a.sh"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		draft := ReadSpec(text)
		draft.Spec = catalog.WithDefaults(draft.Spec)
		if len(catalog.Validate(draft)) > 0 || draft.Spec.InstancePoolID != "" { // a pool decides the node types
			return
		}
		for _, view := range []string{"", JSONView} {
			posted := ParseCluster(asPosted(Cluster{View: view}.Show(draft.Spec).Values())).Draft()
			require.Empty(t, posted.Problems)
			require.Empty(t, compute.Diff(draft.Spec, posted.Spec), "saving an untouched form changes nothing")
		}
	})
}

func FuzzPolicyForm(f *testing.F) {
	f.Add(`{"custom_tags.a": {"type": "allowlist", "values": ["a, b", " c", ""], "defaultValue": " c"}, "num_workers": {"type": "range", "maxValue": 2.5}}`)
	f.Add(`{"custom_tags.a": {"type": "unlimited", "defaultValue": ""}, "spark_env_vars.A": {"type": "fixed", "value": "two\nlines"}}`)
	f.Add(`{"cluster_name": {"type": "regex", "pattern": "a.* ", "isOptional": true}, "is_single_node": {"type": "fixed", "value": true, "hidden": true}}`)
	f.Fuzz(func(t *testing.T, text string) {
		const added = "custom_tags.added in the form"
		rules, problems := policy.Parse(text)
		_, nameless := rules[""] // which the form refuses
		if _, taken := rules[added]; taken || nameless || len(problems) > 0 {
			return
		}
		form := ShowPolicy(policy.Policy{Definition: text})
		for i, row := range form.Rows {
			form.Rows[i].Value, form.Rows[i].Default = oneLine(row.Value), oneLine(row.Default)
		}
		form.Rows = append(form.Rows, Row{Path: added, Type: "forbidden"})
		edited, problems := policy.Parse(form.Draft().Definition)
		require.Empty(t, problems)
		delete(edited, added)
		require.Equal(t, rules, edited, "adding a rule changes no other")
	})
}
