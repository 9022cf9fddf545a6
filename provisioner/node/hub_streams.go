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
	"stoker/internal/fault"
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
	header, err := ReadHeader(stream)
	switch {
	case err != nil:
		return err
	case header.Purpose == Files && peer.Role.InEngine():
		return receiveFiles(newStream(stream, maxFromAgent), peer, s.Listener)
	case header.Purpose == EventLog && peer.Role == compute.History:
		return s.EventLog(peer, stream)
	case header.Purpose == Download && s.needs(header.Digest):
		content, err := s.Content(header.Digest)
		if err != nil {
			return err
		}
		defer content.Close()
		_, err = io.Copy(stream, content)
		return err
	case header.Purpose == Secret && peer.Role == compute.Driver:
		var request SecretRequest
		messages := newStream(stream, maxFromAgent)
		if err := messages.Receive(&request); err != nil {
			return err
		}
		return messages.Send(s.Secret(ctx, peer, request))
	case header.Purpose == Built && peer.Role == compute.Installer:
		return receiveContent(ctx, stream, peer, MaxBundle, s.Built)
	case header.Purpose == Built && peer.Role == compute.Driver:
		return receiveContent(ctx, stream, peer, compute.MaxResultBytes, s.Answered)
	default:
		return fmt.Errorf("a %s node has no use for this %.20q stream", peer.Role, header.Purpose)
	}
}

func receiveContent(ctx context.Context, stream io.ReadWriter, peer Peer, limit int64, keep func(context.Context, Peer, Outcome, io.Reader) error) error {
	var outcome Outcome
	decoder := json.NewDecoder(io.LimitReader(stream, maxFromAgent))
	if err := decoder.Decode(&outcome); err != nil {
		return err
	}
	content := io.LimitReader(io.MultiReader(decoder.Buffered(), stream), min(outcome.Size, limit))
	err := keep(ctx, peer, outcome, content)
	_, _ = io.Copy(io.Discard, content) // the agent listens only once it has sent it all
	if err != nil && !fault.IsDiskFull(err) {
		return err
	}
	return errors.Join(err, newStream(stream, maxFromAgent).Send(Receipt{NoRoom: err != nil}))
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
