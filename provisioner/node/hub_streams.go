package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/hashicorp/yamux"
	"golang.org/x/sync/errgroup"

	"stoker/internal/compute"
)

// streams serves the streams that one agent opens.
type streams struct {
	Listener
	current func() Peer
	needs   func(digest string) bool
}

// mostStreams lets logs flow beside a long download. An agent needs no more.
const mostStreams = 3

func (s streams) serve(ctx context.Context, session *yamux.Session) {
	var serving errgroup.Group
	serving.SetLimit(mostStreams)
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return
		}
		serving.Go(func() error {
			peer := s.current()
			if err := s.serveOne(ctx, stream, peer); err != nil && !errors.Is(err, io.EOF) && !session.IsClosed() {
				slog.Warn("serve an agent's stream", "node", peer.ID, "error", err)
			}
			return stream.Close()
		})
	}
}

func (s streams) serveOne(ctx context.Context, stream io.ReadWriter, peer Peer) error {
	send := func(content io.ReadCloser, err error) error {
		if err != nil {
			return err
		}
		defer content.Close()
		_, err = io.Copy(stream, content)
		return err
	}
	header, err := ReadHeader(stream)
	switch {
	case err != nil:
		return err
	case header.Purpose == Files && peer.Role.InEngine():
		return receiveFiles(newStream(stream, maxFromAgent), peer, s.Listener)
	case header.Purpose == EventLog && peer.Role == compute.History:
		return send(s.EventLog(peer))
	case header.Purpose == Download && s.needs(header.Digest):
		return send(s.Content(header.Digest))
	case header.Purpose == Built && peer.Role == compute.Installer:
		return s.receiveBundle(ctx, stream, peer)
	default:
		return fmt.Errorf("a %s node has no use for this %.20q stream", peer.Role, header.Purpose)
	}
}

func (s streams) receiveBundle(ctx context.Context, stream io.ReadWriter, peer Peer) error {
	var outcome Outcome
	decoder := json.NewDecoder(io.LimitReader(stream, maxFromAgent))
	if err := decoder.Decode(&outcome); err != nil {
		return err
	}
	archive := io.LimitReader(io.MultiReader(decoder.Buffered(), stream), min(outcome.Size, MaxBundle))
	if err := s.Built(ctx, peer, outcome, archive); err != nil {
		return err
	}
	return newStream(stream, maxFromAgent).Send(Receipt{})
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
