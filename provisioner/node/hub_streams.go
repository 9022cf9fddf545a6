package node

import (
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/hashicorp/yamux"

	"stoker/internal/compute"
)

// serveStreams serves the streams that an agent opens. It needs only one at a time, so it gets no more.
func serveStreams(session *yamux.Session, current func() Peer, listener Listener) {
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return
		}
		peer := current()
		if err := serveStream(stream, peer, listener); err != nil && !errors.Is(err, io.EOF) && !session.IsClosed() {
			slog.Warn("serve an agent's stream", "node", peer.ID, "error", err)
		}
		stream.Close()
	}
}

func serveStream(stream io.ReadWriter, peer Peer, listener Listener) error {
	header, err := ReadHeader(stream)
	switch {
	case err != nil:
		return err
	case header.Purpose == Files && peer.Role != compute.History:
		return receiveFiles(newStream(stream, maxFromAgent), peer, listener)
	case header.Purpose == EventLog && peer.Role == compute.History:
		log, err := listener.EventLog(peer)
		if err != nil {
			return err
		}
		defer log.Close()
		_, err = io.Copy(stream, log)
		return err
	default:
		return fmt.Errorf("a %s node has no use for a %.20q stream", peer.Role, header.Purpose)
	}
}

func receiveFiles(stream *Stream, peer Peer, listener Listener) error {
	for {
		var chunk Chunk
		if err := stream.Receive(&chunk); err != nil {
			return err
		}
		if err := listener.Logged(peer, chunk); err != nil {
			return err
		}
		if err := stream.Send(Receipt{}); err != nil {
			return err
		}
	}
}
