package agent

import (
	"slices"
	"syscall"
	"time"

	"stoker/internal/compute"
	"stoker/provisioner/node"
	"stoker/provisioner/spark"
)

// Spark replaces a dead executor for ever, so the agent decides when that has become a loop. One bad
// query can cost four executors, since a task is tried four times.
const (
	maxStillborn = 3 // executors in a row that never reached the driver
	maxCrashes   = 8 // within crashWindow
	crashWindow  = time.Minute
)

// crashes holds the times of those within crashWindow.
type crashes []time.Time

// add notes one, and returns how many there are.
func (c *crashes) add() int {
	*c = append(slices.DeleteFunc(*c, func(at time.Time) bool { return time.Since(at) > crashWindow }), time.Now())
	return len(*c)
}

// runWorker runs Spark's worker, and watches the executors that it starts.
func (s *Supervisor) runWorker(n spark.Node, signals <-chan string) *compute.Termination {
	worker, err := s.start(n.WorkerCommand())
	if err != nil {
		return cannotStart(n, err)
	}
	var (
		alive, joined, stillborn int
		executorCrashes          crashes
		drain, draining          = s.draining, false
		perWorker                = n.Blueprint.ExecutorsPerWorker()
	)
	for {
		select {
		case <-s.stopping:
			return nil

		case <-drain:
			drain, draining = nil, true
			worker.signal(syscall.SIGUSR1)

		case <-worker.exited:
			code := compute.NodeUnreachable
			if !s.Report().Ready {
				code = compute.SparkStartupFailure
			}
			return compute.Because(code, "Spark's worker on %s ended (%s).", n.Name, worker.outcome()).
				With(excerpt(n, n.WorkerCommand().Stdout))

		case line := <-signals:
			switch spark.ParseSignal(line) {
			case spark.WorkerJoined:
				s.update(func(r *node.Report) { r.Listening = true })
			case spark.ExecutorLaunched:
				alive++
			case spark.ExecutorJoined:
				joined, stillborn = joined+1, 0
				s.update(func(r *node.Report) { r.Ready = r.Ready || joined >= perWorker })
			case spark.ExecutorEnded:
				exit, hadJoined := spark.ParseExit(line), joined >= alive
				if alive--; hadJoined {
					joined--
				}
				if draining || exit.Killed || exit.Status == "0" {
					break
				}
				if !hadJoined {
					stillborn++
				}
				if stillborn >= maxStillborn*perWorker || executorCrashes.add() >= maxCrashes*perWorker {
					return crashLoop(n, exit)
				}
				if hadJoined {
					s.incident("executor %s %s. Spark starts another and reruns its tasks.", exit.ID, describe(exit))
				}
			default:
			}
		}
		if draining && alive <= 0 {
			s.update(func(r *node.Report) { r.Drained = true })
		}
	}
}

func describe(exit spark.Exit) string {
	switch exit.Status {
	case "":
		return "could not be launched"
	case "52":
		return "ran out of heap memory"
	case "137":
		return "was killed"
	default:
		return "exited with status " + exit.Status
	}
}

func crashLoop(n spark.Node, last spark.Exit) *compute.Termination {
	files := n.Files()
	return compute.Because(compute.SparkError,
		"Executors keep crashing on %s; the last one %s. Check the spark.executor settings and the worker type's memory.", n.Name, describe(last)).
		With(excerpt(n, n.Log("log4j"), files[spark.ExecutorLog(last.ID, "stdout")], files[spark.ExecutorLog(last.ID, "stderr")]))
}
