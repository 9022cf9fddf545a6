package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/handlers/reply"
	"stoker/internal/advisor"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/web"
	"stoker/web/form"
)

func (h console) usagePage(c echo.Context) error {
	page, status := web.UsagePage{Frame: h.frame(c), Query: query(c), Asked: query(c).Usage(time.Now())}, http.StatusOK
	var err error
	if page.Report, err = h.Cost.Report(c.Request().Context(), auth.Actor(c), page.Asked); fault.Is(err, fault.Invalid) {
		page.Refusal, status = reply.Refusal(c.Request(), err)
	} else if err != nil {
		return err
	}
	return show(c, status, web.Usage(page))
}

func (h console) exportUsage(c echo.Context) error {
	report, err := h.Cost.Report(c.Request().Context(), auth.Actor(c), query(c).Usage(time.Now()))
	if err != nil {
		return err
	}
	rows := [][]string{{"start", asText(report.By), "id", "node_hours", "dbus", "machine_cost", "dbu_cost", "management_fee", "total_cost", "idle_cost"}}
	starts := report.Periods()
	for _, g := range report.Groups() {
		for _, i := range slices.Sorted(maps.Keys(g.Periods)) {
			row, cost := []string{starts[i].Format(time.RFC3339), asText(g.Name), asText(g.ID)}, g.Periods[i]
			for _, amount := range []float64{cost.NodeHours, cost.DBUs, cost.Machine, cost.ForDBUs, cost.Fee, cost.Total, cost.Idle} {
				row = append(row, strconv.FormatFloat(amount, 'f', 6, 64))
			}
			rows = append(rows, row)
		}
	}
	offerCSV(c, "stoker-usage")
	return writeCSV(c.Response(), rows)
}

func (h console) sizing(c echo.Context) (err error) {
	ctx, page, status := c.Request().Context(), web.SizingPage{Frame: h.frame(c), Query: query(c)}, http.StatusOK
	if id := c.QueryParam("test_cluster"); c.QueryParam("action") == "measure" {
		task, err := h.Cost.Measure(ctx, page.Actor, id, page.Query.Whole("test_files"))
		if text := func(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }; err == nil {
			return redirect(c, "/sizing"+page.Query.With("action", "", "task_cores", text(task.Cores), "task_memory_mb", text(task.MemoryMB),
				"task_disk_gb", text(task.DiskGB), "task_seconds", text(task.Seconds)))
		}
		page.Refusal, status = reply.Refusal(c.Request(), err)
	} else if c.QueryParam("files") != "" || c.QueryParam("action") == "compare" {
		if page.Options, err = h.Cost.Size(ctx, page.Actor, page.Query.Workload()); err != nil {
			page.Refusal, status = reply.Refusal(c.Request(), err)
		}
	}
	recent, err := h.Clusters.List(ctx, page.Actor, compute.Filter{Limit: 100, Uncounted: true})
	if page.Clusters = recent.Clusters; err != nil {
		return err
	}
	return show(c, status, web.Sizing(page))
}

func (h console) advice(c echo.Context) (templ.Component, error) {
	page, err := h.clusterPage(c)
	if err != nil {
		return nil, err
	}
	review, done := c.Get("review").(advisor.Review) // once for each socket, since it reads every node's history
	if !done {
		review, err = h.Cost.Review(c.Request().Context(), page.Actor, page.ID)
		c.Set("review", review)
	}
	return web.ClusterAdvice(page, review), err
}

func (h console) quotaList(c echo.Context) (templ.Component, error) {
	all, err := h.Quotas.List(c.Request().Context(), auth.Actor(c))
	return web.QuotaList(h.frame(c), all), err
}

func (h console) openQuotaForm(c echo.Context) error {
	ctx, actor := c.Request().Context(), auth.Actor(c)
	if err := h.denied(c, "quota.set", actor.RequireAdmin("set a quota")); err != nil {
		return err
	}
	all, err := h.Quotas.List(ctx, actor)
	people, peopleErr := h.Identity.Directory(ctx, actor)
	if err := cmp.Or(err, peopleErr); err != nil {
		return err
	}
	var editing *compute.Quota
	if i := slices.IndexFunc(all, func(q compute.Quota) bool { return form.Holder(q.Holder) == c.QueryParam("holder") }); i >= 0 && c.QueryParams().Has("holder") {
		editing = &all[i]
	}
	return show(c, http.StatusOK, web.QuotaForm(h.frame(c), editing, all, people))
}

func (h console) setQuota(c echo.Context) error {
	return proceed(c, "/quotas", h.Quotas.Set(c.Request().Context(), auth.Actor(c), form.ParseQuota(c.FormValue)))
}
