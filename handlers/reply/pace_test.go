package reply_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/handlers/reply"
)

// pipes is a listener whose connections keep the simulator's time.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (p pipes) Close() error { close(p); return nil }
func (pipes) Addr() net.Addr { return new(net.TCPAddr) }

// post begins a request with a body of some length.
func post(t *testing.T, length int, handler http.HandlerFunc) net.Conn {
	client, conn := net.Pipe()
	listener := make(pipes)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { reply.WithinLimits(w, r, handler) })}
	go server.Serve(listener) //nolint:errcheck // it ends by being closed
	t.Cleanup(func() { server.Close(); client.Close() })
	listener <- conn
	fmt.Fprintf(client, "POST / HTTP/1.1\r\nHost: stoker\r\nContent-Length: %d\r\n\r\n", length)
	return client
}

func statusOf(t *testing.T, client net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(client), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

// readThenThink reads a whole body, and takes an hour over it.
func readThenThink(w http.ResponseWriter, r *http.Request) {
	_, err := io.ReadAll(r.Body)
	if err == nil {
		time.Sleep(time.Hour)
		err = r.Context().Err()
	}
	if err != nil {
		_, status := reply.Refusal(r, err)
		w.WriteHeader(status)
	}
}

func TestASlowSenderIsRefused(t *testing.T) {
	refuseUnread := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }
	for name, c := range map[string]struct {
		handler        http.HandlerFunc
		perTenSeconds  int
		status         int
		answeredWithin time.Duration
	}{
		"stalled":        {readThenThink, 0, http.StatusRequestTimeout, time.Minute},
		"dripping":       {readThenThink, 100, http.StatusRequestTimeout, 61 * time.Second},
		"never read":     {refuseUnread, 100, http.StatusUnauthorized, time.Minute},
		"slow but alive": {readThenThink, 50_000, http.StatusOK, 2 * time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			length := max(200_000, 20*c.perTenSeconds)
			start, client := time.Now(), post(t, length, c.handler)
			go func() {
				for sent := 0; sent < length && c.perTenSeconds > 0; sent += c.perTenSeconds {
					select {
					case <-t.Context().Done():
						return
					case <-time.After(10 * time.Second):
						_, _ = io.WriteString(client, strings.Repeat("x", c.perTenSeconds))
					}
				}
			}()
			require.Equal(t, c.status, statusOf(t, client), name)
			require.LessOrEqual(t, time.Since(start), c.answeredWithin, name)
		})
	}
}

func TestAClientThatStopsReadingIsLetGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, ended := time.Now(), make(chan error)
		post(t, 0, func(w http.ResponseWriter, _ *http.Request) {
			_, err := w.Write(make([]byte, 32<<10))
			ended <- err
		})
		require.Error(t, <-ended)
		require.Equal(t, 68*time.Second, time.Since(start))
	})
}
