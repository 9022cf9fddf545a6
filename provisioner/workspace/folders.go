package workspace

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
	"stoker/store"
)

// Home returns the actor's home folder, which is made when it is first needed.
func (s *Service) Home(ctx context.Context, actor access.Actor) (home compute.File, err error) {
	if err := actor.RequireUser(); err != nil {
		return home, err
	}
	if home, err = store.Get(ctx, s.Log.Store, func(tx *store.Tx) (compute.File, error) { return tx.Home(actor.ID) }); !errors.Is(err, store.ErrNotFound) {
		return home, err
	}
	err = s.Log.Store.Write(ctx, func(tx *store.Tx) (err error) {
		home, err = makeHome(tx, actor.Ref)
		return err
	})
	return home, err
}

// makeHome ties a home to its user's id. One who takes over a name does not take over the files.
func makeHome(tx *store.Tx, user access.Ref) (compute.File, error) {
	if home, err := tx.Home(user.ID); !errors.Is(err, store.ErrNotFound) {
		return home, err
	}
	name := compute.Homes + "/" + strings.NewReplacer("/", "_", `\`, "_", "..", "_").Replace(user.Name)
	home, err := tx.File(path.Clean(name))
	switch {
	case err == nil && home.OwnerID == 0 && !home.IsRoot():
		home.OwnerID = user.ID
		return home, tx.SetOwnerWithin(home.Path, user.ID)
	case err == nil:
		name = fmt.Sprintf("%s (%d)", name, user.ID)
	case !errors.Is(err, store.ErrNotFound):
		return home, err
	}
	home = compute.File{Path: name, Kind: compute.Folder, OwnerID: user.ID}
	return home, tx.SaveFile(&home)
}

// MakeFolder makes a folder with those above it. For one that exists, it succeeds and changes nothing.
func (s *Service) MakeFolder(ctx context.Context, actor access.Actor, folder string) error {
	if _, err := s.Home(ctx, actor); err != nil {
		return err
	}
	return s.Log.Change(ctx, audit.Act{Actor: actor, Action: "file.mkdir", Target: folder}, func(tx *store.Tx, _ *audit.Act) error {
		folder, err := compute.WorkspacePath(folder)
		if err == nil {
			_, err = makeFolder(tx, actor, folder)
		}
		return err
	})
}

func makeFolder(tx *store.Tx, actor access.Actor, folderPath string) (compute.File, error) {
	folder, err := tx.File(folderPath)
	switch {
	case err == nil && !folder.ReadableBy(actor):
		return folder, outOfBounds()
	case err == nil && folder.Kind != compute.Folder:
		return folder, fault.New(fault.Exists, "%s is a file, not a folder.", folder.Path)
	case !errors.Is(err, store.ErrNotFound):
		return folder, err
	case path.Dir(folderPath) == compute.Homes && actor.Admin(): // its user takes it over when they first come
		folder = compute.File{Path: folderPath, Kind: compute.Folder}
		return folder, tx.SaveFile(&folder)
	}
	folder, err = newEntry(tx, actor, folderPath)
	if folder.Kind = compute.Folder; err == nil {
		err = tx.SaveFile(&folder)
	}
	return folder, err
}

// newEntry returns a file that the actor may add, after making the folders above it.
func newEntry(tx *store.Tx, actor access.Actor, filePath string) (compute.File, error) {
	parent, err := makeFolder(tx, actor, path.Dir(filePath))
	switch {
	case err != nil:
		return compute.File{}, err
	case !parent.TakesFrom(actor) && parent.IsShared():
		return compute.File{}, notYours(parent)
	case !parent.TakesFrom(actor):
		return compute.File{}, outOfBounds()
	case parent.Path != compute.SharedFolder:
		return compute.File{Path: filePath, OwnerID: parent.OwnerID}, nil
	}
	// Whoever took over a name that others rely on would have their code run by those others.
	reliedOn, err := tx.ReliedOn(filePath, actor.ID)
	if reliedOn && !actor.Admin() {
		err = fault.New(fault.Forbidden, "A policy, a cluster or a job names %s, so only its last owner or an admin may create it.", filePath)
	}
	return compute.File{Path: filePath, OwnerID: actor.ID}, err
}

// outOfBounds is the same whatever lies at the path, so that it reveals nothing.
func outOfBounds() error {
	return fault.New(fault.Forbidden, "You may write only in your home folder, under %s, and in %s.", compute.Homes, compute.SharedFolder)
}
