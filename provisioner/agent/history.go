package agent

import (
	"context"
	"time"

	"stoker/internal/compute"
	"stoker/provisioner/node"
	"stoker/provisioner/spark"
)

// listingPatience is how long a history server may take to find the application in its one log.
const listingPatience = 30 * time.Second

// runHistory serves the Spark UI of one ended run. The node is given no other run's event log.
func (s *Supervisor) runHistory(ctx context.Context, n spark.Node, signals <-chan string) *compute.Termination {
	if err := s.FetchEventLog(ctx, n.EventLogCopy()); err != nil {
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
			appID, err := awaitListing(ctx, n)
			if err != nil {
				return compute.Because(compute.SparkError, "Spark's history server could not read this run's event log.").With(err.Error())
			}
			s.update(func(r *node.Report) { r.Listening, r.Ready, r.AppID = true, true, appID })
		}
	}
}

func awaitListing(ctx context.Context, n spark.Node) (string, error) {
	for deadline := time.Now().Add(listingPatience); ; time.Sleep(50 * time.Millisecond) {
		if appID, err := n.AppID(ctx); err == nil || time.Now().After(deadline) {
			return appID, err
		}
	}
}
