// Package scripts holds the use cases of global init scripts, which are all for admins.
package scripts

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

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

const managing = "manage global init scripts"

// Draft is what to set in a script. Nil fields stay as they are; a new script goes last, and is disabled.
type Draft struct {
	Name     *string
	Content  *[]byte
	Enabled  *bool
	Position *int
}

// List returns the scripts in the order that they run in.
func (s *Service) List(ctx context.Context, actor access.Actor) ([]compute.GlobalScript, error) {
	return audit.Read(ctx, s.Log, audit.Act{Actor: actor, Action: "init-script.read"}, func(tx *store.Tx) ([]compute.GlobalScript, error) {
		if err := actor.RequireAdmin(managing); err != nil {
			return nil, err
		}
		return tx.GlobalScripts()
	})
}

func index(all []compute.GlobalScript, id string) (int, error) {
	if i := slices.IndexFunc(all, func(script compute.GlobalScript) bool { return script.ID == id }); i >= 0 {
		return i, nil
	}
	return 0, fault.New(fault.NotFound, "Global init script %.100s does not exist", id)
}

// Get returns a script with its content.
func (s *Service) Get(ctx context.Context, actor access.Actor, id string) (script compute.GlobalScript, content []byte, err error) {
	all, err := s.List(ctx, actor)
	i, missing := index(all, id)
	if err := cmp.Or(err, missing); err != nil {
		return script, nil, err
	}
	file, err := s.Blobs.Open(all[i].Digest)
	if err != nil {
		return script, nil, err
	}
	defer file.Close()
	content, err = io.ReadAll(file)
	return all[i], content, err
}

func (s *Service) modify(ctx context.Context, actor access.Actor, verb, id string, apply func(*store.Tx, []compute.GlobalScript, *audit.Act) error) error {
	return s.Log.Change(ctx, audit.Act{Actor: actor, Action: "init-script." + verb, Target: id}, func(tx *store.Tx, act *audit.Act) error {
		all, err := tx.GlobalScripts()
		if err := cmp.Or(actor.RequireAdmin(managing), err); err != nil {
			return err
		}
		return apply(tx, all, act)
	})
}

// Create saves a new script.
func (s *Service) Create(ctx context.Context, actor access.Actor, draft Draft) (id string, err error) {
	id = strings.ToUpper(compute.NewID())
	return id, s.modify(ctx, actor, "create", id, func(tx *store.Tx, all []compute.GlobalScript, act *audit.Act) error {
		if len(all) >= compute.MaxGlobalScripts {
			return fault.New(fault.OverLimit, "The limit is %d global init scripts. Delete one first.", compute.MaxGlobalScripts)
		}
		return s.revise(tx, all, compute.GlobalScript{ID: id, Position: len(all), CreatorID: actor.ID, CreatedAt: tx.Now}, draft, act)
	})
}

// Update changes a script. Running clusters keep the scripts that they started with.
func (s *Service) Update(ctx context.Context, actor access.Actor, id string, draft Draft) error {
	return s.modify(ctx, actor, "edit", id, func(tx *store.Tx, all []compute.GlobalScript, act *audit.Act) error {
		i, err := index(all, id)
		if err != nil {
			return err
		}
		script := all[i]
		return s.revise(tx, slices.Delete(all, i, i+1), script, draft, act)
	})
}

// Delete removes a script.
func (s *Service) Delete(ctx context.Context, actor access.Actor, id string) error {
	return s.modify(ctx, actor, "delete", id, func(tx *store.Tx, all []compute.GlobalScript, act *audit.Act) error {
		i, err := index(all, id)
		if err != nil {
			return err
		}
		act.Detail = all[i].Name
		return tx.SaveGlobalScripts(slices.Delete(all, i, i+1))
	})
}

var clusterVariable = regexp.MustCompile(`DB_(CLUSTER_|IS_JOB_CLUSTER)`)

// revise applies a draft, and puts the script among the others.
func (s *Service) revise(tx *store.Tx, others []compute.GlobalScript, script compute.GlobalScript, d Draft, act *audit.Act) (err error) {
	script.Name, script.Enabled, script.Position = *cmp.Or(d.Name, &script.Name), *cmp.Or(d.Enabled, &script.Enabled), *cmp.Or(d.Position, &script.Position)
	var problems fault.Problems
	if strings.TrimSpace(script.Name) == "" || utf8.RuneCountInString(script.Name) > 100 || strings.ContainsFunc(script.Name, unicode.IsControl) {
		problems.Add("name", "must be one line of 1 to 100 characters")
	}
	if script.Position < 0 {
		problems.Add("position", "cannot be negative")
	}
	if d.Content == nil && script.Digest == "" || d.Content != nil && (len(*d.Content) == 0 || len(*d.Content) > compute.MaxScriptBytes) {
		problems.Add("script", "is required, and must be at most %d KiB", compute.MaxScriptBytes>>10)
	}
	if err := problems.Err(); err != nil {
		return err
	}
	if d.Content != nil {
		script.NamesCluster = clusterVariable.Match(compute.ScriptText(*d.Content))
		if script.Digest, _, err = s.Blobs.Put(bytes.NewReader(*d.Content)); err != nil {
			return err
		}
	}
	script.UpdaterID, script.UpdatedAt = act.Actor.ID, tx.Now
	act.Detail = fmt.Sprintf("%s: position %d, enabled %t, content %.12s", script.Name, script.Position, script.Enabled, script.Digest)
	return tx.SaveGlobalScripts(slices.Insert(others, min(script.Position, len(others)), script))
}
