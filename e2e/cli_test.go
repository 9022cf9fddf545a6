package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCommandLine(t *testing.T) {
	s := startServer(t, "")
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "spec")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	says := func(code int, pattern string, args ...string) string {
		t.Helper()
		said, err := s.cli(args...)
		got := 0
		if exit, failed := errors.AsType[*exec.ExitError](err); failed {
			got = exit.ExitCode()
		}
		require.Equal(t, code, got, said)
		require.Regexp(t, pattern, said)
		return said
	}

	says(0, `(?s)PENDING: Starting Spark.*No effect: aws_attributes.*etl +RUNNING +0 +c5.large`, "clusters", "create",
		file("\uFEFFcluster_name: etl\r\nnode_type_id: c5.large\r\ncustom_tags: {team: 007}\r\naws_attributes: {zone_id: auto}\r\n"))
	var listed []struct {
		Tags map[string]string `json:"custom_tags"`
	}
	require.NoError(t, json.Unmarshal([]byte(says(0, "", "clusters", "list", "-o", "json")), &listed))
	require.Equal(t, "007", listed[0].Tags["team"])
	says(0, "^etl\n", "__complete", "clusters", "start", "")
	says(1, "takes a restart", "clusters", "resize", "ETL", "1-2")
	followed := make(chan string)
	go func() {
		said, _ := s.cli("clusters", "logs", "etl", "-f")
		followed <- said
	}()
	says(0, "etl +TERMINATED", "clusters", "terminate", "etl")
	require.Regexp(t, "(?s)Running Spark version.*Successfully stopped SparkContext", <-followed)
	says(3, "--node driver --log log4j", "clusters", "logs", "etl", "--log", "typo", "-f")
	says(0, "(?s)CREATING.*RUNNING.*TERMINATING", "clusters", "events", "etl")
	says(0, "(?s)007 .*Total", "usage", "--by", "tag:team")

	s.write("/Shared/bad.sh", []byte("echo no such tool; exit 7"))
	says(0, "TERMINATED", "clusters", "edit", "etl", file(`{"cluster_name": "etl", "init_scripts": [{"workspace": {"destination": "/Shared/bad.sh"}}]}`))
	says(1, "(?s)bad.sh.*no such tool", "clusters", "start", "etl")
	says(0, "^$", "clusters", "delete", "etl")
	says(0, "warm +r3.xlarge", "pools", "create", file(`{"instance_pool_name": "warm", "node_type_id": "r3.xlarge", "enable_elastic_disk": "True"}`))
	says(0, "small", "policies", "create", file("name: small\ndefinition:\n  num_workers: {type: range, maxValue: 2}"))
	says(0, "maxValue", "policies", "get", "small", "--output", "json")

	says(2, "unknown command", "clusters", "lsit")
	says(2, "Usage: stoker clusters get NAME", "clusters", "get")
	says(3, `no cluster named "etl"`, "clusters", "get", "etl")
	says(5, "cannot reach", "pools", "list", "--host", "http://localhost:"+freePort(t))
	s.token = "wrong"
	says(4, "token", "jobs", "list")
}

func TestDoctorNamesWhatIsWrong(t *testing.T) {
	s := startServer(t, "")
	require.Regexp(t, `(?s)ok +Java.*ok +Python.*ok +Sandbox.*a Stoker is serving`, s.command("doctor", "--listen", "127.0.0.1:"+s.port))
	config := "java_home: /\npublic_url: https://127.0.0.1\noidc: {issuer: 'http://127.0.0.1:" + freePort(t) + "', client_id: c, allow_everyone: true}"
	require.NoError(t, os.WriteFile(s.config, []byte(config), 0o600))
	said, err := exec.Command(binary, "doctor", "--config", s.config, "--listen", "127.0.0.1:"+s.port, "--data-dir", t.TempDir()).CombinedOutput()
	require.Error(t, err)
	require.Regexp(t, `(?s)FAIL +Java.*ok +Python.*FAIL +Port.*FAIL +Spark UI.*FAIL +OIDC.*4 checks failed`, string(said))
}
