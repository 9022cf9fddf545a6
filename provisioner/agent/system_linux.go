package agent

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// yieldToHost asks the kernel, should the host run out of memory, to kill nodes before the server.
func yieldToHost() { _ = os.WriteFile("/proc/self/oom_score_adj", []byte("500"), 0) }

// concealMemory keeps the node's secret from user code, which runs as the same account.
func concealMemory() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

// childAttributes make a process die with its supervisor.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// release frees the disk under the start of a file, and leaves its size and offsets as they are.
func release(file *os.File, length int64) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, length)
}

// resident returns a process's memory, apart from and in files.
func resident(pid int32) (used, cached int64) {
	status := procBytes(pid, "status")
	return status["RssAnon"] + status["RssShmem"], status["RssFile"]
}

// ownShare is resident's used, with pages that forked processes share divided among them. It is slow.
func ownShare(pid int32) int64 {
	rollup := procBytes(pid, "smaps_rollup")
	if anonymous, ok := rollup["Pss_Anon"]; ok {
		return anonymous + rollup["Pss_Shmem"]
	}
	used, _ := resident(pid)
	return used
}

// procBytes reads the "Name: 123 kB" lines of one of a process's files.
func procBytes(pid int32, file string) map[string]int64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	amounts := map[string]int64{}
	for line := range strings.Lines(string(text)) {
		if amount, ok := strings.CutSuffix(line, " kB\n"); ok {
			name, number, _ := strings.Cut(amount, ":")
			kilobytes, _ := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
			amounts[name] = kilobytes << 10
		}
	}
	return amounts
}
