package agent

import (
	"context"
	"os"
	"syscall"
	"time"
)

// A node that yields is paused, since a process without privileges never gets a lowered priority back.
// It runs now and then, so that it gets on beside work that never ends, and none of Spark's timeouts expires.
const (
	pausedFor  = 4 * time.Second
	runningFor = time.Second
)

// yield pauses the node's processes while its assignment says so.
func (m *monitor) yield(ctx context.Context) {
	for ctx.Err() == nil {
		if !m.supervisor.Spark().Yield {
			<-m.supervisor.assigned
			continue
		}
		m.signalOthers(syscall.SIGSTOP)
		m.whileYielding(pausedFor)
		m.signalOthers(syscall.SIGCONT)
		m.whileYielding(runningFor)
	}
}

func (m *monitor) whileYielding(limit time.Duration) {
	for over := time.After(limit); m.supervisor.Spark().Yield; {
		select {
		case <-m.supervisor.assigned:
		case <-over:
			return
		}
	}
}

func (m *monitor) signalOthers(signal syscall.Signal) {
	for _, pid := range m.pids() {
		if int(pid) != os.Getpid() {
			_ = syscall.Kill(int(pid), signal)
		}
	}
}
