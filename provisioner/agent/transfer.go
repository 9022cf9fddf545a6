package agent

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/hashicorp/yamux"

	"stoker/provisioner/node"
)

// transferAttempts are those that may fail while the server is there.
const transferAttempts = 3

// transfer uses a stream until that has worked, for however long the server is away.
func (l *link) transfer(ctx context.Context, header node.Header, use func(*yamux.Stream) error) error {
	for refusals := 0; ; time.Sleep(slowestRedial) {
		session := l.session.Load()
		stream, err := node.Open(session, header)
		if err == nil {
			err = use(stream)
			stream.Close()
		}
		if !session.IsClosed() {
			refusals++
		}
		if err == nil || ctx.Err() != nil || refusals == transferAttempts {
			return err
		}
	}
}

// download saves one of the contents that the assignment names.
func (l *link) download(ctx context.Context, digest, path string) error {
	return l.transfer(ctx, node.Header{Purpose: node.Download, Digest: digest}, func(stream *yamux.Stream) error {
		hash := sha256.New()
		if err := save(path, io.TeeReader(stream, hash)); err != nil || hex.EncodeToString(hash.Sum(nil)) != digest {
			return cmp.Or(err, errors.New("the server did not send it; its log may say why"))
		}
		return nil
	})
}

// fullDiskPause is between the uploads to a server that has no room for them.
const fullDiskPause = 10 * time.Second

// upload hands the server a bundle, or a statement's rows, for however long its disk is full.
func (l *link) upload(ctx context.Context, outcome node.Outcome, archive io.ReaderAt) error {
	for {
		var receipt node.Receipt
		err := l.transfer(ctx, node.Header{Purpose: node.Built}, func(stream *yamux.Stream) error {
			text, _ := json.Marshal(outcome)
			if _, err := io.Copy(stream, io.MultiReader(bytes.NewReader(text), io.NewSectionReader(archive, 0, outcome.Size))); err != nil {
				return err
			}
			return node.FromServer(stream).Receive(&receipt)
		})
		if err != nil || !receipt.NoRoom {
			return err
		}
		select {
		case <-time.After(fullDiskPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *link) fetchEventLogs(ctx context.Context, pathOf func(name string) string) error {
	return l.transfer(ctx, node.Header{Purpose: node.EventLog}, func(stream *yamux.Stream) error {
		for archive := tar.NewReader(stream); ; {
			file, err := archive.Next()
			if err == nil {
				err = save(pathOf(file.Name), archive)
			}
			if errors.Is(err, io.EOF) && !stream.Session().IsClosed() {
				return nil
			} else if err != nil {
				return fmt.Errorf("fetch the event log: %w", err)
			}
		}
	})
}

func save(path string, content io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
