package backup

import (
	"archive/tar"
	"compress/flate"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stoker/store"
)

var errForeign = errors.New("this is not a backup that Stoker made")

// unpack writes a whole archive's files into a folder, and returns when it was made.
func unpack(in io.Reader, dir string, how Restoring) (madeAt time.Time, err error) {
	defer func() {
		_, garbled := errors.AsType[flate.CorruptInputError](err)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("the backup is cut short")
		} else if garbled || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) || errors.Is(err, tar.ErrHeader) {
			err = fmt.Errorf("the backup is damaged: %w", err)
		}
	}()
	zipped, err := gzip.NewReader(in)
	if errors.Is(err, gzip.ErrHeader) || errors.Is(err, io.EOF) {
		return madeAt, errForeign
	} else if err != nil {
		return madeAt, err
	}
	archive := tar.NewReader(zipped)
	m, err := readManifest(archive)
	if err != nil {
		return madeAt, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return madeAt, err
	}
	defer root.Close()
	if err := (unpacker{root, how}).all(archive); err != nil {
		return madeAt, err
	}
	if _, err := io.Copy(io.Discard, zipped); err != nil { //nolint:gosec // the checksum comes last, and nothing is kept
		return madeAt, err
	}
	if _, err := root.Stat(store.Files()[0]); err != nil {
		return madeAt, errForeign
	}
	return m.MadeAt, nil
}

func readManifest(archive *tar.Reader) (m manifest, err error) {
	header, err := archive.Next()
	if err != nil || header.Name != manifestName || json.NewDecoder(io.LimitReader(archive, 1<<20)).Decode(&m) != nil || m.MadeAt.IsZero() {
		return m, errForeign
	}
	if m.Format > store.Format() {
		return m, fmt.Errorf("a newer Stoker made this backup (format %d; this one reads up to %d)", m.Format, store.Format())
	}
	return m, nil
}

type unpacker struct {
	root *os.Root
	Restoring
}

func (u unpacker) all(archive *tar.Reader) error {
	var links []*tar.Header
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		name := header.Name
		top, _, _ := strings.Cut(name, "/")
		switch known := slices.Contains(kept, top) || slices.Contains(store.Files(), name); {
		case !known || name != path.Clean(name) || !filepath.IsLocal(name):
			err = fmt.Errorf("%w: it holds %.200q", errForeign, name)
		case name == agentsKey && !u.Replace: // pods are labelled by it, and a server destroys those that it has no row of
		case header.Typeflag == tar.TypeDir:
			err = u.own(name, u.root.MkdirAll(name, 0o700))
		case header.Typeflag == tar.TypeReg:
			err = u.own(name, u.file(header, archive))
		case header.Typeflag == tar.TypeSymlink && inCommonArea(name):
			links = append(links, header)
		default:
			err = fmt.Errorf("%w: %.200q is no file or folder", errForeign, name)
		}
		if err != nil {
			return err
		}
	}
	for _, link := range links { // last, so that no file is written through one
		if err := u.own(link.Name, u.root.Symlink(link.Linkname, link.Name)); err != nil {
			return err
		}
	}
	return nil
}

func (u unpacker) file(header *tar.Header, content io.Reader) error {
	file, err := u.root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|header.FileInfo().Mode()&fs.FileMode(0o100))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, u.root.Chtimes(header.Name, header.ModTime, header.ModTime), file.Sync(), file.Close())
}

// own gives what has just been made in the common area to the nodes' account.
func (u unpacker) own(name string, made error) error {
	if made != nil || !inCommonArea(name+"/") {
		return made
	}
	return u.root.Lchown(name, u.User, u.Group)
}
