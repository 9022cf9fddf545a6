package spark

import (
	"bytes"
	"encoding/binary"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

// JVMUsage is what a JVM's own counters say.
type JVMUsage struct {
	HeapUsed int64
	GCTime   time.Duration // since it started
}

// ReadJVMUsage reads the counters that HotSpot keeps in a file for tools such as jstat. That costs the
// JVM nothing, and works while it is too busy to answer. Only drivers and executors keep them.
func ReadJVMUsage(pid int32) (usage JVMUsage, ok bool) {
	var paths []string
	for _, dir := range []string{"/tmp", systemTempDir} {
		matches, _ := filepath.Glob(filepath.Join(dir, "hsperfdata_"+accountName(), strconv.Itoa(int(pid))))
		paths = append(paths, matches...)
	}
	if len(paths) == 0 {
		return usage, false
	}
	data, _ := os.ReadFile(paths[0])
	counters := perfCounters(data)
	var ticks int64
	for name, value := range counters {
		if strings.HasPrefix(name, "sun.gc.generation.") && strings.HasSuffix(name, ".used") {
			usage.HeapUsed += value
		} else if strings.HasPrefix(name, "sun.gc.collector.") && strings.HasSuffix(name, ".time") {
			ticks += value
		}
	}
	frequency := counters["sun.os.hrt.frequency"]
	if frequency <= 0 {
		return usage, false
	}
	usage.GCTime = time.Duration(float64(ticks) / float64(frequency) * float64(time.Second))
	return usage, true
}

var accountName = sync.OnceValue(func() string {
	if account, err := user.LookupId(strconv.Itoa(os.Geteuid())); err == nil {
		return account.Username
	}
	return "*"
})

// systemTempDir is where macOS has JVMs keep their counters.
const systemTempDir = "/var/folders/*/*/T"

// perfCounters returns the numeric counters in an hsperfdata file. User code can write the file,
// so every offset is checked.
func perfCounters(data []byte) map[string]int64 {
	const prologue, entryHeader = 32, 20
	counters := map[string]int64{}
	if len(data) < prologue {
		return counters
	}
	number := func(b []byte) int { return int(binary.NativeEndian.Uint32(b)) }
	rest := data[min(number(data[24:]), len(data)):]
	for len(rest) >= entryHeader {
		length, nameAt, vectorLength, kind, valueAt := number(rest), number(rest[4:]), number(rest[8:]), rest[12], number(rest[16:])
		if length < entryHeader || length > len(rest) {
			break
		}
		if kind == 'J' && vectorLength == 0 && nameAt < length && valueAt+8 <= length {
			name, _, _ := bytes.Cut(rest[nameAt:length], []byte{0})
			counters[string(name)] = int64(binary.NativeEndian.Uint64(rest[valueAt:])) //nolint:gosec // it is a signed counter
		}
		rest = rest[length:]
	}
	return counters
}
