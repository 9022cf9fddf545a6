package agent

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"
)

// Spark starts a Python daemon for each session that runs a UDF, and never stops it: a few dozen
// sessions would fill a small node. It starts another if it finds one gone.

// pythonIdle is how long a daemon may sit with no worker. Spark ends an idle worker after a minute.
const pythonIdle = 30 * time.Second

func nameOf(pid int32) string {
	name, _ := (&ps.Process{Pid: pid}).Name()
	return name
}

func isPython(pid int32) bool { return strings.HasPrefix(nameOf(pid), "python") }

// servesTasks reports whether a process is one of Spark's Python daemons or workers, and so no notebook.
func servesTasks(pid int32) bool {
	command, _ := (&ps.Process{Pid: pid}).CmdlineSlice()
	return slices.Contains(command, "pyspark.daemon")
}

// idleDaemons returns the Python daemons that have no worker.
func idleDaemons(pids []int32) (idle []int32) {
	parents := map[int32]int32{}
	for _, pid := range pids {
		if servesTasks(pid) {
			parents[pid], _ = (&ps.Process{Pid: pid}).Ppid()
		}
	}
	hasWorker := map[int32]bool{}
	for _, parent := range parents {
		hasWorker[parent] = true
	}
	for pid, parent := range parents {
		if _, isWorker := parents[parent]; !isWorker && !hasWorker[pid] {
			idle = append(idle, pid)
		}
	}
	return idle
}

func (m *monitor) reapPython(ctx context.Context) {
	var wereIdle []int32
	for ; ctx.Err() == nil; time.Sleep(pythonIdle) {
		idle := idleDaemons(m.pids())
		for _, pid := range idle {
			if slices.Contains(wereIdle, pid) {
				_ = syscall.Kill(int(pid), syscall.SIGKILL)
			}
		}
		wereIdle = idle
	}
}

// oldestSpare returns, when there are more Python processes than the node has work for, the oldest: a
// session that has moved on has left it behind. A running task's daemon and worker are among the newest.
func oldestSpare(pids []int32, cores int) (pid int32, found bool) {
	if idle := idleDaemons(pids); len(idle) > 1 {
		return slices.Min(idle), true
	}
	python := slices.DeleteFunc(slices.Clone(pids), func(pid int32) bool { return !servesTasks(pid) })
	if len(python) <= 4*cores {
		return 0, false
	}
	return slices.Min(python), true
}
