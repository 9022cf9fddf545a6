package spark

import (
	"encoding/json"
	"maps"
	"strconv"

	"stoker/internal/compute"
)

// A worker has two sets of seats, one for each executor that fits it: for the Connect driver's executors,
// which stay warm, and for those of a submitted application. So neither waits for the other's cores.
const (
	connectSeat = "connect"
	batchSeat   = "batch"
)

const resourcesFile = "resources.json"

// resources returns how many of each the node has to hand out.
func (n Node) resources() map[string]int {
	amounts := map[string]int{}
	if n.Role == compute.Worker {
		amounts[connectSeat], amounts[batchSeat] = n.Blueprint.ExecutorsPerWorker(), n.Blueprint.ExecutorsPerWorker()
	}
	if n.Type.GPUs > 0 {
		amounts["gpu"] = n.Type.GPUs
	}
	return amounts
}

// ownResources tells the worker, or a single node's driver, of them.
func (n Node) ownResources() compute.Settings {
	settings, component := compute.Settings{}, "spark."+string(n.Role)
	for name, amount := range n.resources() {
		settings[component+".resource."+name+".amount"], settings[component+".resourcesFile"] = strconv.Itoa(amount), n.path(confDir, resourcesFile)
	}
	return settings
}

// resourceAllocations is the content of resourcesFile. A node sees only its own GPUs, so they count from 0.
func (n Node) resourceAllocations() []byte {
	allocations := []map[string]any{}
	for name, amount := range n.resources() {
		addresses := make([]string, amount)
		for i := range addresses {
			addresses[i] = strconv.Itoa(i)
		}
		id := map[string]string{"componentName": "spark." + string(n.Role), "resourceName": name}
		allocations = append(allocations, map[string]any{"id": id, "addresses": addresses})
	}
	text, _ := json.Marshal(allocations)
	return text
}

// resourceRequests are a driver's settings for what it and its executors take. Spark hands a GPU to one
// executor only, so a submitted application finds its node's without being told of them.
func (n Node) resourceRequests(seat string) compute.Settings {
	if n.Blueprint.SingleNode {
		return n.ownResources()
	}
	settings := compute.Settings{"spark.executor.resource." + seat + ".amount": "1", "spark.executor.cores": strconv.Itoa(n.Blueprint.ExecutorCores())}
	if seat == connectSeat {
		maps.Copy(settings, n.Blueprint.GPUSettings())
	}
	return settings
}
