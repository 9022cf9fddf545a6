package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"
)

// BenchmarkIdle prints what the server and the agents take while a cluster runs and nobody uses it.
func BenchmarkIdle(b *testing.B) {
	const settling, window = 15 * time.Second, 30 * time.Second
	s := startServer(b, "")
	c := s.create(object{"num_workers": 1})
	require.Equal(b, shuffleRows, c.attach().sql(shuffleQuery))
	info := c.info()
	subjects := []struct {
		name     string
		pid, aim int
		cpu      float64
	}{
		{name: "server", pid: s.process.Process.Pid, aim: 60},
		{name: "driver's agent", pid: s.agent(info.Driver.ID), aim: 20},
		{name: "worker's agent", pid: s.agent(info.Executors[0].ID), aim: 20},
	}
	time.Sleep(settling)
	for i := range subjects {
		subjects[i].cpu = cpuSeconds(b, subjects[i].pid)
	}
	time.Sleep(window)
	for _, p := range subjects {
		used := memoryOf(p.pid)
		require.Positive(b, used.own)
		fmt.Printf("idle %-15s %3.0f MB of its own, %3.0f MB with the binary's shared pages (aim %d)   %.2f%% of a core\n",
			p.name, used.own, used.resident, p.aim, (cpuSeconds(b, p.pid)-p.cpu)/window.Seconds()*100)
	}
}

func cpuSeconds(b *testing.B, pid int) float64 {
	b.Helper()
	times, err := (&process.Process{Pid: int32(pid)}).Times()
	require.NoError(b, err)
	return times.User + times.System
}

// memory is in megabytes. What is resident includes the binary, which all agents of a host share with the server.
type memory struct{ own, resident float64 }

func memoryOf(pid int) (used memory) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	for line := range strings.Lines(string(status)) {
		_, _ = fmt.Sscanf(line, "RssAnon: %f", &used.own)
		_, _ = fmt.Sscanf(line, "VmRSS: %f", &used.resident)
	}
	const megabytesInKiB = 1024 / 1e6
	return memory{used.own * megabytesInKiB, used.resident * megabytesInKiB}
}
