package compute

import "time"

// EventType is one of Databricks' event types. Clients know no others.
type EventType string

// The events that Stoker records.
const (
	EventCreating            EventType = "CREATING"
	EventStarting            EventType = "STARTING"
	EventRestarting          EventType = "RESTARTING"
	EventRunning             EventType = "RUNNING"
	EventTerminating         EventType = "TERMINATING"
	EventEdited              EventType = "EDITED"
	EventResizing            EventType = "RESIZING"
	EventUpsizeCompleted     EventType = "UPSIZE_COMPLETED"
	EventAutoscalingFailed   EventType = "AUTOSCALING_FAILED"
	EventDecommissionStarted EventType = "DECOMMISSION_STARTED"
	EventDecommissionEnded   EventType = "DECOMMISSION_ENDED"
	EventNodesLost           EventType = "NODES_LOST"
	EventAddNodesFailed      EventType = "ADD_NODES_FAILED"
	EventDriverNotResponding EventType = "DRIVER_NOT_RESPONDING"
	EventDriverHealthy       EventType = "DRIVER_HEALTHY"
	EventDriverUnavailable   EventType = "DRIVER_UNAVAILABLE"
	EventSparkException      EventType = "SPARK_EXCEPTION"
	EventInitScriptsStarted  EventType = "INIT_SCRIPTS_STARTED"
	EventInitScriptsFinished EventType = "INIT_SCRIPTS_FINISHED"
	EventExpandedDisk        EventType = "EXPANDED_DISK"
	EventDidNotExpandDisk    EventType = "DID_NOT_EXPAND_DISK"
	EventFailedToExpandDisk  EventType = "FAILED_TO_EXPAND_DISK"
	EventPinned              EventType = "PINNED"
	EventUnpinned            EventType = "UNPINNED"
)

// EventTypes lists every event type.
var EventTypes = []EventType{
	EventCreating, EventStarting, EventRestarting, EventRunning, EventTerminating, EventEdited,
	EventResizing, EventUpsizeCompleted, EventAutoscalingFailed, EventDecommissionStarted, EventDecommissionEnded,
	EventNodesLost, EventAddNodesFailed, EventDriverNotResponding, EventDriverHealthy,
	EventDriverUnavailable, EventSparkException, EventInitScriptsStarted, EventInitScriptsFinished,
	EventExpandedDisk, EventDidNotExpandDisk, EventFailedToExpandDisk, EventPinned, EventUnpinned,
}

// Event is one line of a cluster's history.
type Event struct {
	ID        int64
	ClusterID string
	At        time.Time
	Type      EventType
	Details   Details
}

// Details are an event's particulars. Message is Stoker's addition to Databricks' fields.
type Details struct {
	Message            string         `json:"message"`
	User               string         `json:"user,omitempty"` // empty when Stoker acted by itself
	Cause              string         `json:"cause,omitempty"`
	NodeID             string         `json:"instance_id,omitempty"`
	CurrentWorkers     *int           `json:"current_num_workers,omitempty"`
	TargetWorkers      *int           `json:"target_num_workers,omitempty"`
	Reason             *Termination   `json:"reason,omitempty"`
	InitScripts        *ScriptDetails `json:"init_scripts,omitempty"`
	Attributes         *Spec          `json:"attributes,omitempty"`
	PreviousAttributes *Spec          `json:"previous_attributes,omitempty"`
}

// Wire returns the event in Databricks' form.
func (e Event) Wire() any {
	return struct {
		ClusterID string    `json:"cluster_id"`
		Timestamp int64     `json:"timestamp"`
		Type      EventType `json:"type"`
		Details   Details   `json:"details"`
	}{e.ClusterID, e.At.UnixMilli(), e.Type, e.Details}
}
