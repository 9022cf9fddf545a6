package agent

import (
	"os"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"stoker/provisioner/node"
)

const (
	shipInterval = 500 * time.Millisecond
	keptOnNode   = 1 << 20  // of what the server has, so that a failure can still be explained
	maxBacklog   = 64 << 20 // of a log that it lacks; older lines are dropped
)

// shipper copies the node's logs to the server as they grow, and frees the disk behind it.
type shipper struct {
	supervisor *Supervisor
	flushes    chan chan error

	mu      sync.Mutex // held for a connection's life, so that the next one's loop waits
	shipped map[string]int64
}

func newShipper(supervisor *Supervisor) *shipper {
	return &shipper{supervisor: supervisor, flushes: make(chan chan error), shipped: map[string]int64{}}
}

// flush returns once the server has all that is written, however long the server is away.
func (s *shipper) flush() {
	for outcome := make(chan error); ; time.Sleep(shipInterval) {
		if s.flushes <- outcome; <-outcome == nil {
			return
		}
	}
}

// run ships until the connection breaks.
func (s *shipper) run(session *yamux.Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ticker := time.NewTicker(shipInterval)
	defer ticker.Stop()
	for {
		select {
		case <-session.CloseChan():
			return
		case <-ticker.C:
			if !s.supervisor.justClaimed() { // it would send all that the warm-up logged
				_ = s.shipAll(session) // the next tick goes on from where this one got
			}
		case outcome := <-s.flushes:
			outcome <- s.shipAll(session)
		}
	}
}

// shipAll sends what each file has gained since the last time.
func (s *shipper) shipAll(session *yamux.Session) error {
	var stream *node.Stream
	n := s.supervisor.Spark()
	if n.Standby {
		return nil
	}
	for name, path := range n.Files() {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || info.Size() <= s.shipped[name] {
			continue
		}
		if stream == nil {
			conn, err := node.Open(session, node.Header{Purpose: node.Files})
			if err != nil {
				return err
			}
			defer conn.Close()
			stream = node.FromServer(conn)
		}
		// The secrets are read after the size, since a program may fetch one and print it at any moment.
		if err := s.ship(stream, newRedactor(s.supervisor.Spark()), name, path, info.Size()); err != nil {
			return err
		}
	}
	return nil
}

func (s *shipper) ship(stream *node.Stream, secrets redactor, name, path string, size int64) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if node.IsEventLog(name) {
		secrets = nil // it is compressed, Spark blanks its settings, and it is of no use with a gap in it
	} else {
		s.shipped[name] = max(s.shipped[name], size-maxBacklog)
	}
	for s.shipped[name] < size {
		chunk := node.Chunk{File: name, Offset: s.shipped[name]}
		if chunk.Data, err = secrets.read(file, chunk.Offset, min(chunk.Offset+node.MaxChunk, size), size); err != nil || len(chunk.Data) == 0 {
			return err
		}
		if err := stream.Send(chunk); err != nil {
			return err
		}
		if err := stream.Receive(new(node.Receipt)); err != nil {
			return err
		}
		s.shipped[name] += int64(len(chunk.Data))
	}
	release(file, size-keptOnNode)
	return nil
}
