package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"stoker/internal/compute"
	"stoker/internal/notify"
	"stoker/provisioner/jupyter"
	"stoker/provisioner/node"
)

// commands is a kernel's queue, with what its latest commands have put out. It outlasts the server and the browser.
type commands struct {
	changes notify.Board

	mu     sync.Mutex
	all    []*command
	notice string // for the next command to show
	closed bool
}

type command struct {
	compute.Command
	compute.CommandState
	stream                               strings.Builder // the text of its last output
	bytes                                int
	begun, canceled, interrupt, clearing bool
}

// The most that is kept of commands that have ended.
const (
	keptCommands = 1000
	keptOutputs  = 4 * node.MaxOutput
)

func (q *commands) change(do func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	do()
	q.changes.Publish(notify.Any)
}

func (q *commands) find(matches func(*command) bool) *command {
	if i := slices.IndexFunc(q.all, matches); i >= 0 {
		return q.all[i]
	}
	return nil
}

func unfinished(c *command) bool { return !c.Status.Ended() }

func (q *commands) busy() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.find(unfinished) != nil
}

// answer does what a request asks, and says how its command stands. Of one that it does not know, it says nothing.
func (q *commands) answer(ctx context.Context, request node.KernelRequest) (state compute.CommandState) {
	asked := func(c *command) bool { return c.ID == request.Command.ID }
	if request.Send || request.Cancel {
		q.change(func() {
			switch c := q.find(asked); {
			case c == nil && request.Send && !q.closed:
				q.add(request.Command)
			case c == nil || !request.Cancel || c.Status.Ended():
			case c.Status == compute.CommandQueued:
				q.end(c, compute.CommandCanceled)
			default:
				c.canceled, c.interrupt = true, true
			}
		})
	}
	changed, cancel := q.changes.Subscribe(notify.Any)
	defer cancel()
	for {
		q.mu.Lock()
		state = cmp.Or(q.find(asked), new(command)).CommandState
		state.Outputs = slices.Clone(state.Outputs)
		q.mu.Unlock()
		if state.Status.Ended() || state.Version > request.Seen {
			return state
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return state
		}
	}
}

func (q *commands) add(sent compute.Command) {
	c := &command{Command: sent, CommandState: compute.CommandState{Status: compute.CommandQueued, Version: 1}}
	failed := func(other *command) bool {
		return other.Batch == c.Batch && other.endsBatch()
	}
	if c.Batch != "" && q.find(failed) != nil {
		c.Status = compute.CommandCanceled
	}
	q.all = append(q.all, c)
	var bytes int
	for i, old := range slices.Backward(q.all) {
		if bytes += old.bytes; old.Status.Ended() && (bytes > keptOutputs || len(q.all)-i > keptCommands) {
			q.all = slices.Delete(q.all, i, i+1)
		}
	}
}

func (q *commands) end(c *command, status compute.CommandStatus) {
	c.Status, c.Code = status, ""
	c.Version++
	for _, other := range q.all {
		if c.Batch != "" && other.Batch == c.Batch && other.Status == compute.CommandQueued && c.endsBatch() {
			q.end(other, compute.CommandCanceled)
		}
	}
}

// due returns the command to start now, or says that the running one is to be interrupted.
func (q *commands) due() (next *compute.Command, interrupt bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	c := q.find(unfinished)
	if c == nil {
		return nil, false
	}
	if c.Status == compute.CommandRunning {
		if interrupt = c.interrupt && c.begun; interrupt { // until it has begun, the kernel ignores the signal
			c.interrupt = false
		}
		return nil, interrupt
	}
	if c.Status = compute.CommandRunning; q.notice != "" {
		c.put(compute.CellOutput{Type: "stream", Stream: "stderr", Text: q.notice + "\n"}, 0)
	}
	c.Version, q.notice = c.Version+1, ""
	q.changes.Publish(notify.Any)
	return new(c.Command), false
}

// record takes in one of the kernel's messages, and reports whether it ended a command.
func (q *commands) record(message jupyter.Message) (ended bool) {
	var content struct {
		compute.CellOutput
		State string `json:"execution_state"`
		Wait  bool   `json:"wait"`
	}
	q.change(func() {
		c := q.find(func(c *command) bool { return c.ID == message.Request && c.Status == compute.CommandRunning })
		if c == nil || json.Unmarshal(message.Content, &content) != nil {
			return
		}
		c.Version++
		switch content.Type = message.Type; message.Type {
		case "execute_input":
			c.Count, c.begun = content.Count, true
		case "stream", "display_data", "execute_result", "error":
			c.put(content.CellOutput, len(message.Content))
		case "clear_output":
			if c.clearing = content.Wait; !c.clearing {
				c.Outputs, c.bytes = nil, 0
			}
		case "status":
			if ended = content.State == "idle"; ended {
				q.end(c, c.verdict())
			}
		}
	})
	return ended
}

func (c *command) endsBatch() bool {
	exited := func(o compute.CellOutput) bool { return o.Data["application/vnd.stoker.exit+json"] != nil }
	return c.Status.Ended() && (c.Status != compute.CommandFinished || slices.ContainsFunc(c.Outputs, exited))
}

func (c *command) verdict() compute.CommandStatus {
	switch {
	case c.canceled:
		return compute.CommandCanceled
	case slices.ContainsFunc(c.Outputs, func(o compute.CellOutput) bool { return o.Type == "error" }):
		return compute.CommandFailed
	}
	return compute.CommandFinished
}

// put adds an output, while there is room. An error always has some.
func (c *command) put(output compute.CellOutput, size int) {
	if c.clearing {
		c.Outputs, c.bytes, c.clearing = nil, 0, false
	}
	if output.Type == "stream" {
		size = len(output.Text)
	}
	room := node.MaxOutput - c.bytes
	switch c.bytes = min(c.bytes+size, node.MaxOutput+1); {
	case size <= room:
	case output.Type == "error" && c.verdict() == compute.CommandFinished:
		output = compute.Failure(fmt.Sprintf("%.100s", output.Error), fmt.Sprintf("%.2000s", *cmp.Or(output.Message, new(""))))
	case room < 0:
		return
	default:
		kept := strings.ToValidUTF8(output.Text[:min(room, len(output.Text))], "")
		output = compute.CellOutput{Type: "stream", Stream: "stderr", Text: fmt.Sprintf("%s\nThe output is over %d MiB, and the rest is left out.\n", kept, node.MaxOutput>>20)}
	}
	if last := len(c.Outputs) - 1; last >= 0 && output.Type == "stream" && c.Outputs[last].Stream == output.Stream {
		c.stream.WriteString(output.Text)
		c.Outputs[last].Text = c.stream.String()
	} else {
		c.Outputs = append(c.Outputs, output)
		c.stream.Reset()
		c.stream.WriteString(output.Text)
	}
}

// died fails the command that the process died under, or else has the next one say what was lost.
func (q *commands) died(why error) {
	q.change(func() {
		message := fmt.Sprintf("Python has ended, and its variables are gone: %v", why)
		if c := q.find(unfinished); c == nil {
			q.notice = message
		} else {
			c.Outputs = append(c.Outputs, compute.Failure("KernelDied", message))
			q.end(c, compute.CommandFailed)
		}
	})
}

func (q *commands) close() { q.change(func() { q.all, q.closed = nil, true }) }
