package api

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/internal/compute"
	"stoker/internal/fault"
)

func (a api) statementRoutes(g *echo.Group, path string) {
	g.POST(path, a.executeStatement)
	g.POST(path+"/", a.executeStatement)
	g.GET(path+"/:id", func(c echo.Context) error { return a.answerStatement(c, statementID(c), 0) })
	g.GET(path+"/:id/result/chunks/:chunk", a.getChunk)
	g.POST(path+"/:id/cancel", func(c echo.Context) error {
		return done(c, a.Warehouses.Cancel(c.Request().Context(), auth.Actor(c), statementID(c)))
	})
}

func statementID(c echo.Context) int64 { return parseID(c.Param("id")) }

func (a api) executeStatement(c echo.Context) error {
	var request struct {
		compute.Query
		WarehouseID string `json:"warehouse_id"`
		Wait        string `json:"wait_timeout"`
		OnTimeout   string `json:"on_wait_timeout"`
		Disposition string `json:"disposition"`
		Format      string `json:"format"`
	}
	if _, err := decodeBody(c, &request); err != nil {
		return err
	}
	var problems fault.Problems
	wait, err := time.ParseDuration(cmp.Or(request.Wait, "10s"))
	if err != nil || wait < 0 || wait > 50*time.Second {
		problems.Add("wait_timeout", "must be from 0s to 50s")
	}
	if cmp.Or(request.Disposition, "INLINE") != "INLINE" || cmp.Or(request.Format, "JSON_ARRAY") != "JSON_ARRAY" {
		problems.Add("disposition", "Stoker returns results only INLINE, as JSON_ARRAY")
	}
	if err := problems.Err(); err != nil {
		return err
	}
	ctx, actor := c.Request().Context(), auth.Actor(c)
	id, err := a.Warehouses.Execute(ctx, actor, request.WarehouseID, request.Query)
	if err == nil && request.OnTimeout == "CANCEL" && wait > 0 {
		if _, err = a.Warehouses.Statement(ctx, actor, id, wait); err == nil {
			wait, err = 5*time.Second, a.Warehouses.Cancel(ctx, actor, id)
		}
	}
	if err != nil {
		return err
	}
	return a.answerStatement(c, id, wait)
}

func (a api) answerStatement(c echo.Context, id int64, wait time.Duration) error {
	statement, err := a.Warehouses.Statement(c.Request().Context(), auth.Actor(c), id, wait)
	status := object{"state": statement.State}
	wire := object{"statement_id": serial(id).String(), "status": status}
	if statement.State == compute.StatementFailed {
		status["error"] = object{"error_code": "BAD_REQUEST", "message": statement.Message}
	}
	if result := statement.Result; err == nil && statement.State == compute.StatementSucceeded {
		chunks := make([]object, len(result.Chunks))
		for i := range chunks {
			chunks[i] = wireChunk(result, i)
		}
		wire["manifest"] = object{
			"format": "JSON_ARRAY", "schema": object{"column_count": len(result.Columns), "columns": result.Columns},
			"chunks": chunks, "total_chunk_count": len(chunks), "total_row_count": result.Rows(), "truncated": result.Truncated,
		}
		wire["result"], err = a.chunk(c, statement, 0)
	}
	return answer(c, wire, err)
}

func wireChunk(result compute.Result, i int) object {
	return object{"chunk_index": i, "row_offset": result.Chunks[i].FirstRow, "row_count": result.Chunks[i].Rows}
}

func (a api) chunk(c echo.Context, statement compute.Statement, i int) (object, error) {
	rows, err := a.Warehouses.Rows(c.Request().Context(), auth.Actor(c), statement.ID, i)
	if len(rows) == 0 {
		return object{}, err
	}
	wire := wireChunk(statement.Result, i)
	if wire["data_array"] = rows; i+1 < len(statement.Result.Chunks) {
		wire["next_chunk_index"], wire["next_chunk_internal_link"] = i+1, fmt.Sprintf("/api/2.0/sql/statements/%d/result/chunks/%d", statement.ID, i+1)
	}
	return wire, err
}

func (a api) getChunk(c echo.Context) error {
	statement, err := a.Warehouses.Statement(c.Request().Context(), auth.Actor(c), statementID(c), 0)
	i, badIndex := strconv.Atoi(c.Param("chunk"))
	if badIndex != nil {
		i = -1
	}
	if err != nil {
		return err
	}
	wire, err := a.chunk(c, statement, i)
	return answer(c, wire, err)
}
