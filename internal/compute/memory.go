package compute

import (
	"regexp"
	"strconv"
	"strings"
)

// defaultHeapMB leaves room for the master or worker, the JVM's own memory and Python.
func defaultHeapMB(t NodeType) int { return t.MemoryMB*3/4 - 512 }

// largestHeapMB leaves room for the first two only.
func largestHeapMB(t NodeType) int { return t.MemoryMB - 640 }

// DriverHeapMB returns the size of the driver's heap.
func (b Blueprint) DriverHeapMB() int {
	if mb, ok := parseMB(b.SparkConf["spark.driver.memory"]); ok {
		return mb
	}
	if b.SingleNode {
		return defaultHeapMB(b.Driver) - b.OffHeapMB()
	}
	return defaultHeapMB(b.Driver)
}

// ExecutorHeapMB returns the size of each executor's heap.
func (b Blueprint) ExecutorHeapMB() int {
	if mb, ok := parseMB(b.SparkConf["spark.executor.memory"]); ok {
		return mb
	}
	return defaultHeapMB(b.Worker)/b.ExecutorsPerWorker() - b.OffHeapMB()
}

// OffHeapMB returns the memory outside the heap that each JVM which runs tasks may use for data.
func (b Blueprint) OffHeapMB() int {
	if !b.Comet && !isTrue(b.SparkConf["spark.memory.offHeap.enabled"]) {
		return 0
	}
	if mb, set := parseMB(b.SparkConf["spark.memory.offHeap.size"]); set || !b.Comet {
		return mb
	}
	// Comet's operators work there, and Spark's own, which it falls back to, use it too.
	share, heapSetting := defaultHeapMB(b.Worker)/b.ExecutorsPerWorker(), "spark.executor.memory"
	if b.SingleNode {
		share, heapSetting = defaultHeapMB(b.Driver), "spark.driver.memory"
	}
	heap, set := parseMB(b.SparkConf[heapSetting])
	if !set {
		heap = max(smallestHeapMB, share/2)
	}
	return max(smallestOffHeapMB, share-heap)
}

const smallestOffHeapMB = 128

var sparkSize = regexp.MustCompile(`^(\d{1,15})([kmgt]?)b?$`)

// parseMB reads a size as Spark's launcher does, where a bare number is bytes.
func parseMB(text string) (int, bool) {
	match := sparkSize.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, false
	}
	amount, _ := strconv.ParseFloat(match[1], 64)
	mbPerUnit := map[string]float64{"": 1.0 / (1 << 20), "k": 1.0 / (1 << 10), "m": 1, "g": 1 << 10, "t": 1 << 20}
	return int(min(amount*mbPerUnit[match[2]], 1<<40)), true
}
