package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"stoker/internal/compute"
	"stoker/internal/notify"
	"stoker/provisioner/node"
	"stoker/provisioner/spark"
)

// mostStatements run at once on a warehouse. Others wait their turn.
const mostStatements = 10

// followPrograms runs each assigned program once.
func (s *Supervisor) followPrograms(ctx context.Context) {
	assigned, cancel := s.assigned.Subscribe(notify.Any)
	defer cancel()
	turns := semaphore.NewWeighted(mostStatements)
	run := func(ctx context.Context, n spark.Node, p compute.Program) error {
		if p.Kind == compute.StatementProgram {
			if err := turns.Acquire(ctx, 1); err != nil {
				return err
			}
			defer turns.Release(1)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return s.runProgram(ctx, n, p)
	}

	begun, stops := map[int64]bool{}, map[int64]context.CancelFunc{}
	for {
		n := s.Spark()
		for _, p := range n.Programs {
			if !begun[p.ID] {
				programCtx, stop := context.WithCancel(ctx)
				if begun[p.ID], stops[p.ID] = true, stop; p.Stop {
					stop()
				}
				go func() {
					if err := run(programCtx, n, p); err == nil || ctx.Err() == nil { // the server knows better why an engine ended
						s.conclude(p, err)
					}
				}()
			}
		}
		for id, stop := range stops {
			if !slices.ContainsFunc(n.Programs, func(p compute.Program) bool { return p.ID == id && !p.Stop }) {
				stop()
				delete(stops, id)
			}
		}
		select {
		case <-assigned:
		case <-ctx.Done():
			return
		}
	}
}

// conclude reports an outcome once the server has the program's logs, and drops those that it has recorded.
func (s *Supervisor) conclude(p compute.Program, err error) {
	if p.Kind != compute.StatementProgram {
		s.flushLogs()
	}
	n, outcomes := s.Spark(), map[int64]compute.Outcome{p.ID: {}}
	if err != nil {
		outcomes[p.ID] = compute.Outcome{Error: fmt.Sprintf("%.2000s", newRedactor(n).text(err.Error()))}
	}
	s.update(func(r *node.Report) {
		for id, earlier := range r.Outcomes {
			if slices.ContainsFunc(s.assignment.Programs, func(p compute.Program) bool { return p.ID == id }) {
				outcomes[id] = earlier
			}
		}
		r.Outcomes = outcomes
	})
}

func (s *Supervisor) runProgram(ctx context.Context, n spark.Node, p compute.Program) error {
	dir := n.ProgramDir(p.ID)
	defer os.RemoveAll(string(dir))
	if err := s.fetchProgram(ctx, dir, p); err != nil {
		return fmt.Errorf("fetch its files: %w", err)
	}
	if p.Kind.Submitted() {
		return s.runApplication(ctx, n, p)
	}

	session := n.NewSession()
	session.User = fmt.Sprint("task-", p.ID)
	defer func() { // which ends its queries and streams
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		_ = session.Release(ctx)
	}()
	if err := session.Seed(ctx, n.ProgramSettings(p)); err != nil {
		return err
	}
	if p.Kind == compute.StatementProgram {
		return s.runStatement(ctx, dir, session, p)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", dir.Socket())
	if err != nil {
		return err
	}
	defer listener.Close()
	go s.serveSecrets(ctx, listener, p.ID)
	command, err := n.NotebookCommand(p, session)
	if err != nil {
		return err
	} else if p.Kind == compute.KernelProgram {
		return s.kernel(p.ID).run(ctx, dir, command, p.Notice)
	}
	return s.runTask(ctx, dir, command)
}

func (s *Supervisor) runApplication(ctx context.Context, n spark.Node, p compute.Program) error {
	if err := s.pickPorts(&n.Ports.UI); err != nil {
		return err
	}
	command, err := n.ApplicationCommand(p)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.taskUIs[p.ID] = n.Ports.UI
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.taskUIs, p.ID)
	}()
	return s.runTask(ctx, n.ProgramDir(p.ID), command)
}

// applications returns the UI ports of the submitted programs that are running.
func (s *Supervisor) applications() map[int64]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.taskUIs)
}

func (s *Supervisor) runTask(ctx context.Context, dir spark.ProgramDir, command spark.Command) error {
	err := s.runToEnd(ctx, command)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return errors.New(cmp.Or(node.ReadEnd(dir.ErrorFile()), fmt.Sprintf("It failed (%v). Its output may say why.", err)))
}

// runStatement returns once the server has its rows.
func (s *Supervisor) runStatement(ctx context.Context, dir spark.ProgramDir, session *spark.Session, p compute.Program) error {
	rows, err := os.Create(filepath.Join(dir.Files(), "rows"))
	if err != nil {
		return err
	}
	defer rows.Close()
	outcome := node.Outcome{Program: p.ID}
	if outcome.Result, err = session.Execute(ctx, *p.Query, rows); err != nil {
		return err
	}
	for _, chunk := range outcome.Result.Chunks {
		outcome.Size += chunk.Bytes
	}
	return s.server.upload(ctx, outcome, rows)
}

// fetchProgram also archives the files, for executors to import from.
func (s *Supervisor) fetchProgram(ctx context.Context, dir spark.ProgramDir, p compute.Program) error {
	if err := os.MkdirAll(dir.Files(), 0o700); err != nil {
		return err
	}
	for name, digest := range p.Files {
		path := filepath.Join(dir.Files(), name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), s.server.download(ctx, digest, path)); err != nil {
			return err
		}
	}
	archive, err := pack(dir.Files())
	return errors.Join(err, archive.Close())
}
