package workspace

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
	"stoker/store"
)

// Upload is a content on its way to a path.
type Upload struct {
	Path    string
	Content io.Reader
	// Format and Language are Databricks'. RAW makes a plain file, and AUTO a notebook of what looks like one.
	Format, Language string
	Overwrite        bool
	// Replaces, unless empty, is the digest of the content that an editor saw.
	Replaces string
}

// Unchanged is the format of an edit, which leaves a notebook a notebook.
const Unchanged = "UNCHANGED"

var (
	languages      = map[string]string{".py": "PYTHON", ".sql": "SQL", ".scala": "SCALA", ".r": "R"}
	notebookHeader = regexp.MustCompile(`^(\x{FEFF})?(#|--|//) Databricks notebook source`)
)

// classify returns the file that an upload becomes.
func (u Upload) classify(start []byte) (f compute.File, err error) {
	if f.Path, err = compute.WorkspacePath(u.Path); err != nil {
		return f, err
	}
	extension := strings.ToLower(path.Ext(f.Path))
	format := u.Format
	if format == "" && u.Language != "" {
		format = "SOURCE"
	}
	switch f.Kind = compute.Notebook; format {
	case "RAW", Unchanged:
		f.Kind = compute.PlainFile
	case "SOURCE":
		f.Language = cmp.Or(u.Language, languages[extension])
	case "JUPYTER":
		f.Language, f.Jupyter = cmp.Or(u.Language, "PYTHON"), true
	case "AUTO", "":
		if f.Jupyter = extension == ".ipynb"; !f.Jupyter && (languages[extension] == "" || !notebookHeader.Match(start)) {
			f.Kind = compute.PlainFile
		} else if f.Language = cmp.Or(languages[extension], "PYTHON"); len(f.Name()) > len(extension) {
			f.Path = f.Path[:len(f.Path)-len(extension)]
		}
	default:
		return f, fault.Problems{{Field: "format", Message: "must be AUTO, RAW, SOURCE or JUPYTER"}}.Err()
	}
	if f.Kind == compute.Notebook && !slices.Contains([]string{"PYTHON", "SQL", "SCALA", "R"}, f.Language) {
		return f, fault.Problems{{Field: "language", Message: "a notebook needs PYTHON, SQL, SCALA or R; for a plain file, use the format RAW"}}.Err()
	}
	f.Path, err = compute.WorkspacePath(f.Path)
	return f, err
}

var errOnlyTrying = errors.New("the upload would be accepted")

// Write saves a file, and makes the folders above it.
func (s *Service) Write(ctx context.Context, actor access.Actor, upload Upload) (file compute.File, err error) {
	if _, err := s.Home(ctx, actor); err != nil {
		return file, err
	}
	content, act := bufio.NewReader(upload.Content), audit.Act{Actor: actor, Action: "file.write", Target: upload.Path}
	start, _ := content.Peek(64)
	if file, err = upload.classify(start); err != nil {
		return file, err
	}
	// It is tried first and rolled back, so that nothing is stored for a write that will be refused.
	err = s.Log.Store.Write(ctx, func(tx *store.Tx) error { return cmp.Or(upload.save(tx, actor, new(file)), errOnlyTrying) })
	if !errors.Is(err, errOnlyTrying) {
		s.Log.Refused(ctx, act, err)
		return file, err
	}
	if file.Digest, file.Size, err = s.Blobs.Put(io.LimitReader(content, compute.MaxFileBytes+1)); err != nil {
		return file, err
	}
	if file.Size > compute.MaxFileBytes {
		return file, fault.New(fault.OverLimit, "A file must be at most %d MiB.", compute.MaxFileBytes>>20)
	}
	err = s.Log.Change(ctx, act, func(tx *store.Tx, _ *audit.Act) error { return upload.save(tx, actor, &file) })
	return file, err
}

func (u Upload) save(tx *store.Tx, actor access.Actor, file *compute.File) error {
	place, err := tx.File(file.Path)
	switch {
	case errors.Is(err, store.ErrNotFound):
		place, err = newEntry(tx, actor, file.Path)
	case err != nil:
	case !place.ReadableBy(actor):
		err = outOfBounds()
	case !u.Overwrite || place.Kind == compute.Folder:
		err = fault.New(fault.Exists, "Path (%s) already exists.", place.Path)
	case !place.ChangeableBy(actor):
		err = notYours(place)
	case u.Replaces != "" && u.Replaces != place.Digest:
		err = fault.New(fault.Conflict, "Somebody else changed %s while you were editing it. Copy your text, and open the file again.", place.Path)
	}
	if err != nil {
		return err
	}
	if u.Format == Unchanged && place.ID != 0 {
		file.Kind, file.Language, file.Jupyter = place.Kind, place.Language, place.Jupyter
	}
	file.ID, file.OwnerID, file.CreatedAt = place.ID, place.OwnerID, place.CreatedAt
	return tx.SaveFile(file)
}
