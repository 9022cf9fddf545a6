package plan

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"stoker/internal/compute"
)

// scriptVariables returns those of Databricks' variables that the node itself cannot know.
func (p *planner) scriptVariables(n *compute.Node) compute.Settings {
	flag := func(set bool) string { return strings.ToUpper(strconv.FormatBool(set)) }
	variables := compute.Settings{"DB_IS_DRIVER": flag(n.Role == compute.Driver), "DB_INSTANCE_TYPE": n.Type.ID}
	if c := p.Cluster; c.Source != compute.FromPool {
		variables["DB_CLUSTER_ID"], variables["DB_CLUSTER_NAME"], variables["DB_IS_JOB_CLUSTER"] = c.ID, c.Spec.ClusterName, flag(c.Source == compute.FromJob)
	}
	return variables
}

func failedInScript(failure *compute.Termination) bool {
	return failure != nil && (failure.Code == compute.InitScriptFailure || failure.Code == compute.GlobalScriptFailure)
}

// followScripts records when a node's scripts begin and end. The events tell of the driver, and of any node where one fails.
func (p *planner) followScripts(e *Engine, n *compute.Node) {
	report := p.sighted[n.ID].Report
	if len(e.Scripts) == 0 || !n.Role.InEngine() || report == nil || !n.ScriptedAt.IsZero() || !n.Phase.Wanted() {
		return
	}
	tell := func(kind compute.EventType, message string, status func(int) string) {
		p.record(kind, compute.Details{NodeID: n.ID, Message: message, InitScripts: compute.DescribeScripts(n.ID, e.Scripts, status)})
	}
	scripts, failed := compute.Plural(len(e.Scripts), "init script"), failedInScript(report.Failure)
	if n.JoinedAt.IsZero() && n.Role == compute.Driver {
		tell(compute.EventInitScriptsStarted, "Running "+scripts+" on each node.", func(int) string { return "NOT_EXECUTED" })
	}
	if !failed && report.ScriptsRun < len(e.Scripts) {
		return
	}
	status := func(i int) string {
		if i < report.ScriptsRun {
			return "SUCCEEDED"
		} else if i == report.ScriptsRun {
			return "FAILED_EXECUTION"
		}
		return "SKIPPED"
	}
	if failed { // the node is stopped in this same pass
		tell(compute.EventInitScriptsFinished, report.Failure.Message, status)
	} else if n.ScriptedAt = p.now; n.Role == compute.Driver {
		tell(compute.EventInitScriptsFinished, fmt.Sprintf("The driver has run %s.", scripts), status)
	}
}

// recallScripts tells a cluster of the scripts that its standby ran before the claim.
func (p *planner) recallScripts(e *Engine) {
	if !e.Claimed || len(e.Scripts) == 0 {
		return
	}
	id := e.find(compute.Driver).ID
	details := compute.Details{NodeID: id, InitScripts: compute.DescribeScripts(id, e.Scripts, func(int) string { return "SUCCEEDED" })}
	details.Message = "The standby had run " + compute.Plural(len(e.Scripts), "global init script") + " on each node."
	p.record(compute.EventInitScriptsStarted, details)
	p.record(compute.EventInitScriptsFinished, details)
}

// startLimit returns how long a node of the engine may take to be ready. Its agent holds each script to its own limit.
func (p *planner) startLimit(e *Engine) time.Duration {
	return p.limits.Start + time.Duration(len(e.Scripts))*p.limits.Script
}
