package runtimes

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"stoker/internal/compute"
)

// Installer installs runtimes into a cache directory.
type Installer struct {
	CacheDir     string
	Python       string // a command; python3 if empty
	JavaHome     string // found if empty
	Custom       []Custom
	Repositories compute.Repositories
	SparkConf    compute.Settings

	found atomic.Pointer[python] // asking Python about itself takes a while
}

// DefaultRepositories are the public ones.
func DefaultRepositories() compute.Repositories {
	return compute.Repositories{PyPI: "https://pypi.org/simple", Maven: "https://repo.maven.apache.org/maven2"}
}

func (i *Installer) definitions() []definition {
	all := builtIn()
	for _, custom := range i.Custom {
		all = append(all, custom.define())
	}
	return all
}

func (i *Installer) python(ctx context.Context) (python, error) {
	if found := i.found.Load(); found != nil {
		return *found, nil
	}
	found, err := findPython(ctx, cmp.Or(i.Python, "python3"))
	if err == nil {
		i.found.Store(&found)
	}
	return found, err
}

// Catalog lists the runtimes, the default first.
func (i *Installer) Catalog(ctx context.Context) []compute.Runtime {
	python, _ := i.python(ctx) // an installation says what is wrong with it
	runtimes := runtimesOf(i.definitions())
	for r := range runtimes {
		runtimes[r].Python = python.Version
	}
	return runtimes
}

// Installed returns a runtime's installation, or nil if it has none.
func (i *Installer) Installed(ctx context.Context, edition compute.Edition) (*compute.Installation, error) {
	l, err := i.layout(ctx, edition)
	if err != nil || !l.isInstalled() {
		return nil, err
	}
	return l.installation(), nil
}

// Install installs what a runtime lacks. It may be killed at any point, or run twice at once.
func (i *Installer) Install(ctx context.Context, edition compute.Edition, progress func(string)) (*compute.Installation, error) {
	l, err := i.layout(ctx, edition)
	if err != nil {
		return nil, err
	}
	for _, layer := range l.layers() {
		if err := build(ctx, layer.dir, progress, func() error { return layer.fill(ctx, progress) }); err != nil {
			return nil, err
		}
	}
	return l.installation(), nil
}

const completeMarker = ".complete"

func isComplete(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, completeMarker))
	return err == nil
}

// build makes a layer unless it is complete. Virtual environments and class archives record their own
// path, so a layer is built in place, and exists for others only once its marker does.
func build(ctx context.Context, dir string, progress func(string), fill func() error) error {
	if isComplete(dir) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return err
	}
	lock := flock.New(dir + ".lock")
	defer lock.Close()
	if locked, _ := lock.TryLock(); !locked {
		progress("waiting for another installation of the same files")
		if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
	if isComplete(dir) {
		return nil
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o750)); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	if err := makeReadable(dir); err != nil {
		return err
	}
	syscall.Sync() // or a power cut could keep the marker and lose the files
	return os.WriteFile(filepath.Join(dir, completeMarker), nil, 0o600)
}

// makeReadable lets the account of a node read a layer, whatever the umask was.
func makeReadable(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		owner := info.Mode().Perm() & 0o500
		return os.Chmod(path, info.Mode().Perm()&0o755|owner>>3|owner>>6)
	})
}
