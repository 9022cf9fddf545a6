package clusters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/secrets"
	"stoker/store"
)

// Libraries says how each of a cluster's libraries stands. For one that is not running, these are the
// libraries of its next start.
func (s *Service) Libraries(ctx context.Context, actor access.Actor, id string) ([]compute.LibraryState, error) {
	return read(ctx, s, actor, access.View, id, s.libraries)
}

// AllLibraries is Libraries for each listed cluster that has some, by its id.
func (s *Service) AllLibraries(ctx context.Context, actor access.Actor) (map[string][]compute.LibraryState, error) {
	page, err := s.List(ctx, actor, compute.Filter{Order: compute.ByID, Limit: math.MaxInt32, Uncounted: true})
	if err != nil {
		return nil, err
	}
	all := map[string][]compute.LibraryState{}
	return all, s.Log.Store.Read(ctx, func(tx *store.Tx) error {
		for _, cluster := range page.Clusters {
			if states, err := s.libraries(tx, cluster); err != nil {
				return err
			} else if len(states) > 0 {
				all[cluster.ID] = states
			}
		}
		return nil
	})
}

func (s *Service) libraries(tx *store.Tx, cluster compute.Cluster) ([]compute.LibraryState, error) {
	if cluster.State.Active() {
		return cluster.Software.Libraries, nil
	}
	software, err := s.nextSoftware(tx, cluster)
	return software.Libraries, err
}

// nextSoftware returns the libraries that a cluster would start with now.
func (s *Service) nextSoftware(tx *store.Tx, cluster compute.Cluster) (software compute.Software, err error) {
	p, err := currentPolicy(tx, cluster)
	add := func(library compute.Library, reader access.Actor) *compute.LibraryState {
		state, findErr := newState(tx, reader, library)
		software.Libraries, err = append(software.Libraries, state), errors.Join(err, findErr)
		return &software.Libraries[len(software.Libraries)-1]
	}
	for _, library := range p.Libraries {
		if software.Find(library) < 0 {
			add(library, access.Admins).FromPolicy = true
		}
	}
	blueprint := s.Catalog.Blueprint(cluster.Spec)
	for _, attachment := range cluster.Libraries {
		reader, actorErr := tx.Actor(attachment.ByID)
		if actorErr != nil && !errors.Is(actorErr, store.ErrNotFound) {
			return software, actorErr
		}
		if software.Find(attachment.Library) >= 0 {
			continue
		}
		// Whoever attached it may be able to change its code, and the cluster may have gained secrets since.
		_, unreadable, secretsErr := s.Vault.Collect(tx, blueprint, reader)
		switch state := add(attachment.Library, reader); {
		case secretsErr != nil:
			return software, secretsErr
		case len(p.Libraries) > 0:
			state.Status, state.Message = compute.LibrarySkipped, decidedBy(p.Name)
		case len(unreadable) > 0:
			state.Status, state.Message = compute.LibraryFailed, "Whoever installed it may not read this cluster's secrets. Somebody who may must install it again."
		case blueprint.HasOwnPython() && attachment.Library.Platform() == compute.Python:
			state.Message = "It is installed for the runtime's Python, but this cluster names an interpreter of its own."
		}
	}
	return software, err
}

func decidedBy(policy string) string {
	return "The policy " + policy + " decides this cluster's libraries."
}

// newState returns a library that is about to be installed, with its file as it is now, or one that has failed already.
func newState(tx *store.Tx, reader access.Actor, library compute.Library) (state compute.LibraryState, err error) {
	state = compute.LibraryState{Library: library, AskedAt: tx.Now.UTC(), Status: compute.LibraryPending, Message: library.Impossible()}
	if state.Message == "" && library.File() != "" {
		var file compute.File
		file, state.Message, err = findFile(tx, reader, library.File())
		state.Digest = file.Digest
	}
	if state.Message != "" {
		state.Status = compute.LibraryFailed
	}
	return state, err
}

// CheckInstall says why InstallLibraries would refuse any library, before a file is uploaded for it.
func (s *Service) CheckInstall(ctx context.Context, actor access.Actor, id string) error {
	_, err := read(ctx, s, actor, access.Edit, id, func(tx *store.Tx, cluster compute.Cluster) (struct{}, error) {
		return struct{}{}, (&change{Service: s, tx: tx, actor: actor, cluster: cluster}).mayAddCode()
	})
	return err
}

// InstallLibraries attaches libraries to a cluster. A running one gets the Python ones at once.
func (s *Service) InstallLibraries(ctx context.Context, actor access.Actor, id string, libraries []compute.Library) error {
	return s.modify(ctx, actor, access.Edit, "install-libraries", id, func(c *change) error {
		if err := c.refuseOwned("given libraries"); err != nil {
			return err
		}
		return c.installLibraries(libraries)
	})
}

func (c *change) installLibraries(libraries []compute.Library) error {
	if err := cmp.Or(compute.ValidateLibraries(libraries).Err(), c.mayAddCode()); err != nil {
		return err
	}
	var problems fault.Problems
	addsJars := false
	for i, library := range libraries {
		state, err := newState(c.tx, c.actor, library)
		if err != nil {
			return err
		}
		if state.Status == compute.LibraryFailed && library.Impossible() == "" {
			problems.Add(fmt.Sprint("libraries.", i), "%s", state.Message)
		}
		c.attach(library)
		addsJars = c.cluster.State.Active() && c.install(state) || addsJars
	}
	if len(c.cluster.Libraries) > compute.MaxLibraries {
		problems.Add("libraries", "a cluster has at most %d", compute.MaxLibraries)
	}
	c.remark = names(libraries)
	if err := problems.Err(); err != nil || !addsJars || !c.cluster.State.Starting() {
		return err
	}
	return c.launch(c.cluster.State) // no work is lost, since it has had none
}

// mayAddCode refuses a library where the policy decides them, or where it would run beside secrets that the actor may not read.
func (c *change) mayAddCode() error {
	p, err := currentPolicy(c.tx, c.cluster)
	if len(p.Libraries) > 0 {
		return fault.New(fault.Forbidden, "%s", decidedBy(p.Name))
	}
	_, unreadable, collectErr := c.Vault.Collect(c.tx, c.Catalog.Blueprint(c.cluster.Spec), c.actor)
	if len(unreadable) > 0 {
		return fault.New(fault.Forbidden, "A library could read the secrets of cluster %s, so you must be able to: %s.", c.cluster.ID, unreadable[0])
	}
	if err := cmp.Or(err, collectErr); err != nil || !c.cluster.State.Active() {
		return err
	}
	engine, err := c.tx.Engine(c.cluster.EngineID)
	return cmp.Or(err, secrets.CheckHeld(c.tx, c.actor, engine))
}

// install adds a library to the present start, and reports whether it is one that Spark must be started with.
func (c *change) install(state compute.LibraryState) (needsRestart bool) {
	software := &c.cluster.Software
	if i := software.Find(state.Library); i >= 0 {
		switch present := &software.Libraries[i]; {
		case present.Status.UnderWay():
			return false
		case present.Status.InPlace():
			if present.Status, present.Message = compute.LibraryInstalled, ""; present.Digest != state.Digest {
				present.Message = "Its file has changed. Restart the cluster to get the new one."
			}
			return false
		}
		software.Libraries = slices.Delete(software.Libraries, i, i+1) // it is tried again
	}
	if needsRestart = state.Status == compute.LibraryPending && state.Library.Platform() == compute.JVM; needsRestart {
		state.Status, state.Message = compute.LibrarySkipped, "Spark loads JARs as it starts. Restart the cluster to install this one."
	}
	software.Libraries = append(software.Libraries, state)
	return needsRestart
}

// attach keeps the place of a library that the cluster has, since their order is part of a recipe.
func (c *change) attach(library compute.Library) {
	attachment := compute.Attachment{Library: library, ByID: c.actor.ID}
	if i := slices.IndexFunc(c.cluster.Libraries, func(a compute.Attachment) bool { return a.Library.Same(library) }); i >= 0 {
		c.cluster.Libraries[i] = attachment
	} else {
		c.cluster.Libraries = append(c.cluster.Libraries, attachment)
	}
}

// notePolicyLibraries lists those of a policy that a running cluster has just been put under.
func (c *change) notePolicyLibraries() error {
	p, err := currentPolicy(c.tx, c.cluster)
	for _, library := range p.Libraries {
		if software := &c.cluster.Software; software.Find(library) < 0 {
			software.Libraries = append(software.Libraries, compute.LibraryState{
				Library: library, FromPolicy: true, Status: compute.LibrarySkipped, Message: "Restart the cluster to get its policy's libraries.",
			})
		}
	}
	return err
}

func (c *change) detach(library compute.Library) {
	c.cluster.Libraries = slices.DeleteFunc(c.cluster.Libraries, func(a compute.Attachment) bool { return a.Library.Same(library) })
}

// UninstallLibraries detaches libraries. Running work may need one, so it stays on the nodes until a restart.
func (s *Service) UninstallLibraries(ctx context.Context, actor access.Actor, id string, libraries []compute.Library) error {
	return s.modify(ctx, actor, access.Edit, "uninstall-libraries", id, func(c *change) error {
		if err := compute.ValidateLibraries(libraries).Err(); err != nil {
			return err
		}
		p, err := currentPolicy(c.tx, c.cluster)
		software := &c.cluster.Software
		for _, library := range libraries {
			if slices.ContainsFunc(p.Libraries, library.Same) {
				if i := software.Find(library); library.Impossible() != "" || i >= 0 && software.Libraries[i].Status == compute.LibraryFailed {
					continue // Terraform uninstalls whatever has failed, each time it reads
				}
				return fault.New(fault.Forbidden, "%s", decidedBy(p.Name))
			}
			c.detach(library)
			if i := software.Find(library); i < 0 {
				continue
			} else if state := &software.Libraries[i]; state.Status.InPlace() || state.Status == compute.LibraryInstalling {
				state.Status, state.Message = compute.LibraryRemoved, "It stays until the cluster restarts."
			} else {
				software.Libraries = slices.Delete(software.Libraries, i, i+1)
			}
		}
		c.remark = names(libraries)
		return err
	})
}

func names(libraries []compute.Library) string {
	names := make([]string, len(libraries))
	for i, library := range libraries {
		_, names[i] = library.Describe()
	}
	return strings.Join(names, ", ")
}
