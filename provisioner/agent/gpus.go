package agent

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"stoker/internal/compute"
	"stoker/provisioner/spark"
)

func (m *monitor) followGPUs(ctx context.Context) {
	m.whenDue(ctx, func(n spark.Node) bool { return n.Watched }, func(n spark.Node) {
		if n.Type.GPUs == 0 {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, idleInterval)
		defer cancel()
		// After a failure, a gap in the chart is the truth.
		table, _ := exec.CommandContext(ctx, "/bin/sh", "-c", "PATH=$PATH:"+spark.NVIDIAPrefix+"/bin nvidia-smi --query-gpu=utilization.gpu,memory.used,memory.total --format=csv,noheader,nounits").Output()
		m.gpus.Store(new(sumGPUs(string(table))))
	})
}

// sumGPUs adds up nvidia-smi's lines of percent busy, MiB used and MiB in all.
func sumGPUs(table string) compute.Values {
	values := compute.Values{}
	for line := range strings.Lines(table) {
		var busy, used, size float64
		if _, err := fmt.Sscanf(line, "%g, %g, %g", &busy, &used, &size); err == nil {
			values[compute.GPUUsed] += busy / 100
			values[compute.GPUSize]++
			values[compute.GPUMemoryUsed] += used * (1 << 20)
			values[compute.GPUMemorySize] += size * (1 << 20)
		}
	}
	return values
}
