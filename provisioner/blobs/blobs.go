// Package blobs keeps contents, each in a file that is named for its digest and so never changes.
// A content is written before the row that names it is committed, and removed long after the last has gone.
package blobs

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"stoker/provisioner/durable"
)

// Store is the folder of all contents.
type Store struct{ Dir string }

// Put saves a content.
func (s Store) Put(content io.Reader) (digest string, size int64, err error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return "", 0, err
	}
	file, err := os.CreateTemp(s.Dir, "incoming-")
	if err != nil {
		return "", 0, err
	}
	defer os.Remove(file.Name())
	hash := sha256.New()
	size, err = io.Copy(io.MultiWriter(file, hash), content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", 0, err
	}
	digest = hex.EncodeToString(hash.Sum(nil))
	if err := os.Rename(file.Name(), filepath.Join(s.Dir, digest)); err != nil {
		return "", 0, err
	}
	return digest, size, durable.SyncFolder(s.Dir)
}

// Open returns a content.
func (s Store) Open(digest string) (io.ReadCloser, error) { return os.OpenInRoot(s.Dir, digest) }

// ReadAt fills a buffer from an offset of a content.
func (s Store) ReadAt(digest string, buffer []byte, offset int64) error {
	file, err := os.OpenInRoot(s.Dir, digest)
	if err != nil {
		return err
	}
	_, err = file.ReadAt(buffer, offset)
	return errors.Join(err, file.Close())
}

// grace is far longer than it takes to commit the row of a new content.
const grace = time.Hour

func (s Store) lock() *flock.Flock { return flock.New(s.Dir + ".lock") }

// Hold keeps every content from being swept, by any process, until it is closed.
func (s Store) Hold() (io.Closer, error) {
	lock := s.lock()
	return lock, lock.RLock()
}

// Sweep removes the contents that are not needed, unless they are held.
func (s Store) Sweep(needed []string) error {
	lock := s.lock()
	defer lock.Close()
	if free, err := lock.TryLock(); !free {
		return err
	}
	entries, err := os.ReadDir(s.Dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	slices.Sort(needed)
	for _, entry := range entries {
		info, gone := entry.Info()
		if _, kept := slices.BinarySearch(needed, entry.Name()); !kept && gone == nil && time.Since(info.ModTime()) > grace {
			err = errors.Join(err, os.Remove(filepath.Join(s.Dir, entry.Name())))
		}
	}
	return err
}
