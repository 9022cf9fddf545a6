package e2e

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// cluster is one of a server's clusters, as the API shows it.
type cluster struct {
	*server
	id string
}

type nodeInfo struct {
	ID      string `json:"node_id"`
	Name    string `json:"name"`
	Address string `json:"private_ip"`
}

type clusterInfo struct {
	State       string     `json:"state"`
	Message     string     `json:"state_message"`
	Driver      nodeInfo   `json:"driver"`
	Executors   []nodeInfo `json:"executors"`
	Termination struct {
		Code       string
		Parameters struct{ Message, Output string }
	} `json:"termination_reason"`
}

func (s *server) create(spec object) cluster {
	s.t.Helper()
	var created struct {
		ID string `json:"cluster_id"`
	}
	require.NoError(s.t, s.call("2.1/clusters/create", spec, &created))
	return cluster{s, created.ID}
}

func (c cluster) do(action string, fields ...object) {
	c.t.Helper()
	body := object{"cluster_id": c.id}
	for _, more := range fields {
		maps.Copy(body, more)
	}
	require.NoError(c.t, c.call("2.1/clusters/"+action, body, nil))
}

func (c cluster) info() (info clusterInfo) {
	c.t.Helper()
	require.NoError(c.t, c.call("2.1/clusters/get?cluster_id="+c.id, nil, &info))
	return info
}

func (c cluster) await(state string) (info clusterInfo) {
	c.t.Helper()
	eventually(c.t, state, func() bool {
		info = c.info()
		require.False(c.t, info.State == "TERMINATED" && state != info.State, "the cluster terminated: %+v", info.Termination)
		return info.State == state
	})
	return info
}

// events returns "TYPE: message" for each event, oldest first.
func (c cluster) events() string {
	c.t.Helper()
	var page struct {
		Events []struct {
			Type    string
			Details struct{ Message string }
		}
	}
	require.NoError(c.t, c.call("2.1/clusters/events", object{"cluster_id": c.id, "order": "ASC", "limit": 500}, &page))
	var lines []string
	for _, event := range page.Events {
		lines = append(lines, event.Type+": "+event.Details.Message)
	}
	return strings.Join(lines, "\n")
}

func (c cluster) awaitEvent(text string) {
	c.t.Helper()
	eventually(c.t, "the event "+text, func() bool { return strings.Contains(c.events(), text) })
}

func (c cluster) observe(what string, query url.Values, answer any) {
	c.t.Helper()
	query.Set("cluster_id", c.id)
	require.NoError(c.t, c.call("stoker/clusters/"+what+"?"+query.Encode(), nil, answer))
}

// remote is the cluster's address for pyspark.
func (c cluster) remote() string {
	return fmt.Sprintf("sc://localhost:%s/;token=%s;x-databricks-cluster-id=%s", c.port, c.token, c.id)
}

// session returns the process session of a node, which all its processes are in.
func (s *server) session(nodeID string) int {
	text, _ := os.ReadFile(filepath.Join(s.dataDir, "local", "nodes", nodeID, "process-group"))
	session, _ := strconv.Atoi(string(text))
	if session != 0 {
		s.nodeSessions[session] = true
	}
	return session
}

func (s *server) nodeIDs() (ids []string) {
	folders, _ := os.ReadDir(filepath.Join(s.dataDir, "local", "nodes"))
	for _, folder := range folders {
		ids = append(ids, folder.Name())
	}
	return ids
}

// nodeProcesses returns the live processes of every node that this server has been seen to have.
func (s *server) nodeProcesses() []int {
	for _, id := range s.nodeIDs() {
		s.session(id)
	}
	return processesIn(func(session int) bool { return s.nodeSessions[session] })
}

func processesIn(wanted func(session int) bool) (pids []int) {
	all, _ := process.Processes()
	for _, p := range all {
		session, err := unix.Getsid(int(p.Pid))
		if err != nil || session == 0 || !wanted(session) {
			continue
		}
		if status, err := p.Status(); err == nil && !slices.Contains(status, process.Zombie) {
			pids = append(pids, int(p.Pid))
		}
	}
	return pids
}

func (s *server) processesOf(nodeID string) []int {
	return processesIn(func(session int) bool { return session == s.session(nodeID) })
}

// The main classes of a node's JVMs.
const (
	driverClass   = "SparkConnectServer"
	masterClass   = "deploy.master.Master"
	executorClass = "CoarseGrainedExecutorBackend"
)

func (s *server) jvm(nodeID, class string) int {
	s.t.Helper()
	for _, pid := range s.processesOf(nodeID) {
		if command, _ := (&process.Process{Pid: int32(pid)}).Cmdline(); strings.Contains(command, class) {
			return pid
		}
	}
	s.t.Fatalf("node %s runs no %s", nodeID, class)
	return 0
}

func (s *server) agent(nodeID string) int {
	s.t.Helper()
	for _, pid := range s.processesOf(nodeID) {
		if command, _ := (&process.Process{Pid: int32(pid)}).CmdlineSlice(); len(command) == 2 && command[1] == "agent" {
			return pid
		}
	}
	s.t.Fatalf("node %s has no agent", nodeID)
	return 0
}

func (s *server) killJVM(nodeID, class string) {
	s.t.Helper()
	require.NoError(s.t, syscall.Kill(s.jvm(nodeID, class), syscall.SIGKILL))
}

func (c cluster) logMatches(name, text string) int {
	c.t.Helper()
	var found struct{ Matches int }
	c.observe("logs/read", url.Values{"node": {"driver"}, "name": {name}, "search": {text}}, &found)
	return found.Matches
}
