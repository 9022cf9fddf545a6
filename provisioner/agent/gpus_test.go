package agent

import (
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
)

func TestGPUsAddUpAndTheUnknownIsLeftOut(t *testing.T) {
	require.Equal(t, compute.Values{compute.GPUUsed: 1.5, compute.GPUSize: 2, compute.GPUMemoryUsed: 3 << 20, compute.GPUMemorySize: 20 << 20},
		sumGPUs("100, 1, 10\n50, 2, 10\n[N/A], 1, 10\n"))
	require.Empty(t, sumGPUs(""))
}
