package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"syscall"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"

	"stoker/internal/compute"
	"stoker/internal/notify"
	"stoker/provisioner/jupyter"
	"stoker/provisioner/node"
	"stoker/provisioner/spark"
)

// kernel runs a context's commands in turn, in a Python process that is started anew if it dies.
type kernel struct {
	commands
	supervisor *Supervisor
	programID  int64
}

// kernel returns a program's, which takes commands even before it has started.
func (s *Supervisor) kernel(programID int64) *kernel {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kernels[programID] == nil {
		s.kernels[programID] = &kernel{supervisor: s, programID: programID}
	}
	return s.kernels[programID]
}

// longestWait is how long a request for news is held when there is none.
const longestWait = 15 * time.Second

// serveKernel answers one of the server's requests.
func (s *Supervisor) serveKernel(ctx context.Context, stream *node.Stream) {
	var request node.KernelRequest
	if stream.Receive(&request) != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	state := s.kernel(request.Program).answer(ctx, request)
	secrets := newRedactor(s.Spark())
	for i, output := range state.Outputs {
		state.Outputs[i] = secrets.output(output)
	}
	_ = stream.Send(state)
}

// run serves until the context ends.
func (k *kernel) run(ctx context.Context, dir spark.ProgramDir, launch spark.Command, notice string) error {
	k.change(func() { k.notice = notice })
	changed, cancel := k.changes.Subscribe(notify.Any)
	defer cancel()
	defer k.close()
	defer k.report(nil)
	for {
		if err := k.live(ctx, dir, launch, changed); err == nil {
			continue // it asked to be restarted
		} else if ctx.Err() == nil {
			k.died(err)
			k.report(&compute.Kernel{})
		}
		for !k.busy() || ctx.Err() != nil {
			select {
			case <-changed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

const measureInterval = 5 * time.Second

// live is the life of one process.
func (k *kernel) live(ctx context.Context, dir spark.ProgramDir, launch spark.Command, changed <-chan struct{}) error {
	connection := jupyter.NewConnection(dir.KernelSockets())
	if err := writeJSON(dir.ConnectionFile(), connection); err != nil {
		return err
	}
	p, err := k.supervisor.start(launch)
	if err != nil {
		return err
	}
	pid := int32(p.cmd.Process.Pid) //nolint:gosec // a process id
	ctx, end := context.WithCancelCause(ctx)
	go func() {
		if <-p.exited; p.outgrewNode.Load() {
			end(errors.New("its node ran out of memory"))
		}
		end(errors.New(p.outcome()))
	}()
	defer func() {
		if !p.ended() {
			killTree(&ps.Process{Pid: pid})
		}
		<-p.exited
	}()
	k.report(&compute.Kernel{Busy: true})
	client, err := jupyter.Dial(ctx, connection)
	if err != nil {
		return fmt.Errorf("it did not start: %w\n%s", cmp.Or(context.Cause(ctx), err), excerpt(k.supervisor.Spark(), launch.Stdout))
	}

	ticker := time.NewTicker(measureInterval)
	defer ticker.Stop()
	for memory := ownShare(pid); ; {
		if next, interrupt := k.due(); interrupt {
			p.signal(syscall.SIGINT)
		} else if next != nil {
			if err := errors.Join(writeJSON(dir.ParametersFile(), next.Parameters), client.Execute(next.ID, next.Code)); err != nil {
				return err
			}
		}
		k.report(&compute.Kernel{Busy: k.busy(), MemoryMB: int(memory >> 20)})
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		case <-ticker.C:
			memory = ownShare(pid)
		case message := <-client.Messages:
			if k.record(message) && os.Remove(dir.RestartFile()) == nil {
				return nil
			}
		}
	}
}

// report tells the server how the kernel stands, or with nil that it has gone.
func (k *kernel) report(state *compute.Kernel) {
	k.supervisor.update(func(r *node.Report) {
		kernels := map[int64]compute.Kernel{}
		maps.Copy(kernels, r.Kernels)
		if delete(kernels, k.programID); state != nil {
			kernels[k.programID] = *state
		}
		r.Kernels = kernels
	})
}

func writeJSON(path string, value any) error {
	text, _ := json.Marshal(value)
	return os.WriteFile(path, text, 0o600)
}
