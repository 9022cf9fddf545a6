package spark

import (
	"encoding/json"
	"strconv"

	"stoker/internal/compute"
)

const gpusFile = "gpus.json"

// gpuSettings are the driver's: what executors and tasks ask for, and the GPUs that it has itself.
func (n Node) gpuSettings() compute.Settings {
	if n.Blueprint.SingleNode {
		return n.ownGPUs("driver")
	}
	return n.Blueprint.GPUSettings()
}

// ownGPUs tells one of Spark's components of the node's GPUs.
func (n Node) ownGPUs(component string) compute.Settings {
	if n.Type.GPUs == 0 {
		return nil
	}
	return compute.Settings{
		"spark." + component + ".resource.gpu.amount": strconv.Itoa(n.Type.GPUs),
		"spark." + component + ".resourcesFile":       n.path(confDir, gpusFile),
	}
}

// gpuAllocations is the content of gpusFile. A node sees only its own devices, so they count from 0.
func (n Node) gpuAllocations() []byte {
	addresses := make([]string, n.Type.GPUs)
	for i := range addresses {
		addresses[i] = strconv.Itoa(i)
	}
	id := map[string]string{"componentName": "spark." + string(n.Role), "resourceName": "gpu"}
	text, _ := json.Marshal([]map[string]any{{"id": id, "addresses": addresses}})
	return text
}
