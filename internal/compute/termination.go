package compute

import (
	"encoding/json"
	"fmt"
)

// TerminationCode is one of Databricks' reasons for a cluster's end. Clients know no others.
type TerminationCode string

// The reasons that Stoker gives.
const (
	UserRequest         TerminationCode = "USER_REQUEST"
	JobFinished         TerminationCode = "JOB_FINISHED"
	Inactivity          TerminationCode = "INACTIVITY"
	RuntimeUnavailable  TerminationCode = "INVALID_SPARK_IMAGE"
	LaunchFailure       TerminationCode = "CONTAINER_LAUNCH_FAILURE"
	ImagePullFailure    TerminationCode = "DOCKER_IMAGE_PULL_FAILURE"
	ProviderShutdown    TerminationCode = "CLOUD_PROVIDER_SHUTDOWN"
	SparkStartupFailure TerminationCode = "SPARK_STARTUP_FAILURE"
	InitScriptFailure   TerminationCode = "INIT_SCRIPT_FAILURE"
	GlobalScriptFailure TerminationCode = "GLOBAL_INIT_SCRIPT_FAILURE"
	DriverOutOfDisk     TerminationCode = "DRIVER_OUT_OF_DISK"
	StartTimeout        TerminationCode = "BOOTSTRAP_TIMEOUT"
	DriverOutOfMemory   TerminationCode = "DRIVER_OUT_OF_MEMORY"
	DriverUnreachable   TerminationCode = "DRIVER_UNREACHABLE"
	DriverUnresponsive  TerminationCode = "DRIVER_UNRESPONSIVE"
	NodeUnreachable     TerminationCode = "INSTANCE_UNREACHABLE"
	CommunicationLost   TerminationCode = "COMMUNICATION_LOST"
	SparkError          TerminationCode = "SPARK_ERROR"
)

// Termination says why a cluster or a node ended.
type Termination struct {
	Code    TerminationCode
	Message string // what happened, and what to do about it
	Output  string // the last lines that the failed process wrote
}

// Because returns a Termination with a formatted message.
func Because(code TerminationCode, format string, args ...any) *Termination {
	return &Termination{Code: code, Message: fmt.Sprintf(format, args...)}
}

// With adds a process's last lines.
func (t *Termination) With(output string) *Termination {
	t.Output = output
	return t
}

// Failed reports whether nobody asked for this end.
func (t *Termination) Failed() bool { return t != nil && !t.Code.wanted() }

func (c TerminationCode) wanted() bool {
	return c == UserRequest || c == Inactivity || c == JobFinished
}

// wireTermination is Databricks' form, which Stoker also stores and sends to itself.
type wireTermination struct {
	Code       TerminationCode `json:"code"`
	Type       string          `json:"type"`
	Parameters struct {
		Message string `json:"message"`
		Output  string `json:"output,omitempty"`
	} `json:"parameters"`
}

// MarshalJSON writes Databricks' form.
func (t Termination) MarshalJSON() ([]byte, error) {
	wire := wireTermination{Code: t.Code, Type: "SERVICE_FAULT"}
	switch t.Code {
	case UserRequest, Inactivity, JobFinished:
		wire.Type = "SUCCESS"
	case SparkStartupFailure, DriverOutOfMemory, DriverOutOfDisk, SparkError, InitScriptFailure, GlobalScriptFailure:
		wire.Type = "CLIENT_ERROR"
	default:
	}
	wire.Parameters.Message, wire.Parameters.Output = t.Message, t.Output
	return json.Marshal(wire)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (t *Termination) UnmarshalJSON(data []byte) error {
	var wire wireTermination
	err := json.Unmarshal(data, &wire)
	*t = Termination{Code: wire.Code, Message: wire.Parameters.Message, Output: wire.Parameters.Output}
	return err
}
