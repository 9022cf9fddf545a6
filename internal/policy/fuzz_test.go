package policy_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/internal/policy"
)

func FuzzPolicy(f *testing.F) {
	f.Add(`{"spark_conf.spark.hadoop.fs.a": {"type": "fixed", "value": 1}, "custom_tags.*": {"type": "regex", "pattern": "a|b"}}`, `{"custom_tags": {"t": "c"}}`)
	f.Add(`{"num_workers": {"type": "range", "minValue": "1", "maxValue": 4, "defaultValue": 2}, "docker_image": {"type": "forbidden"}}`, `{"num_workers": 2}`)
	f.Add("\uFEFF"+`{"node_type_id": {"type": "whitelist", "values": ["general.large"], "isOptional": true}}`, `{"autoscale": {"max_workers": 3}}`)
	f.Add(`{"init_scripts.0.workspace.destination": {"type": "fixed", "value": "/a"}, "cluster_log_conf.path": {"type": "fixed", "value": "s3://b"}}`, `{}`)
	f.Add(`{"aws_attributes.zone_id": {"type": "fixed", "value": "a"}, "enable_elastic_disk": {"type": "blocklist", "values": [true]}}`, `{"aws_attributes": {"x": [1]}}`)
	f.Fuzz(func(t *testing.T, text, specText string) {
		rules, problems := policy.Parse(text)
		fields, err := compute.ParseFields([]byte(specText))
		draft := compute.NewDraft(fields)
		if len(problems) > 0 || err != nil || len(draft.Problems) > 0 {
			return
		}
		written, _ := compute.ParseFields([]byte(text))
		require.Len(t, rules, len(written), "no rule is dropped")
		respelt, _ := json.MarshalIndent(written, "", "\t")
		again, problems := policy.Parse(string(respelt))
		require.Empty(t, problems)
		require.Equal(t, rules, again, "neither order nor spacing matters")

		s := policy.Subject{Catalog: catalog, Spec: draft.Spec, Creator: "creator"}
		violations := rules.Check(s)
		stored, _ := json.Marshal(s.Spec)
		require.Equal(t, violations, rules.Check(subject(t, string(stored))), "a spec is judged alike once it has been stored")
		if len(violations) == 0 && len(catalog.Validate(compute.Draft{Spec: catalog.WithDefaults(s.Spec)})) == 0 {
			require.Empty(t, compute.Diff(s.Spec, rules.Repair(s)), "what complies is not repaired")
		}
		if filled := rules.Fill(s.Spec, true); len(filled.Problems) == 0 && len(catalog.Validate(compute.Draft{Spec: catalog.WithDefaults(filled.Spec)})) == 0 {
			require.Empty(t, compute.Diff(filled.Spec, rules.Fill(filled.Spec, true).Spec), "filling twice changes no more")
		}
		rules.Warnings(catalog)
	})
}
