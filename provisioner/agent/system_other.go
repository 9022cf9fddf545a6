//go:build !linux

package agent

import (
	"os"
	"syscall"

	ps "github.com/shirou/gopsutil/v4/process"
)

func yieldToHost() {}

func concealMemory() {}

func childAttributes() *syscall.SysProcAttr { return nil }

func release(*os.File, int64) {}

// resident cannot tell pages of files from others here, so all count as used.
func resident(pid int32) (used, cached int64) {
	info, err := (&ps.Process{Pid: pid}).MemoryInfo()
	if err != nil {
		return 0, 0
	}
	return int64(info.RSS), 0
}

func ownShare(pid int32) int64 {
	used, _ := resident(pid)
	return used
}
