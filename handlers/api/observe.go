package api

import (
	"cmp"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/handlers/reply"
	"stoker/internal/compute"
	"stoker/provisioner/clusters"
	"stoker/provisioner/logs"
)

// observationRoutes serve what the console shows, and Databricks' API has no call for.
func (a api) observationRoutes(g *echo.Group, prefix string) {
	g.GET(prefix+"runs", a.listRuns)
	g.GET(prefix+"metrics", a.readMetrics)
	g.GET(prefix+"logs", a.listLogs)
	g.GET(prefix+"logs/read", a.readLog)
	g.GET(prefix+"logs/download", a.downloadLog)
}

func (a api) listRuns(c echo.Context) error {
	var request clusterRequest
	if err := decodeQuery(c, &request); err != nil {
		return err
	}
	runs, err := a.Clusters.Runs(c.Request().Context(), auth.Actor(c), request.ClusterID)
	return list(c, "runs", runs, func(run clusters.Run) object {
		timeline := each(compute.Timeline(run.Engine, run.Nodes, time.Now()), func(span compute.Span) object {
			return object{"phase": span.Name, "start_time": millis(span.Start), "end_time": millis(span.End), "finished": !span.Unfinished}
		})
		return object{
			"run_id": run.ID, "user_name": run.User, "start_time": millis(run.CreatedAt), "ready_time": millis(run.ReadyAt), "end_time": millis(run.EndedAt),
			"timeline": timeline, "nodes": each(run.Nodes, wireNode), "spark_ui_url": a.publicURL.JoinPath("spark-ui", run.ID).String(),
		}
	}, err)
}

func (a api) readMetrics(c echo.Context) error {
	var request struct {
		ClusterID string        `json:"cluster_id"`
		NodeID    string        `json:"node_id"`
		Minutes   compute.Count `json:"minutes"`
	}
	if err := decodeQuery(c, &request); err != nil {
		return err
	}
	const longest = 30 * 24 * 60
	span := time.Duration(pageSize(request.Minutes, 15, longest)) * time.Minute
	history, err := a.Clusters.Metrics(c.Request().Context(), auth.Actor(c), request.ClusterID, clusters.MetricsQuery{NodeID: request.NodeID, Span: span})
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, object{"step_seconds": history.Step.Seconds(), "points": append([]compute.Point{}, history.Points...)})
}

type logRequest struct {
	ClusterID string `json:"cluster_id"`
	RunID     string `json:"run_id"`
	Node      string `json:"node"`
	Name      string `json:"name"`
	Search    string `json:"search"`
	After     int64  `json:"after"`
}

func (r logRequest) ref() logs.Ref {
	return logs.Ref{ClusterID: r.ClusterID, EngineID: r.RunID, Node: cmp.Or(r.Node, string(compute.Driver)), Name: cmp.Or(r.Name, "log4j")}
}

func (a api) listLogs(c echo.Context) error {
	var request logRequest
	if err := decodeQuery(c, &request); err != nil {
		return err
	}
	found, err := a.Clusters.Logs(c.Request().Context(), auth.Actor(c), request.ClusterID, request.RunID)
	return list(c, "logs", found, func(log logs.Log) object {
		return object{"run_id": log.EngineID, "node": log.Node, "name": log.Name, "start": log.Start, "end": log.End}
	}, err)
}

func (a api) readLog(c echo.Context) error {
	var request logRequest
	if err := decodeQuery(c, &request); err != nil {
		return err
	}
	excerpt, err := a.Clusters.ReadLog(c.Request().Context(), auth.Actor(c), request.ref(), clusters.LogQuery{Search: request.Search, After: request.After})
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, object{"text": excerpt.Text, "next": excerpt.Next, "skipped": excerpt.Skipped, "matches": excerpt.Matches})
}

func (a api) downloadLog(c echo.Context) error {
	var request logRequest
	if err := decodeQuery(c, &request); err != nil {
		return err
	}
	content, err := a.Clusters.OpenLog(c.Request().Context(), auth.Actor(c), request.ref())
	if err != nil {
		return err
	}
	return reply.DownloadLog(c, request.ref(), content)
}
