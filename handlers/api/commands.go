package api

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/contexts"
)

// commandRequest holds the parameters of every call of the Command Execution API.
type commandRequest struct {
	ClusterID string `json:"clusterId"`
	ContextID serial `json:"contextId"`
	CommandID string `json:"commandId"`
	Language  string `json:"language"`
	Command   string `json:"command"`
}

func (a api) commandRoutes(g *echo.Group, prefix string) {
	serve := func(call func(echo.Context, commandRequest) (object, error)) echo.HandlerFunc {
		return func(c echo.Context) error {
			var request commandRequest
			if err := decodeQuery(c, &request); err != nil {
				return err
			}
			if request.Language = strings.ToLower(request.Language); request.Language != "" && request.Language != "python" && request.Language != "sql" {
				return fault.Problems{{Field: "language", Message: "must be python or sql; Stoker runs no Scala or R"}}.Err()
			}
			result, err := call(c, request)
			return answer(c, result, err)
		}
	}
	g.POST(prefix+"contexts/create", serve(a.createContext))
	g.GET(prefix+"contexts/status", serve(a.contextStatus))
	g.POST(prefix+"contexts/destroy", serve(func(c echo.Context, r commandRequest) (object, error) {
		return object{"id": r.ContextID.String()}, a.Contexts.Detach(c.Request().Context(), auth.Actor(c), int64(r.ContextID))
	}))
	g.POST(prefix+"commands/execute", serve(a.executeCommand))
	g.GET(prefix+"commands/status", serve(a.commandStatus))
	g.POST(prefix+"commands/cancel", serve(func(c echo.Context, r commandRequest) (object, error) {
		return object{"id": r.CommandID}, a.Contexts.Cancel(c.Request().Context(), auth.Actor(c), int64(r.ContextID), r.CommandID)
	}))
}

func (a api) createContext(c echo.Context, r commandRequest) (object, error) {
	id, err := a.Contexts.Attach(c.Request().Context(), auth.Actor(c), contexts.Attachment{ClusterID: r.ClusterID, Language: r.Language})
	return object{"id": serial(id).String()}, err
}

func (a api) contextStatus(c echo.Context, r commandRequest) (object, error) {
	standing, err := a.Contexts.Get(c.Request().Context(), auth.Actor(c), int64(r.ContextID))
	status := "Running"
	if standing.Lost() {
		status = "Error"
	} else if standing.DriverID == "" {
		status = "Pending"
	}
	return object{"id": r.ContextID.String(), "status": status}, err
}

func (a api) executeCommand(c echo.Context, r commandRequest) (object, error) {
	command := compute.Command{ID: strings.ToLower(rand.Text()), Code: r.Command}
	_, err := a.Contexts.Execute(c.Request().Context(), auth.Actor(c), int64(r.ContextID), contexts.Execution{Command: command, Language: r.Language})
	if errors.Is(err, contexts.ErrUnanswered) { // a client would send it again, and it might run twice; its status will tell
		err = nil
	}
	return object{"id": command.ID}, err
}

func (a api) commandStatus(c echo.Context, r commandRequest) (object, error) {
	state, err := a.Contexts.Follow(c.Request().Context(), auth.Actor(c), int64(r.ContextID), r.CommandID, 0)
	wire := object{"id": r.CommandID, "status": state.Status}
	if state.Status == compute.CommandFailed {
		wire["status"] = compute.CommandFinished // clients look for the failure in its results
	}
	if state.Status.Ended() {
		wire["results"] = wireResults(state.Outputs)
	}
	return wire, err
}

// wireResults picks the one result that the API has room for: an error, else the last table or image, else all the text.
func wireResults(outputs []compute.CellOutput) object {
	var text strings.Builder
	var shown object
	for _, output := range outputs {
		var plain, image string
		_, _ = json.Unmarshal(output.Data["text/plain"], &plain), json.Unmarshal(output.Data["image/png"], &image)
		switch {
		case output.Type == "error":
			return object{"resultType": "error", "summary": output.Error + ": " + *cmp.Or(output.Message, new("")), "cause": strings.Join(output.Traceback, "\n")}
		case output.Data[compute.TableType] != nil:
			shown = wireTable(output.Data[compute.TableType])
		case image != "":
			shown = object{"resultType": "image", "fileName": "data:image/png;base64," + image}
		case plain != "":
			text.WriteString(plain + "\n")
		default:
			text.WriteString(output.Text)
		}
	}
	if shown != nil {
		return shown
	}
	return object{"resultType": "text", "data": strings.TrimSuffix(text.String(), "\n")}
}

var bareTypes = regexp.MustCompile(`^((tiny|small|big)?int|float|double|boolean)$`)

func wireTable(shown json.RawMessage) object {
	var table struct {
		Columns   []struct{ Name, Type string }
		Rows      [][]any
		Truncated bool
	}
	_ = json.Unmarshal(shown, &table) // whatever a cell made of it, the rest is shown
	schema := make([]object, len(table.Columns))
	for i, column := range table.Columns {
		schema[i] = object{"name": column.Name, "type": strconv.Quote(column.Type), "metadata": "{}"}
		for _, row := range table.Rows {
			if i < len(row) && bareTypes.MatchString(column.Type) {
				if value, is := row[i].(string); is && json.Valid([]byte(value)) {
					row[i] = json.RawMessage(value)
				}
			}
		}
	}
	return object{"resultType": "table", "schema": schema, "data": table.Rows, "truncated": table.Truncated, "isJsonSchema": true}
}
