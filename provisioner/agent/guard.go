package agent

import (
	"cmp"
	"context"
	"slices"
	"syscall"
	"time"

	"stoker/internal/compute"
)

// No process fills memory faster than this, which sets how soon the guard must look again.
const fastestGrowthPerSecond = 4 << 30

// guardMemory does for the node what the kernel does for a machine: when it holds more than its size,
// a process dies. Unlike a cgroup it needs no privilege, and it can say what happened.
func (m *monitor) guardMemory(ctx context.Context) {
	for ctx.Err() == nil {
		pause := time.Second
		if n := m.supervisor.Spark(); n.Type.MemoryMB > 0 {
			room := m.enforce(n.Type)
			pause = min(max(time.Duration(float64(room)/fastestGrowthPerSecond*float64(time.Second)), 100*time.Millisecond), pause)
		}
		time.Sleep(pause)
	}
}

// enforce kills a process if the node is over its size, and returns the bytes that are free.
func (m *monitor) enforce(size compute.NodeType) (room int64) {
	limit, pids := int64(size.MemoryMB)<<20, m.pids()
	room = limit
	for _, pid := range pids {
		used, _ := resident(pid)
		room -= used
	}
	if room >= 0 {
		return room
	}

	shares := map[int32]int64{}
	room = limit
	for _, pid := range pids {
		shares[pid] = ownShare(pid)
		room -= shares[pid]
	}
	if room >= 0 {
		return room
	}
	bySize := func(a, b int32) int { return cmp.Compare(shares[a], shares[b]) }
	largest := slices.MaxFunc(pids, bySize)
	if spare, found := oldestSpare(pids, size.Cores); found && !isPython(largest) {
		_ = syscall.Kill(int(spare), syscall.SIGKILL)
		return 0
	}
	// Python, or whatever else is largest, goes before a JVM, since that fails a task, and the other everybody's work.
	if python := slices.DeleteFunc(slices.Clone(pids), func(pid int32) bool { return !isPython(pid) }); len(python) > 0 && nameOf(largest) == "java" {
		largest = slices.MaxFunc(python, bySize)
	}
	name := nameOf(largest)
	for _, p := range m.supervisor.started() {
		if p.cmd.Process.Pid == int(largest) {
			p.outgrewNode.Store(true)
		}
	}
	if syscall.Kill(int(largest), syscall.SIGKILL) == nil {
		m.supervisor.incident("the node outgrew its %s, so a process (%s, %d MiB) was stopped. Choose a node type with more memory than %s.",
			compute.GiB(size.MemoryMB), name, shares[largest]>>20, size.ID)
		time.Sleep(500 * time.Millisecond) // for its memory to be freed, or the next dies too
	}
	return 0
}
