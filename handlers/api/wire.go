package api

import (
	"maps"

	"stoker/internal/compute"
	"stoker/provisioner/clusters"
)

// wireCluster is the spec, with the cluster's state beside it.
func wireCluster(c compute.Cluster) compute.Fields {
	fields := c.Spec.Fields()
	if c.Spec.Autoscale == nil {
		fields.Set("num_workers", c.Spec.NumWorkers)
	}
	fields.Set("autotermination_minutes", c.Spec.AutoterminationMinutes)
	maps.Copy(fields, compute.FieldsOf(struct {
		ClusterID         string               `json:"cluster_id"`
		Source            compute.Source       `json:"cluster_source"`
		Creator           string               `json:"creator_user_name"`
		State             compute.State        `json:"state"`
		StateMessage      string               `json:"state_message"`
		Termination       *compute.Termination `json:"termination_reason,omitempty"`
		DefaultTags       compute.Settings     `json:"default_tags"`
		Cores             int                  `json:"cluster_cores"`
		MemoryMB          int                  `json:"cluster_memory_mb"`
		StartTime         int64                `json:"start_time"`
		LastRestartedTime int64                `json:"last_restarted_time,omitempty"`
		TerminatedTime    int64                `json:"terminated_time,omitempty"`
		LastActivityTime  int64                `json:"last_activity_time,omitempty"`
		Pinned            bool                 `json:"is_pinned"`
		Version           int                  `json:"spec_version"`
	}{
		c.ID, c.Source, c.Creator, c.State, c.StateMessage, c.Termination, c.DefaultTags(), c.Footprint.Cores, c.Footprint.MemoryMB,
		millis(c.CreatedAt), millis(c.StartedAt), millis(c.TerminatedAt), millis(c.ActiveAt), c.Pinned, c.Version,
	}))
	return fields
}

func wireDetail(d clusters.Detail) compute.Fields {
	fields := wireCluster(d.Cluster)
	fields.Set("spec", d.Submitted)
	if len(d.NoEffect) > 0 {
		fields.Set("no_effect", d.NoEffect)
	}
	if d.Spec.ClusterLogConf.Destination() != "" {
		fields.Set("cluster_log_status", object{"last_attempted": millis(d.Run.LogsDeliveredAt), "last_exception": d.Run.DeliveryFailure})
	}
	var executors []object
	for _, run := range d.Runs {
		for _, n := range run.Nodes {
			if n.Role == compute.Driver && n.Phase.Wanted() && (fields["driver"] == nil || run.ID == d.Run.ID) {
				fields.Set("driver", wireNode(n))
			} else if n.Role == compute.Worker && n.Phase == compute.Ready {
				executors = append(executors, wireNode(n))
			}
		}
	}
	if executors != nil {
		fields.Set("executors", executors)
	}
	return fields
}

func wireNode(n compute.Node) object {
	return object{"node_id": n.ID, "instance_id": n.ID, "name": n.Name(), "private_ip": n.Address, "start_timestamp": millis(n.CreatedAt)}
}
