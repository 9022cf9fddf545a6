// Package durable writes files that must outlast a loss of power.
package durable

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Write saves a file for its owner alone. It takes its name only once it is whole and on the disk.
func Write(path string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}

// WriteBytes is Write for a content that is at hand.
func WriteBytes(path string, content []byte) error {
	return Write(path, func(file io.Writer) error {
		_, err := file.Write(content)
		return err
	})
}

// SyncFolder puts a folder's new names on the disk.
func SyncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
