package runtimes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"stoker/internal/compute"
	"stoker/provisioner/spark"
)

// Installer installs runtimes into a cache directory.
type Installer struct {
	CacheDir string
	Python   string // a command; python3 if empty
	JavaHome string // found if empty
}

// layout is where one runtime goes on this host.
type layout struct {
	definition
	python      python
	java        java
	packagesDir string // a virtual environment
	jvmDir      string // Spark as it is launched, with its class archives
}

func (i Installer) layout(ctx context.Context, key string) (l layout, err error) {
	if l.definition, err = find(key); err != nil {
		return l, err
	}
	var pythonErr, javaErr error
	l.python, pythonErr = findPython(ctx, cmp.Or(i.Python, "python3"))
	l.java, javaErr = findJava(i.JavaHome)
	l.packagesDir = filepath.Join(i.CacheDir, "runtimes", key, "packages-"+fingerprint(l.requirements, l.python.Executable, l.python.Version))
	l.jvmDir = filepath.Join(i.CacheDir, "runtimes", key, "jvm-"+fingerprint(l.packagesDir, l.java.identity, spark.TuningRevision))
	return l, errors.Join(pythonErr, javaErr)
}

func fingerprint(parts ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// pyspark returns the folder of Spark as its makers ship it.
func (l layout) pyspark() string {
	return filepath.Join(l.packagesDir, "lib", "python"+l.python.Version, "site-packages", "pyspark")
}

func (l layout) installation() *compute.Installation {
	return &compute.Installation{
		SparkHome: l.jvmDir,
		Python:    filepath.Join(l.packagesDir, "bin", "python"),
		JavaHome:  l.java.home,
		Mounts:    []string{l.python.Prefix, l.java.home, l.packagesDir, l.jvmDir},
	}
}

// Installed returns a runtime's installation, or nil if it has none.
func (i Installer) Installed(ctx context.Context, key string) (*compute.Installation, error) {
	l, err := i.layout(ctx, key)
	if err != nil || !isComplete(l.packagesDir) || !isComplete(l.jvmDir) {
		return nil, err
	}
	return l.installation(), nil
}

// Install installs what a runtime lacks. It may be killed at any point, or run twice at once.
func (i Installer) Install(ctx context.Context, key string, progress func(string)) (*compute.Installation, error) {
	l, err := i.layout(ctx, key)
	if err != nil {
		return nil, err
	}
	if err := build(ctx, l.packagesDir, progress, func() error { return l.installPackages(ctx, progress) }); err != nil {
		return nil, err
	}
	if err := build(ctx, l.jvmDir, progress, func() error { return l.prepareJVM(ctx, progress) }); err != nil {
		return nil, err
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
		progress("waiting for another Stoker that is installing it")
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
