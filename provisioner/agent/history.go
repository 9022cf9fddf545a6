package agent

import (
	"context"
	"time"

	"stoker/internal/compute"
	"stoker/provisioner/node"
	"stoker/provisioner/spark"
)

// listingPatience is how long a history server may take to find the applications in its logs.
const listingPatience = 30 * time.Second

// runHistory serves the Spark UI of one ended run. The node is given no other run's event log.
func (s *Supervisor) runHistory(ctx context.Context, n spark.Node, signals <-chan string) *compute.Termination {
	fetched := map[string]bool{}
	if err := s.FetchEventLogs(ctx, func(name string) string { fetched[name] = true; return n.EventLogCopy(name) }); err != nil {
		return cannotStart(n, err)
	}
	server, err := s.start(n.HistoryCommand())
	if err != nil {
		return cannotStart(n, err)
	}
	for {
		select {
		case <-s.stopping:
			return nil
		case <-server.exited:
			return compute.Because(compute.SparkError, "Spark's history server ended (%s).", server.outcome()).
				With(excerpt(n, n.HistoryCommand().Stdout))
		case line := <-signals:
			if spark.ParseSignal(line) != spark.HistoryUp {
				continue
			}
			apps, err := awaitListing(ctx, n, len(fetched))
			if err != nil {
				return compute.Because(compute.SparkError, "Spark's history server could not read this run's event log.").With(err.Error())
			}
			s.update(func(r *node.Report) { r.Listening, r.Ready, r.Apps = true, true, apps })
		}
	}
}

func awaitListing(ctx context.Context, n spark.Node, logs int) (map[string]string, error) {
	for deadline := time.Now().Add(listingPatience); ; time.Sleep(50 * time.Millisecond) {
		if apps, err := n.Apps(ctx); len(apps) >= logs || time.Now().After(deadline) {
			return apps, err
		}
	}
}
