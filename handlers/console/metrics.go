package console

import (
	"time"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/internal/compute"
	"stoker/provisioner/clusters"
	"stoker/web"
)

func (h console) metrics(c echo.Context) (templ.Component, error) {
	page, err := h.clusterPage(c)
	if err != nil {
		return nil, err
	}
	runs, err := h.Clusters.Runs(c.Request().Context(), page.Actor, page.ID)
	return web.ClusterMetrics(page, query(c), runs), err
}

// metricsFeed sends the whole range once, and from then on the points from the last one sent.
func (h console) metricsFeed(c echo.Context) (feed, error) {
	ctx, id := c.Request().Context(), c.Param("id")
	sampled, stop, err := h.Clusters.WatchMetrics(ctx, auth.Actor(c), id)
	asked := clusters.MetricsQuery{NodeID: c.QueryParam("node"), Span: web.MetricsSpan(query(c)), Since: time.UnixMilli(0)}
	var sentTo time.Time
	var sentStep time.Duration
	return feed{wake: sampled, stop: stop, next: func(update message) error {
		history, err := h.Clusters.Metrics(ctx, auth.Actor(c), id, asked)
		if err != nil || history.To.Equal(sentTo) {
			return err
		}
		if sentStep != 0 && history.Step != sentStep {
			asked.Since, sentStep = time.UnixMilli(0), 0 // the cluster has started again, so the range has moved to another tier
			return nil
		}
		marks, err := h.resizeMarks(c, history.From)
		update["metrics"] = message{
			"marks": marks,
			"from":  history.From.UnixMilli(), "to": history.To.UnixMilli(), "step": history.Step.Milliseconds(),
			"since": asked.Since.UnixMilli(), "points": history.Points,
		}
		if sentTo, sentStep = history.To, history.Step; len(history.Points) > 0 {
			asked.Since = history.Points[len(history.Points)-1].At
		}
		return err
	}}, err
}

// resizeMarks returns the latest changes of size, for the chart of tasks.
func (h console) resizeMarks(c echo.Context, from time.Time) (marks []message, err error) {
	filter := compute.EventFilter{Types: []compute.EventType{compute.EventResizing}, From: from, Limit: 50}
	page, err := h.Clusters.Events(c.Request().Context(), auth.Actor(c), c.Param("id"), filter)
	for _, event := range page.Events {
		if to := event.Details.TargetWorkers; to != nil {
			marks = append(marks, message{"timestamp": event.At.UnixMilli(), "workers": *to})
		}
	}
	return marks, err
}
