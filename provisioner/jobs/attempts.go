package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/internal/job"
	"stoker/provisioner/clusters"
	"stoker/store"
)

// roomPatience is how long a run waits for memory, a pool's nodes or a policy's limit, before its task fails.
const roomPatience = time.Hour

// start gets an attempt its cluster, and once that is ready hands its program to the engine. The first
// stands even if the second fails, so that a library which takes a restart is there after one.
func (s *step) start(run *job.Run, a *job.Attempt) error {
	user, err := runAs(s.tx, run.RunAsID)
	task := run.Settings.Task(a.Task)
	tasks := clusters.Tasks{Service: s.Clusters, Tx: s.tx, User: user, OnWarehouse: task.Warehouse() != "", Client: compute.JobsClient}
	if err == nil && a.ClusterID == "" {
		var id string
		held := run.Clusters.Under(nil)
		if err = s.tx.Try(func() (err error) { id, err = s.acquire(tasks, run, task, held); return err }); err == nil {
			a.ClusterID, run.Clusters = id, held
		}
	}
	if err == nil {
		s.touched = append(s.touched, a.ClusterID)
		err = s.tx.Try(func() error { return s.place(tasks, run, a) })
	}
	switch {
	case err == nil || fault.Is(err, fault.Internal):
		return err
	case fault.Is(err, fault.OverLimit) && s.tx.Now.Sub(cmp.Or(a.WaitingSince, s.tx.Now)) < roomPatience:
		a.Message, a.WaitingSince = "Waiting for room. "+err.Error(), cmp.Or(a.WaitingSince, s.tx.Now)
	default:
		a.End(job.Failed, err.Error(), s.tx.Now)
	}
	return nil
}

func (s *step) place(tasks clusters.Tasks, run *job.Run, a *job.Attempt) error {
	task := run.Settings.Task(a.Task)
	program, err := run.Program(*a)
	if err != nil {
		return err
	}
	cluster, engineID, err := tasks.Seat(a.ClusterID, run.Settings.Libraries(task))
	if err != nil {
		return err
	} else if engineID == "" {
		a.Message = "Waiting for its cluster."
		return nil
	}
	beside, err := s.tx.RunningPrograms(engineID)
	if err != nil || !s.Clusters.Catalog.Blueprint(cluster.Spec).HasRoom(program.Kind, beside) {
		a.Message = "Waiting for other tasks on its cluster to end."
		return err
	}
	if task.HasFile() {
		if err := attachFiles(s.tx, tasks.User, &program); err != nil {
			return err
		}
	}
	program.EngineID, run.State = engineID, job.Running
	a.State, a.Message, a.StartedAt, a.EngineID, a.Footprint = job.Running, "", s.tx.Now, engineID, cluster.Footprint
	return s.tx.SaveProgram(program)
}

// acquire returns the cluster of a task: an existing one, the job cluster that its run holds, or a new one.
func (s *step) acquire(tasks clusters.Tasks, run *job.Run, task job.Task, held compute.Settings) (string, error) {
	key := task.ClusterKey()
	if key == "" {
		return task.Existing(), tasks.Prepare(task.Existing(), run.Settings.Libraries(task), "a job")
	}
	if cluster, err := s.tx.Cluster(held[key]); !errors.Is(err, store.ErrNotFound) && (err != nil || cluster.State.Active()) {
		return cluster.ID, err
	}
	spec, libraries := run.Settings.Compute(task)
	draft, err := draftOf(tasks, run.Settings, spec)
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("job-%d-run-%d-%s", run.JobID, run.ID, cmp.Or(task.JobClusterKey, task.EnvironmentKey, task.Key))
	held[key], err = tasks.Create(draft, libraries, name, compute.Settings{compute.JobIDTag: text(run.JobID), compute.RunNameTag: run.Settings.Title()})
	return held[key], err
}

// follow records the end of a running attempt's program, or asks for that end.
func (s *step) follow(a *job.Attempt) error {
	program, err := s.tx.Program(a.ID)
	if err != nil {
		return err
	}
	if program.Outcome == nil {
		if a.Stop == "" || program.Stop {
			return nil
		}
		program.Stop, s.touched = true, append(s.touched, a.ClusterID)
		return s.tx.SaveProgram(program)
	}
	switch failure := program.Outcome.Error; {
	case failure == "":
		a.End(job.Success, "", s.tx.Now)
	case a.Stop != "":
		a.End(a.Stop, map[job.Result]string{job.Canceled: "It was canceled.", job.TimedOut: "It ran past its timeout."}[a.Stop], s.tx.Now)
	default:
		a.End(job.Failed, failure, s.tx.Now)
	}
	output, err := readOutput(s.Clusters.Archive, *a)
	s.touched = append(s.touched, a.ClusterID) // which is no longer busy with it
	return errors.Join(err, s.tx.SaveOutput(a.ID, output), s.tx.DeleteProgram(a.ID))
}
