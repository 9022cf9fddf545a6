package console

import (
	"cmp"
	"fmt"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/handlers/reply"
	"stoker/internal/compute"
	"stoker/provisioner/clusters"
	"stoker/provisioner/logs"
	"stoker/web"
)

func (h console) logViewer(c echo.Context) (viewer web.LogViewer, err error) {
	viewer.Query = query(c)
	viewer.Logs, err = h.Clusters.Logs(c.Request().Context(), auth.Actor(c), c.Param("id"), c.QueryParam("run"))
	return viewer, err
}

func (h console) logs(c echo.Context) (templ.Component, error) {
	page, err := h.clusterPage(c)
	if err != nil {
		return nil, err
	}
	viewer, err := h.logViewer(c)
	if err != nil {
		return nil, err
	}
	viewer.Runs, err = h.Clusters.Runs(c.Request().Context(), page.Actor, page.ID)
	return web.ClusterLogs(page, viewer), err
}

// logFeed sends the end of the chosen log and then what is added to it, or the lines that match a search.
func (h console) logFeed(c echo.Context) (feed, error) {
	var sent *logs.Log
	asked := clusters.LogQuery{Search: c.QueryParam("q")}
	return feed{stop: func() {}, next: func(update message) error {
		viewer, err := h.logViewer(c)
		if err != nil {
			return err
		}
		chosen := viewer.Chosen()
		chosen.ClusterID, chosen.EngineID = c.Param("id"), cmp.Or(chosen.EngineID, c.QueryParam("run"))
		same := sent != nil && sent.Ref == chosen.Ref // it is not, once the cluster has restarted
		if same && sent.End == chosen.End {
			return nil
		}
		if !same {
			asked.After = 0
		}
		excerpt, err := h.Clusters.ReadLog(c.Request().Context(), auth.Actor(c), chosen.Ref, asked)
		sent, asked.After = &chosen, excerpt.Next
		note, empty := describe(excerpt, chosen, asked.Search)
		update["log"] = message{
			"text": excerpt.Text, "replace": !same || excerpt.Skipped || asked.Search != "", "search": asked.Search, "note": note, "empty": empty,
		}
		return err
	}}, nil
}

func describe(excerpt logs.Excerpt, log logs.Log, search string) (note, empty string) {
	note, empty = "New lines appear as they are written.", "Nothing has been written to this log. Choose another, or start the cluster."
	switch {
	case search != "" && excerpt.Skipped:
		note = fmt.Sprintf("The last of %d matching lines. Download the log for all of them.", excerpt.Matches)
	case search != "":
		note, empty = compute.Plural(excerpt.Matches, "matching line")+".", "No line matches. Try a shorter search, or another log."
	case excerpt.Skipped:
		note = "This is the end of the log. Search or download it for the rest."
	}
	if log.Start > 0 {
		note += " Its oldest lines have been rotated away."
	}
	return note, empty
}

func (h console) downloadLog(c echo.Context) error {
	ref := logs.Ref{ClusterID: c.Param("id"), EngineID: c.QueryParam("run"), Node: c.QueryParam("node"), Name: c.QueryParam("name")}
	content, err := h.Clusters.OpenLog(c.Request().Context(), auth.Actor(c), ref)
	if err != nil {
		return err
	}
	return reply.DownloadLog(c, ref, content)
}
