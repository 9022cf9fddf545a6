//go:build kube

package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
)

// release is the chart, installed in a namespace of its own.
type release struct {
	t         *testing.T
	namespace string
	values    object
}

func run(t *testing.T, command ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	require.NoError(t, err, "%s: %s", command, &complaints)
	return strings.TrimSpace(string(output))
}

func (r release) kubectl(args ...string) string {
	r.t.Helper()
	return run(r.t, append([]string{"kubectl", "--namespace", r.namespace}, args...)...)
}

// pods returns the names of the nodes' pods that have these labels.
func (r release) pods(labels ...string) []string {
	return strings.Fields(r.kubectl("get", "pods", "-o", "name", "-l", strings.Join(append(labels, "app.kubernetes.io/component=node"), ",")))
}

// install takes its values from the JSON file STOKER_TEST_VALUES. Without one, the cluster's one machine must be this one.
func install(t *testing.T, own object) release {
	r := release{t: t, namespace: "stoker-test-" + compute.NewID()}
	if path := os.Getenv("STOKER_TEST_VALUES"); path != "" {
		text, err := os.ReadFile(path)
		require.NoError(t, errors.Join(err, json.Unmarshal(text, &r.values)))
	} else {
		r.values = fromThisHost(t)
	}
	command := []string{"helm", "install", "stoker", "../deploy/chart", "--namespace", r.namespace, "--create-namespace", "--wait", "--timeout", "3m"}
	for _, values := range []object{r.values, own} {
		text, _ := json.Marshal(values)
		file := filepath.Join(t.TempDir(), "values.json")
		require.NoError(t, os.WriteFile(file, text, 0o600))
		command = append(command, "--values", file)
	}
	t.Cleanup(func() {
		if t.Failed() {
			said, _ := exec.Command("kubectl", "--namespace", r.namespace, "logs", "--prefix", "--tail", "40", "--ignore-errors", "-l", "app.kubernetes.io/name=stoker").CombinedOutput()
			t.Logf("%s\n%s", r.kubectl("get", "pods,events"), said)
		}
		run(t, "kubectl", "delete", "namespace", r.namespace, "--wait=false")
		r.kubectl("delete", "deployments,pods", "--all")
	})
	run(t, command...)
	return r
}

// fromThisHost makes up for an image that has only a shell, by mounting the binary, Java and Python.
func fromThisHost(t *testing.T) object {
	const user = 185
	hostPath := func(path string) object { return object{"hostPath": object{"path": path}} }
	volume := func() object {
		dir := t.TempDir()
		require.NoError(t, os.Chmod(dir, 0o770))
		return object{"source": hostPath(dir)}
	}
	python := strings.Fields(run(t, "python3", "-c", "import os, sys; print(os.path.realpath(sys._base_executable), os.path.realpath(sys.base_prefix))"))
	var software []object
	for _, pattern := range []string{"/usr/lib/jvm", "/etc/java-*", "/usr/lib/*-linux-gnu", python[0], python[1] + "/lib/python3*", python[1] + "/lib/libpython3*"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			software = append(software, object{"path": path, "software": true, "source": hostPath(path)})
		}
	}
	cache, _ := os.UserCacheDir()
	cache = cmp.Or(os.Getenv("STOKER_CACHE_DIR"), filepath.Join(cache, "stoker"))
	return object{
		"image": "localhost/base:1", "pullPolicy": "Never", "user": user, "group": os.Getegid(),
		"extraVolumes": append(software, object{"path": "/usr/bin/stoker", "software": true, "source": hostPath(binary)}),
		"volumes":      object{"data": volume(), "storage": volume(), "runtimes": object{"source": hostPath(cache)}},
		"config":       object{"cache_dir": cache, "python": python[0]},
		"nodes":        object{"cpu_share": 0.05},
		"server":       object{"resources": object{"requests": object{"cpu": "50m", "memory": "128Mi"}}},
	}
}

// reach forwards a server's port to the chart's, and waits until its runtime is ready.
func (r release) reach(s *server) {
	s.kill()
	s.process = exec.Command("kubectl", "--namespace", r.namespace, "port-forward", "deploy/stoker", s.port+":8080")
	require.NoError(r.t, s.process.Start())
	eventually(r.t, "the server to be ready", func() bool {
		response, err := s.client.Get(s.url + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// serveOnKubernetes returns a server that runs in a pod, with the chart's own rights.
func serveOnKubernetes(t *testing.T, config object) (*server, release) {
	s := &server{t: t, port: freePort(t), client: &http.Client{}, output: filepath.Join(t.TempDir(), "link")}
	s.url = "http://localhost:" + s.port
	config["public_url"] = s.url
	r := install(t, object{"config": config})
	t.Cleanup(s.kill)
	r.reach(s)
	s.token = r.kubectl("exec", "deploy/stoker", "--", "stoker", "token", "create")
	require.NoError(t, os.WriteFile(s.output, []byte(r.kubectl("exec", "deploy/stoker", "--", "stoker", "login-link")), 0o600))
	return s, r
}
