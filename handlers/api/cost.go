package api

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/internal/access"
	"stoker/internal/advisor"
	"stoker/internal/compute"
	"stoker/internal/usage"
	"stoker/provisioner/quotas"
)

func (a api) costRoutes(g *echo.Group, prefix string) {
	g.GET(prefix+"usage", a.reportUsage)
	g.GET(prefix+"quotas", a.listQuotas)
	g.POST(prefix+"quotas/set", a.setQuota)
	g.GET(prefix+"sizing", a.size)
	g.GET(prefix+"clusters/measure", a.measure)
	g.GET(prefix+"clusters/advice", a.advise)
}

func (a api) reportUsage(c echo.Context) error {
	var request struct {
		By        string `json:"by"`
		StartTime int64  `json:"start_time"`
		EndTime   int64  `json:"end_time"`
	}
	if err := decodeQuery(c, &request); err != nil {
		return err
	}
	query := usage.Query{By: cmp.Or(request.By, "cluster"), To: cmp.Or(fromMillis(request.EndTime), time.Now())}
	query.From = cmp.Or(fromMillis(request.StartTime), query.To.AddDate(0, 0, -30))
	report, err := a.Cost.Report(c.Request().Context(), auth.Actor(c), query)
	if err != nil {
		return err
	}
	type period struct {
		StartTime int64 `json:"start_time"`
		usage.Cost
	}
	starts := query.Periods()
	return answer(c, object{"total": report.Cost, "tag_keys": report.TagKeys(), "groups": each(report.Groups(), func(g *usage.Group) object {
		periods := each(slices.Sorted(maps.Keys(g.Periods)), func(i int) period { return period{millis(starts[i]), g.Periods[i]} })
		return object{"id": g.ID, "name": g.Name, "total": g.Cost, "periods": periods}
	})}, nil)
}

func (a api) listQuotas(c echo.Context) error {
	all, err := a.Quotas.List(c.Request().Context(), auth.Actor(c))
	return list(c, "quotas", all, func(q compute.Quota) object {
		wire := object{"limits": q.Limits, "used": q.Used}
		if q.Holder.ID != 0 {
			wire[principalFields[q.Holder.Kind]] = q.Holder.Name
		}
		return wire
	}, err)
}

func (a api) setQuota(c echo.Context) error {
	var request struct {
		Limits map[compute.Resource]*compute.Count `json:"limits"`
	}
	fields, err := decodeBody(c, &request)
	if err != nil {
		return err
	}
	draft := quotas.Draft{Limits: compute.Amounts{}}
	for resource, limit := range request.Limits {
		if limit != nil {
			draft.Limits[resource] = int(*limit)
		}
	}
	if request.Limits == nil {
		draft.Problems.Add("limits", "is required; {} removes the quota")
	}
	delete(fields, "limits")
	delete(fields, "used")
	for _, kind := range access.AnyKind {
		if name, named := fields[principalFields[kind]]; named && draft.Kind == "" {
			draft.Kind = kind
			draft.Name, _ = compute.ScalarText(name)
			delete(fields, principalFields[kind])
		}
	}
	for name := range fields { // a misspelt holder must not set the installation's
		draft.Problems.Add(name, "is not expected; name one user_name, group_name or service_principal_name, or none for the installation")
	}
	return done(c, a.Quotas.Set(c.Request().Context(), auth.Actor(c), draft))
}

func (a api) size(c echo.Context) error {
	workload := advisor.Workload{Zones: 1}
	if err := decodeQuery(c, &workload); err != nil {
		return err
	}
	options, err := a.Cost.Size(c.Request().Context(), auth.Actor(c), workload)
	return answer(c, object{"options": options}, err)
}

func (a api) measure(c echo.Context) error {
	var request struct {
		ClusterID string        `json:"cluster_id"`
		Files     compute.Count `json:"test_files"`
	}
	if err := decodeQuery(c, &request); err != nil {
		return err
	}
	task, err := a.Cost.Measure(c.Request().Context(), auth.Actor(c), request.ClusterID, int(request.Files))
	return answer(c, task, err)
}

func (a api) advise(c echo.Context) error {
	var request clusterRequest
	if err := decodeQuery(c, &request); err != nil {
		return err
	}
	review, err := a.Cost.Review(c.Request().Context(), auth.Actor(c), request.ClusterID)
	return answer(c, review, err)
}
