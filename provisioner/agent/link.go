package agent

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"stoker/provisioner/node"
)

const (
	firstRedial   = 20 * time.Millisecond
	slowestRedial = 500 * time.Millisecond
	tunnelBuffer  = 256 << 10
)

// link is the agent's connection to the server.
type link struct {
	bootstrap  node.Bootstrap
	supervisor *Supervisor
	shipper    *shipper
	samples    chan node.Sample
	session    atomic.Pointer[yamux.Session]
}

func newLink(bootstrap node.Bootstrap, supervisor *Supervisor) *link {
	return &link{bootstrap: bootstrap, supervisor: supervisor, shipper: newShipper(supervisor), samples: make(chan node.Sample)}
}

// maintain stays connected. Only the removal of the node's folder, which no server will come back
// from, ends it.
func (l *link) maintain(ctx context.Context) error {
	pulse := filepath.Join(l.bootstrap.WorkDir, node.PulseFile)
	if err := os.WriteFile(pulse, nil, 0o600); err != nil {
		return err
	}
	go func() {
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			_ = os.Chtimes(pulse, time.Time{}, time.Now())
		}
	}()
	for pause := firstRedial; ctx.Err() == nil; pause = min(2*pause, slowestRedial) {
		conn, err := l.bootstrap.Dial(ctx)
		if err == nil {
			l.serve(ctx, conn)
		} else if errors.Is(err, fs.ErrNotExist) && isMissing(pulse) {
			return errors.New("the data directory has been removed")
		}
		time.Sleep(pause)
	}
	return ctx.Err()
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// serve uses one connection until it breaks. Why it broke is the server's to log.
func (l *link) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	session, err := yamux.Client(conn, node.SessionConfig())
	if err != nil {
		return
	}
	defer session.Close()
	stream, err := node.Open(session, node.Header{Purpose: node.Control, NodeID: l.bootstrap.NodeID, Secret: l.bootstrap.Secret})
	if err != nil {
		return
	}
	control := node.FromServer(stream)
	go l.sendUpdates(session, control)
	go l.serveTunnels(ctx, session)

	for shipping := false; ; {
		var assignment node.Assignment
		if control.Receive(&assignment) != nil {
			return
		}
		l.session.Store(session) // only now does the server know what the node may download
		l.supervisor.Assign(ctx, assignment)
		if !shipping && assignment.Role.InEngine() {
			shipping = true
			go l.shipper.run(session)
		}
	}
}

func (l *link) sendUpdates(session *yamux.Session, control *node.Stream) {
	defer session.Close()
	changed, cancel := l.supervisor.Changes()
	defer cancel()
	for update := (node.Update{Report: new(l.supervisor.Report())}); control.Send(update) == nil; {
		select {
		case <-changed:
			update = node.Update{Report: new(l.supervisor.Report())}
		case sample := <-l.samples:
			update = node.Update{Sample: &sample}
		case <-session.CloseChan():
			return
		}
	}
}

func (l *link) serveTunnels(ctx context.Context, session *yamux.Session) {
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return
		}
		go l.tunnel(ctx, stream)
	}
}

func (l *link) tunnel(ctx context.Context, stream net.Conn) {
	defer stream.Close()
	header, err := node.ReadHeader(stream)
	if err != nil {
		return
	}
	if header.Purpose == node.Kernel {
		l.supervisor.serveKernel(ctx, node.FromServer(stream))
		return
	}
	n := l.supervisor.Spark()
	ports := map[node.Port]int{node.ConnectPort: n.Ports.Connect, node.UIPort: n.Ports.UI}
	for id, port := range l.supervisor.applications() {
		ports[node.UIPort.OfTask(strconv.FormatInt(id, 10))] = port
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.Endpoint(ports[header.Port]))
	if err != nil {
		return
	}
	defer conn.Close()
	go func() {
		_, _ = io.Copy(conn, stream)
		conn.Close()
	}()
	// Each write is a frame and a wait, so a large result goes in large pieces. The wrapper hides WriteTo, which has its own buffer.
	_, _ = io.CopyBuffer(stream, struct{ io.Reader }{conn}, make([]byte, tunnelBuffer))
}
