package agent

import (
	"context"
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/yamux"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/test/bufconn"

	"stoker/internal/compute"
	"stoker/provisioner/node"
)

// linkTo returns a driver's link to a hub, in memory.
func linkTo(t *testing.T, listener node.Listener) *link {
	listener.Identify = func(context.Context, string) (node.Peer, error) {
		return node.Peer{Node: compute.Node{Role: compute.Driver}}, nil
	}
	listener.Changed, listener.Left = func(node.Peer) {}, func(node.Peer) {}
	socket := bufconn.Listen(1 << 16)
	go func() { _ = node.NewHub().Serve(t.Context(), socket, listener) }()
	conn, err := socket.Dial()
	require.NoError(t, err)
	session, err := yamux.Client(conn, node.SessionConfig())
	require.NoError(t, err)
	_, err = node.Open(session, node.Header{Purpose: node.Control})
	require.NoError(t, err)
	l := new(link)
	l.session.Store(session)
	return l
}

func TestUploadWaitsForRoomOnTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rows, freedAt := strings.Repeat("x", 1<<20), time.Now().Add(time.Minute)
		var kept []byte
		l := linkTo(t, node.Listener{Answered: func(_ context.Context, _ node.Peer, _ node.Outcome, content io.Reader) (err error) {
			if time.Now().Before(freedAt) {
				return syscall.ENOSPC
			}
			kept, err = io.ReadAll(content)
			return err
		}})
		require.NoError(t, l.upload(t.Context(), node.Outcome{Size: int64(len(rows))}, strings.NewReader(rows)))
		require.Len(t, kept, len(rows))
	})
}
