package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"

	"stoker/provisioner/spark"
)

// process is one that the supervisor started.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	// outgrewNode is set before the memory guard kills it.
	outgrewNode atomic.Bool
}

func (s *Supervisor) start(command spark.Command) (*process, error) {
	cmd := exec.Command(command.Args[0], command.Args[1:]...) //nolint:noctx // stopProcesses ends it gently
	cmd.Env, cmd.Dir, cmd.SysProcAttr = command.Env, command.Dir, childAttributes()
	stdout, err := appendTo(command.Stdout)
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	stderr, err := appendTo(command.Stderr)
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}

	p := &process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the outcome is in ProcessState
		close(p.exited)
	}()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.processes = append(slices.DeleteFunc(s.processes, (*process).ended), p)
	return p, nil
}

// runToEnd runs a command, and returns why it did not succeed. One that outlasts the context is killed.
func (s *Supervisor) runToEnd(ctx context.Context, command spark.Command) error {
	p, err := s.start(command)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		killTree(&ps.Process{Pid: int32(p.cmd.Process.Pid)}) //nolint:gosec // a process id
		<-p.exited
		return context.Cause(ctx)
	case <-p.exited:
	}
	if code := p.cmd.ProcessState.ExitCode(); code > 0 {
		return fmt.Errorf("exit code %d", code)
	} else if code < 0 {
		return errors.New(p.outcome())
	}
	return nil
}

func killTree(root *ps.Process) {
	children, _ := root.Children()
	_ = syscall.Kill(int(root.Pid), syscall.SIGKILL)
	for _, child := range children {
		killTree(child)
	}
}

func appendTo(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// outcome says how an exited process ended, such as "exit status 1" or "signal: killed".
func (p *process) outcome() string { return p.cmd.ProcessState.String() }

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

func (s *Supervisor) started() []*process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.processes)
}

// stopProcesses lets the JVMs shut down, which completes the event log, and kills those that will not.
func (s *Supervisor) stopProcesses() {
	patience := 10 * time.Second
	if s.Training {
		patience = 5 * time.Minute
	}
	s.signalAll(syscall.SIGTERM)
	defer time.AfterFunc(patience, s.Kill).Stop()
	for _, p := range s.started() {
		<-p.exited
	}
}

// Kill ends the JVMs at once.
func (s *Supervisor) Kill() { s.signalAll(syscall.SIGKILL) }

func (s *Supervisor) signalAll(signal syscall.Signal) {
	for _, p := range s.started() {
		p.signal(signal)
	}
}
