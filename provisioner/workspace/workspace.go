// Package workspace holds the use cases of files: a home folder for each user, and one that all share.
// Paths are rows and contents are blobs, so no path that a user writes ever reaches the file system.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
	"stoker/provisioner/blobs"
	"stoker/store"
)

// Service holds the use cases.
type Service struct {
	Log   *audit.Log
	Blobs blobs.Store
}

func missing(path string) error {
	return fault.New(fault.NotFound, "Path (%.300s) doesn't exist.", path)
}

// Find returns a file or a folder that the actor may read. Any other is reported as missing.
func Find(tx *store.Tx, actor access.Actor, path string) (compute.File, error) {
	path, err := compute.WorkspacePath(path)
	if err := cmp.Or(actor.RequireUser(), err); err != nil {
		return compute.File{}, err
	}
	file, err := tx.File(path)
	if errors.Is(err, store.ErrNotFound) {
		return file, missing(path)
	}
	if err == nil && !file.ReadableBy(actor) {
		return compute.File{}, fault.Conceal(missing(path))
	}
	return file, err
}

// Entry is a file, or a folder with what the actor may see in it.
type Entry struct {
	compute.File
	Children []compute.File
}

// Get returns what lies at a path.
func (s *Service) Get(ctx context.Context, actor access.Actor, path string) (Entry, error) {
	if _, err := s.Home(ctx, actor); err != nil {
		return Entry{}, err
	}
	return audit.Read(ctx, s.Log, audit.Act{Actor: actor, Action: "file.read", Target: path}, func(tx *store.Tx) (entry Entry, err error) {
		if entry.File, err = Find(tx, actor, path); err == nil {
			entry.Children, err = tx.FilesIn(entry.Path)
		}
		entry.Children = slices.DeleteFunc(entry.Children, func(f compute.File) bool { return !f.ReadableBy(actor) })
		return entry, err
	})
}

// Open returns a file with its content.
func (s *Service) Open(ctx context.Context, actor access.Actor, path string) (compute.File, io.ReadCloser, error) {
	entry, err := s.Get(ctx, actor, path)
	if err != nil {
		return entry.File, nil, err
	}
	if entry.Kind == compute.Folder {
		return entry.File, nil, fault.New(fault.Invalid, "%s is a folder. Export its files one by one.", entry.Path)
	}
	content, err := s.Blobs.Open(entry.Digest)
	return entry.File, content, err
}

// Libraries returns the files that the actor could install: their own, then the shared ones.
func (s *Service) Libraries(ctx context.Context, actor access.Actor) ([]compute.File, error) {
	home, err := s.Home(ctx, actor)
	if err != nil {
		return nil, err
	}
	return store.Get(ctx, s.Log.Store, func(tx *store.Tx) ([]compute.File, error) {
		own, err := tx.FilesWithin(home.Path)
		shared, sharedErr := tx.FilesWithin(compute.SharedFolder)
		return slices.DeleteFunc(append(own, shared...), func(f compute.File) bool {
			library, is := compute.FileLibrary(f.Path)
			return f.Kind != compute.PlainFile || !is || library.Impossible() != ""
		}), errors.Join(err, sharedErr)
	})
}

// Delete removes a file or an empty folder, or with recursive any folder.
func (s *Service) Delete(ctx context.Context, actor access.Actor, path string, recursive bool) error {
	return s.Log.Change(ctx, audit.Act{Actor: actor, Action: "file.delete", Target: path}, func(tx *store.Tx, _ *audit.Act) error {
		top, err := Find(tx, actor, path)
		if err != nil {
			return err
		}
		if top.IsRoot() {
			return fault.New(fault.Forbidden, "The folder %s cannot be deleted.", top.Path)
		}
		if !top.ChangeableBy(actor) {
			return notYours(top)
		}
		children, err := tx.FilesIn(top.Path)
		if len(children) > 0 && !recursive {
			return fault.New(fault.Invalid, "The folder %s is not empty. Set recursive to delete it with all that it holds.", top.Path)
		}
		return cmp.Or(err, tx.DeleteWithin(top.Path))
	})
}

func notYours(f compute.File) error {
	return fault.New(fault.Forbidden, "Only %s or an admin may change %s.", f.Owner, f.Path)
}
