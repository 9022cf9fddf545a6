package contexts

import (
	"cmp"
	"context"
	"regexp"
	"time"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
	"stoker/provisioner/node"
	"stoker/store"
)

// patience is how long a command waits for a kernel, before its sender is told to send it again.
const patience = 20 * time.Second

// ErrUnanswered says that the driver may or may not have got a request.
var ErrUnanswered = fault.New(fault.Unavailable, "The cluster's driver cannot be reached just now.")

// Execution asks for a command to be run.
type Execution struct {
	compute.Command
	Language string // unless it is the context's
	Wake     bool   // a terminated cluster, if the actor may
}

var namesLanguage = regexp.MustCompile(`^\s*%`)

// Execute queues a command.
func (s *Service) Execute(ctx context.Context, actor access.Actor, id int64, e Execution) (compute.CommandState, error) {
	c, err := s.awaitKernel(ctx, actor, id, e.Wake)
	if err != nil {
		return compute.CommandState{}, err
	}
	if cmp.Or(e.Language, c.Language) == "sql" && !namesLanguage.MatchString(e.Code) {
		e.Code = "%sql\n" + e.Code
	}
	// A command that is over before the node's next report still counts as work.
	if _, err := s.Clusters.Rejoin(ctx, actor, c.ClusterID); err != nil {
		return compute.CommandState{}, err
	}
	return s.ask(ctx, c, node.KernelRequest{Command: e.Command, Send: true})
}

func (s *Service) awaitKernel(ctx context.Context, actor access.Actor, id int64, wake bool) (Standing, error) {
	found, err := s.Get(ctx, actor, id)
	if err != nil || found.DriverID != "" {
		return found, err
	}
	changed, cancel := s.Clusters.Changes(found.ClusterID)
	defer cancel()
	for impatient := time.After(patience); ; wake = false {
		c, err := s.Get(ctx, actor, id)
		switch cluster := c.Cluster; {
		case err != nil || c.DriverID != "":
			return c, err
		case c.Lost():
			return c, fault.New(fault.WrongState, "Context %d has ended. Create another. %s", id, c.Ending)
		case !cluster.State.Active() && !wake:
			return c, fault.New(fault.WrongState, "Cluster %s is %s. %s", cluster.ID, cluster.State, cluster.StateMessage)
		case !cluster.State.Active():
			err := s.Log.Change(ctx, audit.Act{Actor: actor, Action: "cluster.start", Target: cluster.ID}, func(tx *store.Tx, _ *audit.Act) error {
				return s.tasks(tx, actor).Prepare(cluster.ID, nil, "a notebook")
			})
			if s.wake(cluster.ID); err != nil {
				return c, err
			}
		}
		select {
		case <-changed:
		case <-impatient:
			return c, fault.New(fault.Unavailable, "Waiting for cluster %s. %s", c.ClusterID, c.Cluster.StateMessage)
		case <-ctx.Done():
			return c, ctx.Err()
		}
	}
}

// Follow returns how a command stands. Given the version that the actor has seen, it waits a while for a later one.
func (s *Service) Follow(ctx context.Context, actor access.Actor, id int64, commandID string, seen int) (compute.CommandState, error) {
	return s.about(ctx, actor, id, node.KernelRequest{Command: compute.Command{ID: commandID}, Seen: seen})
}

// Cancel interrupts a command, or takes it out of the queue.
func (s *Service) Cancel(ctx context.Context, actor access.Actor, id int64, commandID string) error {
	_, err := s.about(ctx, actor, id, node.KernelRequest{Command: compute.Command{ID: commandID}, Cancel: true})
	return err
}

func (s *Service) about(ctx context.Context, actor access.Actor, id int64, request node.KernelRequest) (compute.CommandState, error) {
	c, err := audit.Read(ctx, s.Log, act(actor, "read", id), func(tx *store.Tx) (Standing, error) { return s.own(tx, actor, id) })
	if err != nil {
		return compute.CommandState{}, err
	}
	return s.ask(ctx, c, request)
}

func (s *Service) ask(ctx context.Context, c Standing, request node.KernelRequest) (state compute.CommandState, err error) {
	if request.Program = c.ProgramID; c.DriverID != "" {
		ctx, cancel := context.WithTimeout(ctx, 2*patience)
		defer cancel()
		if state, err = s.Kernels.AskKernel(ctx, c.DriverID, request); err != nil {
			return state, ErrUnanswered
		}
	}
	if state.Status == "" {
		lost := compute.Failure("CommandLost", cmp.Or(c.Ending, "Nothing is known of this command: it never arrived, its Python has been restarted, or it ended long ago."))
		state = compute.CommandState{Status: compute.CommandFailed, Outputs: []compute.CellOutput{lost}}
	}
	return state, nil
}
