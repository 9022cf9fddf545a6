package node

import (
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveAll removes a folder in which user code may have taken its own permissions away.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) //nolint:gosec // a folder; nothing runs in the node any more
		}
		return nil
	})
	return os.RemoveAll(dir)
}
