// Package web holds the console's views. A view takes typed props and does no I/O.
package web

import (
	"net/url"
	"strconv"
	"strings"
)

// ClusterPath returns the address of a cluster's page, or of something under it.
func ClusterPath(id string, below ...string) string {
	return strings.Join(append([]string{"/clusters", url.PathEscape(id)}, below...), "/")
}

// JobPath returns the address of a job's page, or of something under it.
func JobPath(id int64, below ...string) string { return numbered("/jobs", id, below) }

// RunPath returns the address of the page of a job's run, or of something under it.
func RunPath(id int64, below ...string) string { return numbered("/runs", id, below) }

func numbered(section string, id int64, below []string) string {
	return strings.Join(append([]string{section, strconv.FormatInt(id, 10)}, below...), "/")
}

// WorkspacePath returns the address of a workspace file's page, or of an action on it.
func WorkspacePath(action, file string) string {
	return strings.TrimSuffix("/workspace/"+action, "/") + "?" + url.Values{"path": {file}}.Encode()
}

func runtimePath(key string) string { return "/runtimes?" + url.Values{"key": {key}}.Encode() }

// SparkUIPath returns the console's way into a page of a run's Spark UI.
func SparkUIPath(runID, page string) string {
	if page == "" {
		return "/spark-ui/" + runID
	}
	return "/spark-ui/" + runID + "?" + url.Values{"path": {page}}.Encode()
}

// LogPath returns the address of a run's logs. The log is NODE/NAME, a NAME on any node, or empty.
func LogPath(clusterID, runID, log string) string {
	query := url.Values{"run": {runID}}
	if log != "" {
		query.Set("log", log)
	}
	return ClusterPath(clusterID, "logs") + "?" + query.Encode()
}
