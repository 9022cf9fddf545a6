package console

import (
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/handlers/reply"
	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/clusters"
	"stoker/web"
	"stoker/web/form"
)

// editor returns the form as it was posted, with what it is shown beside.
func (h console) editor(c echo.Context) (e web.Editor, err error) {
	ctx, id := c.Request().Context(), c.Param("id")
	e.Frame = h.frame(c)
	if id != "" {
		detail, err := h.Clusters.Get(ctx, e.Actor, id)
		if err != nil {
			return e, err
		}
		if err := e.Actor.Check(access.Edit, detail.Cluster); err != nil {
			return e, err
		}
		e.Editing = &detail.Cluster
	}
	posted, err := c.FormParams()
	if err != nil {
		return e, err
	}
	e.Form = form.ParseCluster(posted)
	e.Room, err = h.Clusters.Room(ctx, e.Actor, id)
	return e, err
}

func (h console) summarize(c echo.Context) error {
	e, err := h.editor(c)
	if err != nil {
		return err
	}
	return show(c, http.StatusOK, web.ClusterSummary(e))
}

func (h console) newCluster(c echo.Context) error {
	e, err := h.editor(c)
	if err != nil {
		return err
	}
	spec := compute.Spec{
		ClusterName: e.Actor.Name + "'s cluster", SparkVersion: e.Catalog.Runtimes[0].Key, NodeTypeID: e.Catalog.NodeTypes[0].ID, NumWorkers: 2,
	}
	for spec.NumWorkers > 0 && e.Catalog.Footprint(spec).MemoryMB > e.Room.FreeMB {
		spec.NumWorkers-- // the default should be one that starts
	}
	if id := c.QueryParam("clone"); id != "" {
		source, err := h.Clusters.Get(c.Request().Context(), auth.Actor(c), id)
		if err != nil {
			return err
		}
		spec = source.Spec
		spec.ClusterName = source.Title() + " (clone)"
	}
	e.Form = form.Cluster{Token: compute.NewID()}.Show(spec)
	return show(c, http.StatusOK, web.ClusterEditor(e))
}

func (h console) createCluster(c echo.Context) error {
	e, err := h.editor(c)
	if err != nil {
		return err
	}
	action := c.FormValue("action")
	if action == "form" || action == form.JSONView {
		return switchView(c, e, action)
	}
	id, err := h.Clusters.Create(c.Request().Context(), e.Actor, clusters.Creation{
		Draft: e.Form.Draft(), Source: compute.FromConsole, NoStart: action == "save", IdempotencyToken: e.Form.IdempotencyToken(),
	})
	if err != nil {
		return showRefused(c, e, err)
	}
	return redirect(c, web.ClusterPath(id))
}

// switchView goes between the controls and the JSON, unless that would lose text that cannot be read.
func switchView(c echo.Context, e web.Editor, view string) error {
	draft := e.Form.Draft()
	if err := draft.Problems.Err(); err != nil {
		return showRefused(c, e, err)
	}
	e.Form = e.Form.Show(draft.Spec)
	e.Form.View = view
	return show(c, http.StatusOK, web.ClusterEditor(e))
}

func showRefused(c echo.Context, e web.Editor, err error) error {
	var status int
	e.Refusal, status = reply.Refusal(c.Request(), err)
	return show(c, status, web.ClusterEditor(e))
}

// startingFrom points an edit at the cluster as it is now.
func startingFrom(cluster *compute.Cluster, view string) form.Cluster {
	return form.Cluster{Original: form.Indented(cluster.Spec), Version: strconv.Itoa(cluster.Version), View: view}
}

func (h console) editCluster(c echo.Context) error {
	e, err := h.editor(c)
	if err != nil {
		return err
	}
	e.Form = startingFrom(e.Editing, "").Show(e.Editing.Spec)
	return show(c, http.StatusOK, web.ClusterEditor(e))
}

func (h console) saveCluster(c echo.Context) error {
	e, err := h.editor(c)
	if err != nil {
		return err
	}
	ctx, action, draft := c.Request().Context(), c.FormValue("action"), e.Form.Draft()
	version, _ := strconv.Atoi(e.Form.Version)
	revision := clusters.Revision{Revise: func(compute.Spec) compute.Draft { return draft }, Version: version, KeepRunning: action == "save"}

	switch action {
	case "form", form.JSONView:
		return switchView(c, e, action)
	case "back":
		return show(c, http.StatusOK, web.ClusterEditor(e))
	case "save", "restart":
		if err = h.Clusters.Edit(ctx, e.Actor, e.Editing.ID, revision); err == nil {
			return redirect(c, web.ClusterPath(e.Editing.ID))
		}
	default:
		var impact clusters.Impact
		if impact, err = h.Clusters.PreviewEdit(ctx, e.Actor, e.Editing.ID, revision); err == nil {
			return show(c, http.StatusOK, web.EditReview(e, impact))
		}
	}

	if !fault.Is(err, fault.Conflict) {
		return showRefused(c, e, err)
	}
	if unreadable := draft.Problems.Err(); unreadable != nil {
		return showRefused(c, e, unreadable)
	}
	original := form.ReadSpec(e.Form.Original).Spec
	e.Overtaken = compute.Diff(original, e.Editing.Spec)
	e.Form = startingFrom(e.Editing, e.Form.View).Show(e.Editing.Spec.Rebase(original, h.Clusters.Catalog.WithDefaults(draft.Spec)))
	return show(c, http.StatusConflict, web.ClusterEditor(e))
}
