package api

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"stoker/internal/compute"
	"stoker/provisioner/clusters"
	"stoker/provisioner/scripts"
)

// dialect holds all that one client must be told, or means, differently. The zero value changes nothing.
type dialect struct{ terraform bool }

func dialectOf(c echo.Context) dialect {
	return dialect{terraform: strings.Contains(c.Request().UserAgent(), "databricks-tf-provider")}
}

// cluster gives Terraform the spec as it was submitted. It would take what a policy has filled in for drift, and
// restart the cluster on each apply.
func (d dialect) cluster(detail clusters.Detail) clusters.Detail {
	if d.terraform {
		detail.Spec = detail.Submitted
	}
	return detail
}

// warehouse gives it a host for ODBC, of which there is none here. It plans an update until that has a value.
func (d dialect) warehouse(wire compute.Fields, server *url.URL) compute.Fields {
	if d.terraform {
		wire.Set("odbc_params", object{"hostname": server.Hostname()})
	}
	return wire
}

// scriptChange reads its change as it is meant: it sends the whole script, less what is zero.
func (d dialect) scriptChange(draft scripts.Draft) scripts.Draft {
	if d.terraform {
		draft.Enabled, draft.Position = cmp.Or(draft.Enabled, new(false)), cmp.Or(draft.Position, new(0))
	}
	return draft
}
