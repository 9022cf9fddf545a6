package agent

import (
	"context"
	"os"
	"syscall"
	"time"

	"stoker/provisioner/spark"
)

// A node that yields is paused, since a process without privileges never gets a lowered priority back.
// It runs now and then, so that it gets on beside work that never ends, and none of Spark's timeouts expires.
const (
	pausedFor  = 4 * time.Second
	runningFor = time.Second
)

// yield pauses the node's processes while its assignment says so.
func (m *monitor) yield(ctx context.Context) {
	whileYielding := func(limit time.Duration) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		m.supervisor.await(ctx, func(n spark.Node) bool { return !n.Yield })
	}
	for {
		if _, ok := m.supervisor.await(ctx, func(n spark.Node) bool { return n.Yield }); !ok {
			return
		}
		if n := m.supervisor.Spark(); m.supervisor.Report().ScriptsRun < len(n.Scripts) { // a script's time limit would run on
			whileYielding(runningFor)
			continue
		}
		m.signalOthers(syscall.SIGSTOP)
		whileYielding(pausedFor)
		m.signalOthers(syscall.SIGCONT)
		whileYielding(runningFor)
	}
}

func (m *monitor) signalOthers(signal syscall.Signal) {
	for _, pid := range m.pids() {
		if int(pid) != os.Getpid() {
			_ = syscall.Kill(int(pid), signal)
		}
	}
}
