// Package keyfile saves the keys that an installation makes once and cannot do without.
package keyfile

import (
	"errors"
	"os"
	"path/filepath"
)

// Write saves a key for its owner alone. After a loss of power it is there whole, or Write had not returned.
func Write(path string, key []byte) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(key)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
