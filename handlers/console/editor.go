package console

import (
	"cmp"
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
	e.Frame = h.frameWithPools(c)
	if id != "" {
		detail, err := h.Clusters.Get(ctx, e.Actor, id)
		if err != nil {
			return e, err
		}
		if err := h.denied(c, "cluster.edit", e.Actor.Check(access.Edit, detail.Cluster)); err != nil {
			return e, err
		}
		e.Editing, e.EditingRules = &detail.Cluster, detail.PolicyRules
	} else if !e.MayCreate() {
		return e, h.denied(c, "cluster.create", fault.New(fault.Forbidden, "You may not create clusters. Ask an admin for a policy to create them under."))
	}
	posted, err := c.FormParams()
	if err != nil {
		return e, err
	}
	e.Form = form.ParseCluster(posted)
	e.Rules = e.RulesOf(e.Form.Draft().Spec.PolicyID)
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
		AutoterminationMinutes: 120, ElasticDisk: new(compute.Flag(true)),
	}
	for spec.NumWorkers > 0 && e.Catalog.Footprint(spec).MemoryMB > e.Room.FreeMB {
		spec.NumWorkers-- // the default should be one that starts
	}
	spec.PolicyID = cmp.Or(c.QueryParam("policy"), e.FirstPolicy().ID)
	if pool := e.FirstPool(c.QueryParam("pool"), spec); pool.ID != "" {
		if spec.InstancePoolID = pool.ID; len(pool.Standbys) > 0 {
			spec.NumWorkers = pool.Standbys[0].Spec.NumWorkers
		}
	}
	spec = e.RulesOf(spec.PolicyID).Prefill(e.Subject(spec))
	if c.QueryParam("node_type") != "" {
		spec = query(c).Advised(spec)
	}
	if id := c.QueryParam("clone"); id != "" {
		source, err := h.Clusters.Get(c.Request().Context(), auth.Actor(c), id)
		if err != nil {
			return err
		}
		spec = source.Spec
		spec.ClusterName = source.Title() + " (clone)"
	}
	e.Form = form.Cluster{Token: compute.NewID()}
	return showSpec(c, e, http.StatusOK, spec)
}

// showSpec shows the form with a spec in it, brought within its policy.
func showSpec(c echo.Context, e web.Editor, status int, spec compute.Spec) error {
	e.Rules = e.RulesOf(spec.PolicyID)
	e.Form = e.Form.ShowUnder(e.Rules, e.Rules.Repair(e.Subject(spec)))
	return show(c, status, web.ClusterEditor(e))
}

func (h console) createCluster(c echo.Context) error {
	e, err := h.editor(c)
	if err != nil {
		return err
	}
	action := c.FormValue("action")
	if redraws(action) {
		return redraw(c, e, action)
	}
	id, err := h.Clusters.Create(c.Request().Context(), e.Actor, clusters.Creation{
		Draft: e.Form.Draft(), Source: compute.FromConsole, NoStart: action == "save", IdempotencyToken: e.Form.IdempotencyToken(),
	})
	if err != nil {
		return showRefused(c, e, err)
	}
	return redirect(c, web.ClusterPath(id))
}

func redraws(action string) bool {
	return action == "form" || action == form.JSONView || action == "policy" || action == "reshape"
}

// redraw shows the form in another view, under another policy, or after a choice that changes what the
// policy offers. It refuses if that would lose text that cannot be read.
func redraw(c echo.Context, e web.Editor, action string) error {
	draft := e.Form.Draft()
	if err := draft.Problems.Err(); err != nil {
		return showRefused(c, e, err)
	}
	switch action {
	case "policy":
		former := e.RulesOf(form.ReadSpec(e.Form.JSON).Spec.PolicyID)
		spec := e.Catalog.WithDefaults(former.Strip(draft.Spec))
		if e.Editing == nil { // an existing cluster keeps what it can
			spec = e.Rules.Prefill(e.Subject(spec))
		}
		return showSpec(c, e, http.StatusOK, spec)
	case "reshape":
		// What was typed stays. Only what depends on the choice follows it.
		if fitting := e.Form.Show(e.Rules.Repair(e.Subject(draft.Spec))); fitting.Shape == e.Form.Shape && fitting.NodeType == e.Form.NodeType {
			if e.Form.DriverType = fitting.DriverType; c.Request().Header.Get("HX-Trigger-Name") == "shape" {
				e.Form.Workers, e.Form.MaxWorkers = fitting.Workers, fitting.MaxWorkers
			}
		}
		return show(c, http.StatusOK, web.ClusterEditor(e))
	}
	e.Form = e.Form.ShowUnder(e.Rules, e.Rules.Fill(draft.Spec, false).Spec)
	e.Form.View = action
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
	e.Form = startingFrom(e.Editing, "")
	return showSpec(c, e, http.StatusOK, e.Editing.Spec)
}

func (h console) saveCluster(c echo.Context) error {
	e, err := h.editor(c)
	if err != nil {
		return err
	}
	ctx, action, draft := c.Request().Context(), c.FormValue("action"), e.Form.Draft()
	version, _ := strconv.Atoi(e.Form.Version)
	revision := clusters.Revision{Revise: func(compute.Spec) compute.Draft { return draft }, Version: version, KeepRunning: action == "save"}

	if redraws(action) {
		return redraw(c, e, action)
	}
	switch action {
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
	e.Form = startingFrom(e.Editing, e.Form.View)
	return showSpec(c, e, http.StatusConflict, e.Editing.Spec.Rebase(original, e.Catalog.WithDefaults(e.Rules.Fill(draft.Spec, false).Spec)))
}
