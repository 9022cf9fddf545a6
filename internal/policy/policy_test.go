package policy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/internal/policy"
	"stoker/provisioner/runtimes"
)

var catalog = compute.Catalog{NodeTypes: compute.BuiltinNodeTypes(), Runtimes: runtimes.BuiltIn()}

func rules(t *testing.T, text string) policy.Definition {
	t.Helper()
	definition, problems := policy.Parse(text)
	require.Empty(t, problems)
	return definition
}

func subject(t *testing.T, spec string) policy.Subject {
	t.Helper()
	fields, err := compute.ParseFields([]byte(spec))
	require.NoError(t, err)
	return policy.Subject{Catalog: catalog, Spec: compute.NewDraft(fields).Spec, Creator: "creator"}
}

func paths(problems fault.Problems) (names []string) {
	for _, problem := range problems {
		names = append(names, problem.Field)
	}
	return names
}

func TestRules(t *testing.T) {
	for _, c := range []struct {
		rules             string
		accepted, refused []string
	}{
		{`"num_workers": {"type": "fixed", "value": "2"}`, []string{`"num_workers": 2`, `"autoscale": {"min_workers": 2, "max_workers": 2}`}, []string{``, `"num_workers": 3`}},
		{`"enable_elastic_disk": {"type": "fixed", "value": "true"}`, []string{`"enable_elastic_disk": true`}, []string{``, `"enable_elastic_disk": false`}},
		{`"enable_elastic_disk": {"type": "fixed", "value": false}`, []string{``}, []string{`"enable_elastic_disk": true`}},
		{`"spark_conf.spark.x.y": {"type": "fixed", "value": true}`, []string{`"spark_conf": {"spark.x.y": "True"}`}, []string{``}},
		{`"instance_pool_id": {"type": "forbidden"}`, []string{``}, []string{`"instance_pool_id": "p"`}},
		{`"autoscale": {"type": "forbidden"}`, []string{`"num_workers": 1`}, []string{`"autoscale": {"max_workers": 2}`}},
		{`"driver_node_type_id": {"type": "forbidden"}`, []string{`"node_type_id": "general.large"`}, []string{`"driver_node_type_id": "general.large"`}},
		{`"node_type_id": {"type": "whitelist", "values": ["general.medium"]}`, []string{`"node_type_id": "general.medium"`}, []string{``}},
		{`"driver_node_type_id": {"type": "blacklist", "values": ["general.large"], "isOptional": "true"}`, []string{``}, []string{`"node_type_id": "general.large"`}},
		{
			`"spark_conf.spark.hadoop.fs.a": {"type": "blocklist", "values": ["x"], "isOptional": true}`, []string{``, `"spark_conf": {"fs.a": "y"}`},
			[]string{`"spark_conf": {"fs.a": "x"}`, `"spark_conf": {"spark.hadoop.fs.a": " x "}`, `"spark_conf": {"fs.a": "{{secrets/s/k}}"}`},
		},
		{`"cluster_name": {"type": "regex", "pattern": "a|b+"}`, []string{`"cluster_name": "bb"`}, []string{``, `"cluster_name": "ab"`, `"cluster_name": "a\n"`}},
		{`"custom_tags.cost.centre": {"type": "unlimited"}`, []string{`"custom_tags": {"cost.centre": "7"}`}, []string{``}},
		{`"custom_tags.*": {"type": "forbidden"}, "custom_tags.team": {"type": "unlimited", "isOptional": true}`, []string{`"custom_tags": {"team": "a"}`}, []string{`"custom_tags": {"x": "a"}`}},
		{`"autotermination_minutes": {"type": "range", "maxValue": "120"}`, []string{`"autotermination_minutes": 120`}, []string{``, `"autotermination_minutes": 121`}},
		{`"num_workers": {"type": "range", "minValue": 1, "maxValue": 4}`, []string{`"autoscale": {"max_workers": 4}`}, []string{``, `"autoscale": {"max_workers": 5}`}},
		{
			`"autoscale.min_workers": {"type": "fixed", "value": 2}, "autoscale.max_workers": {"type": "allowlist", "values": [4, 8]}`,
			[]string{`"num_workers": 5`, `"autoscale": {"min_workers": 2, "max_workers": 8}`}, []string{`"num_workers": 1`, `"num_workers": 9`},
		},
		{`"dbus_per_hour": {"type": "range", "maxValue": 1}`, []string{`"num_workers": 3`}, []string{`"num_workers": 4`, `"autoscale": {"min_workers": 1, "max_workers": 4}`}},
		{`"custom_tags.a": {"type": "regex", "pattern": "[^;]*"}`, nil, []string{`"custom_tags.a": "b"`, `"custom_tags": {"a": "{{secrets/s/k}}"}`}},
		{
			`"data_security_mode": {"type": "blocklist", "values": ["LEGACY_TABLE_ACL", "DATA_SECURITY_MODE_DEDICATED"]}`, []string{``, `"data_security_mode": "USER_ISOLATION"`},
			[]string{`"data_security_mode": "LEGACY_TABLE_ACL"`, `"data_security_mode": "SINGLE_USER"`},
		},
		{`"cluster_type": {"type": "fixed", "value": "job"}`, nil, []string{``, `"cluster_type": "job"`}},
		{`"spark_version": {"type": "allowlist", "values": ["auto:prev-lts", "auto:latest-lts"]}`, []string{``, `"spark_version": "18.0.x-scala2.13"`}, []string{`"spark_version": "7"`}},
		{`"spark_version": {"type": "regex", "pattern": "18\\..*"}`, []string{`"spark_version": "auto:latest-lts"`}, nil},
		{`"spark_version": {"type": "fixed", "value": "auto:latest-lts"}`, []string{``}, []string{`"use_ml_runtime": true`}},
		{`"use_ml_runtime": {"type": "forbidden"}`, []string{``}, []string{`"spark_version": "auto:latest-ml"`}},
		{`"runtime_engine": {"type": "fixed", "value": "STANDARD"}`, []string{``}, []string{`"spark_version": "18.0.x-photon-scala2.13"`}},
		{`"spark_version": {"type": "blocklist", "values": ["auto:prev-lts"]}`, []string{``}, []string{`"spark_version": "15.4.x-scala2.12"`}},
		{
			`"init_scripts.*.workspace.destination": {"type": "blocklist", "values": ["/Shared/a.sh"]}`,
			[]string{`"init_scripts": [{"workspace": {"destination": "/Shared/b.sh"}}]`}, []string{`"init_scripts": [{"workspace": {"destination": "/Workspace/Shared//a.sh"}}]`},
		},
		{
			`"data_security_mode": {"type": "fixed", "value": "DATA_SECURITY_MODE_STANDARD"}`, []string{``, `"data_security_mode": "USER_ISOLATION"`},
			[]string{`"data_security_mode": "NONE"`, `"spark_conf": {"spark.databricks.cluster.profile": "singleNode"}`},
		},
		{
			`"init_scripts.0.dbfs.destination": {"type": "fixed", "value": "a"}, "init_scripts.*.dbfs.destination": {"type": "forbidden"}`,
			[]string{`"init_scripts": [{"dbfs": {"destination": "a"}}, {"file": {"destination": "b"}}]`},
			[]string{``, `"init_scripts": [{"dbfs": {"destination": "a"}}, {"dbfs": {"destination": "b"}}]`},
		},
		{`"cluster_log_conf.type": {"type": "fixed", "value": "S3"}`, []string{`"cluster_log_conf": {"s3": {"destination": "s3://b"}}`}, []string{`"cluster_log_conf": {"dbfs": {"destination": "/x"}}`}},
	} {
		definition := rules(t, "{"+c.rules+"}")
		for _, spec := range c.accepted {
			require.Empty(t, definition.Check(subject(t, "{"+spec+"}")), "%s with %s", c.rules, spec)
		}
		for _, spec := range c.refused {
			require.NotEmpty(t, definition.Check(subject(t, "{"+spec+"}")), "%s with %s", c.rules, spec)
		}
	}
}

func TestRepairRemovesOnlyTheScriptsAtFault(t *testing.T) {
	s := subject(t, `{"init_scripts": [{"file": {"destination": "/a"}}, {"workspace": {"destination": "/b"}}, {"file": {"destination": "/c"}}]}`)
	repaired := rules(t, `{"init_scripts.*.file.destination": {"type": "forbidden"}}`).Repair(s)
	require.Equal(t, []compute.InitScript{compute.NewInitScript("/b")}, repaired.InitScripts)
}

func TestFixedValuesAreFilledAndDefaultsOnlyOnRequest(t *testing.T) {
	definition := rules(t, `{
		"custom_tags.0": {"type": "fixed", "value": 7}, "enable_elastic_disk": {"type": "fixed", "value": "true"},
		"ssh_public_keys.1": {"type": "fixed", "value": "key"}, "cluster_log_conf.path": {"type": "fixed", "value": "s3://b/logs"},
		"autoscale.min_workers": {"type": "fixed", "value": 1}, "node_type_id": {"type": "unlimited", "defaultValue": "general.large"}}`)
	const filled = `"num_workers": 3, "custom_tags": {"0": "7"}, "enable_elastic_disk": true, "ssh_public_keys": [null,"key"],
		"cluster_log_conf": {"s3": {"destination": "s3://b/logs"}}`
	sent := subject(t, `{"num_workers": 3}`).Spec
	require.Equal(t, subject(t, "{"+filled+"}").Spec, definition.Fill(sent, false).Spec)
	require.Equal(t, subject(t, "{"+filled+`, "node_type_id": "general.large"}`).Spec, definition.Fill(sent, true).Spec)
}

func TestRepairChangesTheLeast(t *testing.T) {
	definition := rules(t, `{
		"dbus_per_hour": {"type": "range", "maxValue": 2}, "node_type_id": {"type": "regex", "pattern": ".*medium"},
		"autotermination_minutes": {"type": "range", "maxValue": 60, "defaultValue": 30}, "custom_tags.old": {"type": "forbidden"},
		"custom_tags.owner": {"type": "unlimited"}}`)
	s := subject(t, `{"cluster_name": "kept", "node_type_id": "general.large", "num_workers": 8, "autotermination_minutes": 90, "custom_tags": {"old": "x", "new": "y"}}`)
	s.Spec = definition.Repair(s)
	require.Equal(t, subject(t, `{"cluster_name": "kept", "node_type_id": "general.medium", "num_workers": 3, "autotermination_minutes": 60, "custom_tags": {"new": "y"}}`), s)
	require.Equal(t, []string{"custom_tags.owner"}, paths(definition.Check(s)), "it invents no value")
}

func TestMistakesAreNamed(t *testing.T) {
	_, problems := policy.Parse(`{"a": {"type": "rnage"}, "b": {"type": "range", "maxvalu": 1}, "c": {"type": "regex", "pattern": "a)|(b"},
		"d": {"type": "fixed"}, "e": 7, "f": {"type": "range", "minValue": 2, "maxValue": 1}, "g": {"type": "allowlist", "values": [], "maxValue": 1},
		"h": {"type": "range", "maxValue": null}, "i": {"type": "forbidden"}, "i": {"type": "unlimited"}}`)
	require.Len(t, problems, 9)

	warnings := rules(t, `{"num_worker": {"type": "fixed", "value": 1}, "node_type_id": {"type": "allowlist", "values": ["i3.xlarge"]},
		"num_workers": {"type": "range", "maxValue": 2, "defaultValue": 3}, "aws_attributes.zone_id": {"type": "unlimited"},
		"aws_attributes.99999999999": {"type": "fixed", "value": 1}, "docker_image.url": {"type": "fixed", "value": "a"},
		"spark_conf.fs.azure.*": {"type": "forbidden"}}`).Warnings(catalog)
	require.Equal(t, []string{"aws_attributes.99999999999", "docker_image.url", "node_type_id", "num_worker", "num_workers", "spark_conf.fs.azure.*"}, paths(warnings))
	for _, family := range policy.Families {
		require.Empty(t, rules(t, family.Definition).Warnings(catalog), family.ID)
	}
}
