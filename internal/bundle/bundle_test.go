package bundle_test

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/bundle"
)

func read(text string, given map[string]string) (b bundle.Bundle, err error) {
	err = b.Add("job.yml", []byte(text))
	return b, cmp.Or(err, b.Resolve("ana@example.com", given))
}

func asJSON(j bundle.Job) string {
	text, _ := json.Marshal(j.Fields())
	return string(text)
}

const example = `
bundle: {name: sales}
variables:
  size: {default: 1}
  day: {}
  cluster: {type: complex, default: {num_workers: "${var.size}"}}
targets:
  dev: {default: true, mode: development, variables: {size: 2}}
  prod: {variables: {size: 9}}
resources:
  jobs:
    daily:
      schedule: {timezone_id: UTC}
      tasks:
        - &first
          task_key: a
          new_cluster: ${var.cluster}
          spark_python_task:
            python_file: src/a.py
            parameters: [1.10, 007, 2024-01-02, no, 3, "${bundle.name}-${var.day} ${HOME}"]
        - {<<: *first, task_key: b}
`

func TestABundleReadsAsTypedHoweverItIsSaved(t *testing.T) {
	const task = `"new_cluster": {"num_workers": 2},
		"spark_python_task": {"python_file": "/up", "parameters": ["1.10", "007", "2024-01-02", "no", 3, "sales-mon ${HOME}"]}}`
	for _, text := range []string{example, "\uFEFF" + strings.ReplaceAll(example, "\n", "\r\n"), "---" + example + "---\n"} {
		b, err := read(text, map[string]string{"day": "mon"})
		require.NoError(t, err)
		for _, file := range b.Jobs[0].LocalFiles() {
			require.Equal(t, "src/a.py", file.Path)
			file.Move("/up")
		}
		require.JSONEq(t, `{"name": "daily", "schedule": {"timezone_id": "UTC", "pause_status": "PAUSED"},
			"tasks": [{"task_key": "a", `+task+`, {"task_key": "b", `+task+`]}`, asJSON(b.Jobs[0]))

		again, err := read(bundle.YAML(b.Jobs[0].Fields()), nil)
		require.NoError(t, err)
		require.JSONEq(t, asJSON(b.Jobs[0]), asJSON(again.Jobs[0]), "the editor's text means the same")
	}
}

func TestWhatCannotBeHonouredIsRefusedByName(t *testing.T) {
	for text, words := range map[string]string{
		example: "${var.day}: has no value",
		"resources: {pipelines: {p: {}}, jobs: {j: {name: j}}}":                  "resources.pipelines",
		"targets: {dev: {resources: {jobs: {}}}}":                                "targets.dev.resources",
		"variables: {a: '${var.a}'}\nresources: {jobs: {j: {name: '${var.a}'}}}": "in a circle",
		"{\"name\": \"caf\xe9\"}":                                                "saved as UTF-8",
		"name: a\nname: b":                                                       `"name" is already defined`,
		"name: a\n---\nname: b":                                                  "several documents",
		"name: a\n\ttasks: []":                                                   "line 2",
		"":                                                                       "has no job",
	} {
		_, err := read(text, nil)
		require.ErrorContains(t, err, words)
	}
}
