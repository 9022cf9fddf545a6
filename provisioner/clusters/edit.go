package clusters

import (
	"context"
	"strings"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/store"
)

// Revision asks for a change to a cluster's spec.
type Revision struct {
	// Revise turns the stored spec into the new one.
	Revise func(compute.Spec) compute.Draft
	// Whole says that the new spec owes nothing to the stored one, which a policy may have filled in.
	Whole bool
	// Version, unless zero, is the version of the spec that the editor saw.
	Version int
	// KeepRunning refuses a change that would restart the cluster.
	KeepRunning bool
}

// Impact says what a revision does.
type Impact struct {
	Changes  []compute.Change
	Restarts bool
	Resizes  bool
}

// Edit changes a cluster's spec. A running cluster restarts only if its engine must be rebuilt.
func (s *Service) Edit(ctx context.Context, actor access.Actor, id string, revision Revision) error {
	return s.modify(ctx, actor, access.Edit, "edit", id, func(c *change) error {
		_, err := c.edit(revision)
		return err
	})
}

// PreviewEdit says what Edit would do, or why it would refuse, and changes nothing.
func (s *Service) PreviewEdit(ctx context.Context, actor access.Actor, id string, revision Revision) (Impact, error) {
	return read(ctx, s, actor, access.Edit, id, func(tx *store.Tx, cluster compute.Cluster) (Impact, error) {
		return (&change{Service: s, tx: tx, actor: actor, cluster: cluster, preview: true}).edit(revision)
	})
}

func (c *change) edit(revision Revision) (impact Impact, err error) {
	before, state, workers := c.cluster.Spec, c.cluster.State, c.cluster.Workers()
	if revision.Version != 0 && revision.Version != c.cluster.Version {
		return impact, fault.New(fault.Conflict, "Somebody else changed cluster %s while you were editing it.", c.cluster.ID)
	}
	if err := c.refuseOwned("edited"); err != nil {
		return impact, err
	}
	submitted := c.cluster.Submitted
	if err := c.setSpec(revision.Revise(before)); err != nil {
		return impact, err
	}
	if !revision.Whole {
		c.cluster.Submitted = submitted.Rebase(before, c.cluster.Spec)
	}
	if !state.Serving() && state != compute.Terminated {
		return impact, c.wrongState("edited", "Wait until it is RUNNING or TERMINATED.")
	}
	after := c.cluster.Spec
	if impact.Changes = compute.Diff(before, after); len(impact.Changes) == 0 {
		c.cluster.Version--
		return impact, nil
	}
	var fields []string
	for _, change := range impact.Changes {
		fields = append(fields, change.Field)
	}
	c.record(compute.EventEdited, c.noting(compute.Details{
		PreviousAttributes: &before, Attributes: &after, Message: "Changed " + strings.Join(fields, ", ") + ".",
	}))

	if state.Serving() && after.PolicyID != before.PolicyID {
		if err := c.notePolicyLibraries(); err != nil {
			return impact, err
		}
	}
	impact.Restarts = state.Serving() && c.Catalog.NeedsRestart(before, after)
	impact.Resizes = state.Serving() && !impact.Restarts && workers != c.cluster.Workers()
	switch {
	case impact.Restarts && revision.KeepRunning:
		err = fault.New(fault.WrongState, "This change would restart cluster %s, which is running now.", c.cluster.ID)
	case impact.Restarts:
		c.record(compute.EventRestarting, compute.Details{Message: "Restarting to apply the change."})
		err = c.launch(compute.Restarting)
	case impact.Resizes:
		err = c.resize(workers)
	}
	return impact, err
}

// Resize changes how many workers a running cluster has. Only the draft's size is used.
func (s *Service) Resize(ctx context.Context, actor access.Actor, id string, size compute.Draft) error {
	return s.modify(ctx, actor, access.Edit, "resize", id, func(c *change) error {
		if err := c.refuseOwned("resized"); err != nil {
			return err
		}
		before, workers := c.cluster.Spec, c.cluster.Workers()
		draft, submitted := compute.Draft{Spec: before, Problems: size.Problems}, c.cluster.Submitted
		draft.Spec.NumWorkers, draft.Spec.Autoscale = size.Spec.NumWorkers, size.Spec.Autoscale
		submitted.NumWorkers, submitted.Autoscale = size.Spec.NumWorkers, size.Spec.Autoscale
		if (before.Workers() == 0) != (draft.Spec.Workers() == 0) {
			draft.Problems.Add("num_workers", "going between a single node and workers takes a restart; edit the cluster instead")
		}
		if err := c.setSpec(draft); err != nil {
			return err
		}
		if c.cluster.Submitted = submitted; c.Catalog.NeedsRestart(before, c.cluster.Spec) {
			return fault.New(fault.Invalid, "Cluster %s lacks values that its policy fixes, and adding them takes a restart. Enforce the policy first.", id)
		}
		if len(compute.Diff(before, c.cluster.Spec)) == 0 {
			c.cluster.Version-- // an open editor has nothing to be told of
		}
		if !c.cluster.State.Serving() {
			return c.wrongState("resized", "Wait until it is RUNNING, or edit it when it is TERMINATED.")
		}
		return c.resize(workers)
	})
}

func (c *change) resize(from int) error {
	to := c.cluster.Workers()
	if to == from {
		return nil
	}
	c.cluster.State, c.cluster.StateMessage = compute.Resizing, "Resizing to "+compute.Plural(to, "worker")
	c.record(compute.EventResizing, compute.Details{
		Cause: "USER_REQUEST", CurrentWorkers: &from, TargetWorkers: &to,
		Message: "Resizing from " + compute.Plural(from, "worker") + " to " + compute.Plural(to, "worker") + ".",
	})
	if to < from {
		return nil // allowed even on a host whose quota has shrunk
	}
	return c.admit()
}
