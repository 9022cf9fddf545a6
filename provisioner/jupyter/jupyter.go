// Package jupyter speaks to an IPython kernel on this host, by Jupyter's messaging protocol.
package jupyter

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"time"

	"github.com/go-zeromq/zmq4"
)

// Connection is how to reach a kernel. As JSON it is the file that the kernel is started with.
type Connection struct {
	Transport string `json:"transport"`
	Prefix    string `json:"ip"` // of its sockets' paths
	Key       string `json:"key"`
	Shell     int    `json:"shell_port"`
	Published int    `json:"iopub_port"`
	Input     int    `json:"stdin_port"`
	Control   int    `json:"control_port"`
	Heartbeat int    `json:"hb_port"`
}

// NewConnection returns one by Unix sockets, which no other node can reach.
func NewConnection(prefix string) Connection {
	return Connection{"ipc", prefix, rand.Text(), 1, 2, 3, 4, 5}
}

// Message is one that a kernel has published.
type Message struct {
	Type    string
	Request string // the id of the one that caused it
	Content json.RawMessage
}

// Client is connected until its context ends.
type Client struct {
	Messages <-chan Message

	key   []byte
	shell zmq4.Socket
}

const (
	delimiter = "<IDS|MSG>"
	knock     = 25 * time.Millisecond
)

// Dial returns once the kernel has started, and what it publishes arrives.
func Dial(ctx context.Context, to Connection) (*Client, error) {
	options := []zmq4.Option{zmq4.WithDialerRetry(knock), zmq4.WithDialerMaxRetries(-1), zmq4.WithLogger(log.New(io.Discard, "", 0))}
	shell, published := zmq4.NewDealer(ctx, append(options, zmq4.WithID(zmq4.SocketIdentity(rand.Text())))...), zmq4.NewSub(ctx, options...)
	address := func(port int) string { return fmt.Sprintf("ipc://%s-%d", to.Prefix, port) }
	err := errors.Join(shell.Dial(address(to.Shell)), published.Dial(address(to.Published)), published.SetOption(zmq4.OptionSubscribe, ""))
	context.AfterFunc(ctx, func() { _ = errors.Join(shell.Close(), published.Close()) })
	if err != nil {
		return nil, err
	}
	messages := make(chan Message)
	c := &Client{Messages: messages, key: []byte(to.Key), shell: shell}
	go receive(shell, func(Message) {}) // what a reply says is published too
	go receive(published, func(m Message) {
		select {
		case messages <- m:
		case <-ctx.Done():
		}
	})
	// What is published before the subscription has taken effect is lost.
	for {
		if err := c.send(rand.Text(), "kernel_info_request", struct{}{}); err != nil {
			return nil, err
		}
		select {
		case <-messages:
			return c, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(10 * knock):
		}
	}
}

func receive(socket zmq4.Socket, handle func(Message)) {
	type header struct {
		ID   string `json:"msg_id"`
		Type string `json:"msg_type"`
	}
	for {
		received, err := socket.Recv()
		if err != nil {
			return
		}
		// After the delimiter come the signature, the header, its parent's, the metadata and the content.
		parts := received.Frames[slices.IndexFunc(received.Frames, func(frame []byte) bool { return string(frame) == delimiter })+1:]
		var own, parent header
		if len(parts) >= 5 && json.Unmarshal(parts[1], &own) == nil && json.Unmarshal(parts[2], &parent) == nil {
			handle(Message{Type: own.Type, Request: parent.ID, Content: parts[4]})
		}
	}
}

// Execute sends code to run, under an id that its messages carry. The last of them is the status idle.
func (c *Client) Execute(id, code string) error {
	return c.send(id, "execute_request", map[string]any{"code": code, "silent": false, "store_history": true, "allow_stdin": false, "stop_on_error": false})
}

func (c *Client) send(id, kind string, content any) error {
	header := map[string]string{"msg_id": id, "msg_type": kind, "session": "stoker", "username": "stoker", "version": "5.3", "date": time.Now().UTC().Format(time.RFC3339)}
	frames, signature := [][]byte{[]byte(delimiter), nil}, hmac.New(sha256.New, c.key)
	for _, part := range []any{header, struct{}{}, struct{}{}, content} {
		text, _ := json.Marshal(part)
		signature.Write(text)
		frames = append(frames, text)
	}
	frames[1] = fmt.Appendf(nil, "%x", signature.Sum(nil))
	return c.shell.Send(zmq4.NewMsgFrom(frames...))
}
