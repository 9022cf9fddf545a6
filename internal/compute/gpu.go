package compute

import (
	"strconv"
	"strings"
)

// The settings for GPUs that a spec may change.
const (
	executorGPUs = "spark.executor.resource.gpu.amount"
	taskGPUs     = "spark.task.resource.gpu.amount"
)

// GPUSettings divide a worker's GPUs among its executors, and give a task one, unless the spec says otherwise.
func (b Blueprint) GPUSettings() Settings {
	if b.Worker.GPUs == 0 || b.SingleNode {
		return nil
	}
	settings := Settings{executorGPUs: strconv.Itoa(b.Worker.GPUs / b.ExecutorsPerWorker()), taskGPUs: "1"}
	for name := range settings {
		if own, set := b.SparkConf[name]; set {
			settings[name] = strings.TrimSpace(own)
		}
	}
	return settings
}

// gpuAmounts returns the GPUs of an executor and of a task. What is not a number is -1.
func (b Blueprint) gpuAmounts() (executor int, task float64) {
	settings := b.GPUSettings()
	executor, err := strconv.Atoi(settings[executorGPUs])
	if err != nil {
		executor = -1
	}
	if task, err = strconv.ParseFloat(settings[taskGPUs], 64); err != nil {
		task = -1
	}
	return executor, task
}

func (v *validation) gpus(runtime Runtime) {
	b := v.catalog.Blueprint(v.spec)
	for field, size := range map[string]NodeType{"node_type_id": b.Worker, "driver_node_type_id": b.Driver} {
		switch {
		case size.ID == "" || field == "driver_node_type_id" && b.Driver == b.Worker:
		case runtime.GPU && size.GPUs == 0:
			v.Add(field, "the runtime %s needs a node type with GPUs, and %s has none", runtime.Key, size.ID)
		case !runtime.GPU && size.GPUs > 0:
			v.Add(field, "%s has GPUs, so it needs a GPU runtime, which %s is not", size.ID, runtime.Key)
		}
	}
	if b.Worker.ID != "" && b.Worker.GPUs == 0 {
		for _, name := range []string{executorGPUs, taskGPUs} {
			if _, set := b.SparkConf[name]; set {
				v.Add("spark_conf."+name, "cannot be set: the node type has no GPUs")
			}
		}
	}
	if b.GPUSettings() == nil {
		return
	}
	executor, task := b.gpuAmounts()
	if executor < 1 || executor*b.ExecutorsPerWorker() > b.Worker.GPUs {
		v.Add("spark_conf."+executorGPUs, "each of %s needs a whole number of the %s of %s",
			Plural(b.ExecutorsPerWorker(), "executor"), Plural(b.Worker.GPUs, "GPU"), b.Worker.ID)
	} else if fits := task >= 0 && task <= 0.5 || task == float64(int(task)) && task > 0 && int(task) <= executor; !fits {
		v.Add("spark_conf."+taskGPUs, "must be a fraction up to 0.5, or a whole number up to %d", executor)
	}
}
