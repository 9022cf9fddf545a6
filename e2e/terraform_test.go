//go:build terraform

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// terraform is a folder with the configuration, in which tofu runs with the given provider and no registry.
type terraform struct {
	*server
	dir   string
	round int
}

func (tf terraform) run(args ...string) []byte {
	tf.t.Helper()
	cmd := exec.CommandContext(tf.t.Context(), "tofu", slices.Insert(args, 1, "-no-color")...)
	cmd.Dir, cmd.Env = tf.dir, []string{
		"DATABRICKS_HOST=" + tf.url, "DATABRICKS_TOKEN=" + tf.token, "HOME=" + tf.dir, "TF_CLI_CONFIG_FILE=" + filepath.Join(tf.dir, "tofurc"),
		fmt.Sprint("TF_VAR_round=", tf.round), "TF_INPUT=0",
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		tf.t.Fatalf("tofu %s: %v\n%s", args, err, output)
	}
	return output
}

// planned returns what a plan would do to each resource that it does not leave alone.
func (tf terraform) planned() map[string][]string {
	tf.t.Helper()
	told := tf.run("plan", "-out", "plan")
	var plan struct {
		Changes []struct {
			Address string
			Change  struct{ Actions []string }
		} `json:"resource_changes"`
	}
	require.NoError(tf.t, json.Unmarshal(tf.run("show", "-json", "plan"), &plan))
	actions := map[string][]string{}
	for _, resource := range plan.Changes {
		if resource.Change.Actions[0] != "no-op" {
			actions[resource.Address] = resource.Change.Actions
		}
	}
	tf.t.Cleanup(func() {
		if len(actions) > 0 && tf.t.Failed() {
			tf.t.Logf("%s", told)
		}
	})
	return actions
}

func newTerraform(s *server, round int, imports string) terraform {
	provider, err := os.ReadFile(os.Getenv("STOKER_TEST_PROVIDER"))
	require.NoError(s.t, err, "run: make test-terraform PROVIDER=BINARY")
	tf := terraform{s, s.t.TempDir(), round}
	require.NoError(s.t, os.CopyFS(tf.dir, os.DirFS("testdata/terraform")))
	for name, content := range map[string][]byte{
		"terraform-provider-databricks": provider, "imports.tf": []byte(imports),
		"tofurc": fmt.Appendf(nil, "provider_installation {\n dev_overrides {\n \"databricks/databricks\" = %q\n }\n}\n", tf.dir),
	} {
		require.NoError(s.t, os.WriteFile(filepath.Join(tf.dir, name), content, 0o700))
	}
	return tf
}

func TestTerraform(t *testing.T) {
	s := startServer(t, "")
	tf := newTerraform(s, 1, "")
	for ; tf.round <= 2; tf.round++ {
		tf.run("apply", "-auto-approve")
		require.Empty(t, tf.planned(), "after round %d", tf.round)
	}
	tf.round = 2

	var state struct {
		Values struct {
			Root struct {
				Resources []struct {
					Address, Mode, Type string
					Values              struct{ ID string }
				}
			} `json:"root_module"`
		}
	}
	require.NoError(t, json.Unmarshal(tf.run("show", "-json"), &state))
	imports := ""
	for _, resource := range state.Values.Root.Resources {
		if resource.Mode == "managed" && resource.Type != "databricks_token" && resource.Type != "databricks_library" {
			imports += fmt.Sprintf("import {\n to = %s\n id = %q\n}\n", resource.Address, resource.Values.ID)
		}
		switch c := (cluster{s, resource.Values.ID}); resource.Address {
		case "databricks_cluster.governed":
			c.await("RUNNING")
			require.Equal(t, `[["UTC"]]`, c.attach().sql("select current_timezone()"))
			require.NotContains(t, c.events(), "RESTARTING")
		case "databricks_cluster.fixed":
			require.Len(t, c.await("RUNNING").Executors, 2)
		}
	}
	// The provider imports no library or token, and reads back neither contents nor apply_policy_default_values.
	require.Equal(t, map[string][]string{
		"databricks_library.library": {"create"}, "databricks_token.token": {"create"}, "databricks_secret.secret": {"delete", "create"},
		"databricks_global_init_script.script": {"update"}, "databricks_notebook.notebook": {"update"}, "databricks_workspace_file.file": {"update"},
		"databricks_cluster.governed": {"update"},
	}, newTerraform(s, 2, imports).planned())

	tf.run("destroy", "-auto-approve")
	eventually(t, "the nodes to end", func() bool { return len(s.nodeIDs()) == 0 })
	for _, path := range []string{"2.1/clusters/list", "2.0/instance-pools/list", "2.2/jobs/list", "2.0/sql/warehouses", "2.0/secrets/scopes/list"} {
		var left json.RawMessage
		require.NoError(t, s.call(path, nil, &left))
		require.Contains(t, string(left), ":[]", path)
	}
}
