package agent

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/provisioner/jupyter"
	"stoker/provisioner/node"
)

func TestCommandsRunOnceInOrderAndAFailureEndsItsBatch(t *testing.T) {
	var q commands
	send := func(id, batch string) compute.CommandState {
		return q.answer(t.Context(), node.KernelRequest{Command: compute.Command{ID: id, Batch: batch}, Send: true})
	}
	say := func(kind, content string) {
		q.record(jupyter.Message{Type: kind, Request: "a", Content: []byte(content)})
	}
	for _, id := range []string{"a", "a", "b"} {
		send(id, "all")
	}
	send("other", "")
	next, _ := q.due()
	require.Equal(t, "a", next.ID)
	for range 6 {
		say("stream", fmt.Sprintf(`{"name": "stdout", "text": %q}`, strings.Repeat("x", 1<<20)))
	}
	say("error", `{"ename": "ValueError", "evalue": "no"}`)
	say("status", `{"execution_state": "idle"}`)

	ended := send("a", "all")
	require.Equal(t, compute.CommandFailed, ended.Status)
	require.Len(t, ended.Outputs[0].Text, node.MaxOutput)
	require.Contains(t, ended.Outputs[1].Text, "the rest is left out")
	require.Equal(t, "ValueError", ended.Outputs[2].Error)
	require.Equal(t, compute.CommandCanceled, send("b", "all").Status)
	require.Equal(t, compute.CommandCanceled, send("late", "all").Status)
	next, _ = q.due()
	require.Equal(t, "other", next.ID)
}
