//go:build chaos && linux

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var seed = flag.Uint64("seed", 1, "picks the faults and their order; the machine still decides what each one finds")

// await is eventually for a machine that also runs many JVMs, so it asks less often and waits longer.
func await(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * patience); !happened(); time.Sleep(200 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// repeat does something in the background, with a pause between, until it is stopped or the test ends.
func repeat(t testing.TB, pause time.Duration, do func()) (stop func()) {
	var running sync.WaitGroup
	stopped := make(chan struct{})
	running.Go(func() {
		for ; ; do() {
			select {
			case <-stopped:
				return
			case <-time.After(pause):
			}
		}
	})
	stop = sync.OnceFunc(func() { close(stopped); running.Wait() })
	t.Cleanup(stop)
	return stop
}

// answered reports whether a call reached a server that lived to accept or refuse it.
func answered(err error) bool { return err == nil || json.Valid([]byte(err.Error())) }

// ledger makes writes, and remembers those that were acknowledged.
type ledger struct {
	*server
	tried  int
	checks []func()
}

// write saves a file, which is a row and a content, or a job, which is only a row.
func (l *ledger) write() (err error) {
	l.tried++
	name := fmt.Sprint("written-", l.tried)
	var job struct {
		ID       int64 `json:"job_id"`
		Settings struct{ Name string }
	}
	var file struct{ Content []byte }
	check := func() {
		require.NoError(l.t, l.call("2.0/workspace/export?format=RAW&path=/Shared/"+name, nil, &file), "an acknowledged file is lost")
		require.Equal(l.t, name, string(file.Content))
	}
	if l.tried%2 == 0 {
		err = l.call("2.0/workspace/import", object{"path": "/Shared/" + name, "format": "RAW", "content": []byte(name)}, nil)
	} else {
		err = l.call("2.2/jobs/create", object{"name": name, "tasks": []object{{"task_key": "a", "new_cluster": object{}, "spark_jar_task": object{"main_class_name": "A"}}}}, &job)
		check = func() {
			require.NoError(l.t, l.call(fmt.Sprint("2.2/jobs/get?job_id=", job.ID), nil, &job), "an acknowledged job is lost")
			require.Equal(l.t, name, job.Settings.Name)
		}
	}
	if err == nil {
		l.checks = append(l.checks, check)
	}
	return err
}

func (l *ledger) check() {
	require.NotEmpty(l.t, l.checks)
	for _, check := range l.checks {
		check()
	}
	l.t.Logf("%d of %d writes were acknowledged, and none of those is lost", len(l.checks), l.tried)
}

// recordingTask notes each execution where every cluster can write. It leaves a process behind, as tasks do.
const recordingTask = `# Databricks notebook source
import os, subprocess, time
with open("/dbfs/executions", "a") as executions:
    executions.write(dbutils.widgets.get("attempt") + "\n")
subprocess.Popen(["sleep", "3600"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
while os.path.exists("/dbfs/hold"):
    time.sleep(0.5)
`

// submitter submits runs of that task.
type submitter struct {
	*server
	runs []int64
}

func (s *server) submitter() *submitter {
	s.write("/Shared/record.py", []byte(recordingTask))
	return &submitter{server: s}
}

// hold keeps tasks from ending, until they are released.
func (s *submitter) hold() (release func()) {
	path := filepath.Join(s.dataDir, "storage", "hold")
	require.NoError(s.t, os.WriteFile(path, nil, 0o644))
	return func() { require.NoError(s.t, os.Remove(path)) }
}

// submit sends a run until a server answers, as a client with an idempotency token does.
func (s *submitter) submit(task object) {
	task["task_key"], task["max_retries"] = "record", 1
	task["notebook_task"] = object{"notebook_path": "/Shared/record.py", "base_parameters": object{"attempt": "{{task.run_id}}"}}
	var run struct {
		ID int64 `json:"run_id"`
	}
	for ; s.t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
		if err := s.call("2.2/jobs/runs/submit", object{"idempotency_token": fmt.Sprint("run-", len(s.runs)), "tasks": []object{task}}, &run); answered(err) {
			if assert.NoError(s.t, err) {
				s.runs = append(s.runs, run.ID)
			}
			return
		}
	}
}

type runInfo struct {
	ID    int64 `json:"run_id"`
	State struct {
		Result  string `json:"result_state"`
		Message string `json:"state_message"`
	}
	Tasks []runInfo
}

func (s *submitter) run(id int64) (run runInfo) {
	require.NoError(s.t, s.call(fmt.Sprint("2.2/jobs/runs/get?run_id=", id), nil, &run), "an acknowledged run is lost")
	return run
}

// executions returns the attempt of each.
func (s *submitter) executions() []string {
	text, _ := os.ReadFile(filepath.Join(s.dataDir, "storage", "executions"))
	return strings.Fields(string(text))
}

// check waits for the runs, and holds what the server says of them against what the tasks have recorded.
func (s *submitter) check() {
	var attempts []runInfo
	for _, id := range s.runs {
		await(s.t, fmt.Sprint("the end of run ", id), func() bool { return s.run(id).State.Result != "" })
		attempts = append(attempts, s.run(id).Tasks...)
	}
	unexplained, succeeded := s.executions(), 0
	for _, attempt := range attempts {
		i := slices.Index(unexplained, strconv.FormatInt(attempt.ID, 10))
		if attempt.State.Result == "SUCCESS" {
			succeeded++
			require.GreaterOrEqual(s.t, i, 0, "attempt %d succeeded without running", attempt.ID)
		}
		if i >= 0 {
			unexplained = slices.Delete(unexplained, i, i+1)
		}
	}
	require.Empty(s.t, unexplained, "attempts ran twice, or belong to a second run of one token")
	require.Positive(s.t, succeeded)
	s.t.Logf("%d runs had %d attempts: %d executed, none twice, and %d succeeded", len(s.runs), len(attempts), len(s.executions()), succeeded)
}
