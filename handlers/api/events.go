package api

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/internal/compute"
	"stoker/internal/fault"
)

type eventsRequest struct {
	ClusterID string              `json:"cluster_id"`
	Types     []compute.EventType `json:"event_types,omitempty"`
	StartTime int64               `json:"start_time,omitempty"`
	EndTime   int64               `json:"end_time,omitempty"`
	Order     string              `json:"order,omitempty"`
	Offset    compute.Count       `json:"offset,omitempty"`
	Limit     compute.Count       `json:"limit,omitempty"`
	PageSize  compute.Count       `json:"page_size,omitempty"`
	PageToken string              `json:"page_token,omitempty"`
}

func (a api) listEvents(c echo.Context) error {
	var request eventsRequest
	if _, err := decodeBody(c, &request); err != nil {
		return err
	}
	afterID, err := strconv.ParseInt(cmp.Or(request.PageToken, "0"), 10, 64)
	if err != nil {
		return fault.Problems{{Field: "page_token", Message: "is not one that this call returned"}}.Err()
	}
	size := pageSize(cmp.Or(request.PageSize, request.Limit), 50, 500)
	filter := compute.EventFilter{
		Types: request.Types, From: fromMillis(request.StartTime), To: fromMillis(request.EndTime),
		Ascending: request.Order == "ASC", AfterID: afterID, Offset: int(request.Offset), Limit: size + 1,
	}
	page, err := a.Clusters.Events(c.Request().Context(), auth.Actor(c), request.ClusterID, filter)
	if err != nil {
		return err
	}

	response := object{"events": each(page.Events[:min(size, len(page.Events))], compute.Event.Wire), "total_count": page.Total}
	if len(page.Events) > size {
		// The SDKs post next_page back as their whole next request.
		request.Offset, request.PageToken = 0, strconv.FormatInt(page.Events[size-1].ID, 10)
		response["next_page"], response["next_page_token"] = request, request.PageToken
	}
	return c.JSON(http.StatusOK, response)
}
