package api

import (
	"context"
	"maps"
	"slices"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
)

func (a api) libraryRoutes(g *echo.Group, prefix string) {
	g.GET(prefix+"cluster-status", a.libraryStatus)
	g.GET(prefix+"all-cluster-statuses", a.allLibraryStatuses)
	g.POST(prefix+"install", onLibraries(a.Clusters.InstallLibraries))
	g.POST(prefix+"uninstall", onLibraries(a.Clusters.UninstallLibraries))
}

func onLibraries(useCase func(context.Context, access.Actor, string, []compute.Library) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		var request struct {
			clusterRequest
			Libraries []compute.Library `json:"libraries"`
		}
		if _, err := decodeBody(c, &request); err != nil {
			return err
		}
		return done(c, useCase(c.Request().Context(), auth.Actor(c), request.ClusterID, request.Libraries))
	}
}

func wireLibraries(clusterID string, states []compute.LibraryState) object {
	return object{"cluster_id": clusterID, "library_statuses": each(states, func(state compute.LibraryState) object {
		wire := object{"library": state.Library, "status": state.Status, "is_library_for_all_clusters": false, "is_from_policy": state.FromPolicy}
		if state.Message != "" {
			wire["messages"] = []string{state.Message}
		}
		return wire
	})}
}

func (a api) libraryStatus(c echo.Context) error {
	var request clusterRequest
	if err := decodeQuery(c, &request); err != nil {
		return err
	}
	states, err := a.Clusters.Libraries(c.Request().Context(), auth.Actor(c), request.ClusterID)
	if fault.Is(err, fault.NotFound) { // Terraform fails its plan on a 404 here
		err = fault.New(fault.Invalid, "%v", err)
	}
	return answer(c, wireLibraries(request.ClusterID, states), err)
}

func (a api) allLibraryStatuses(c echo.Context) error {
	all, err := a.Clusters.AllLibraries(c.Request().Context(), auth.Actor(c))
	return list(c, "statuses", slices.Sorted(maps.Keys(all)), func(id string) object { return wireLibraries(id, all[id]) }, err)
}
