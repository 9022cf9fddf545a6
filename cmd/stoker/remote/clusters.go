package remote

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stoker/internal/compute"
)

func clustersCommand() *cobra.Command {
	var noWait bool
	settle := func(c client, id string, starts bool) error {
		if !noWait {
			if err := c.awaitCluster(id, starts); err != nil {
				return err
			}
		}
		return clusters.show(c, id)
	}
	act := func(use, call, short string) *cobra.Command {
		return clusters.on(use, short, func(c client, id string, args []string) error {
			request := object{"cluster_id": id}
			for _, size := range args {
				if least, most, ranged := strings.Cut(size, "-"); ranged {
					request["autoscale"] = object{"min_workers": least, "max_workers": most}
				} else {
					request["num_workers"] = size
				}
			}
			if err := c.post(clusters.api+call, request, nil); err != nil {
				return err
			}
			return settle(c, id, strings.HasSuffix(call, "start"))
		})
	}
	changes := append(clusters.fromFile(settle),
		act("start NAME", "start", "Start a cluster"), act("restart NAME", "restart", "Restart a cluster"),
		act("terminate NAME", "delete", "Stop a cluster, and keep its spec"), act("resize NAME WORKERS", "resize", "Give a cluster so many workers, or a range such as 1-8"),
		act("pin NAME", "pin", "Keep a cluster listed, and from deletion"), act("unpin NAME", "unpin", "Undo pin"))
	for _, cmd := range changes {
		cmd.Flags().BoolVar(&noWait, "no-wait", false, "return before the cluster has settled")
	}
	return clusters.group("Manage clusters", append(changes, eventsCommand(), logsCommand())...)
}

// awaitCluster tells of a cluster's progress until it has settled. It fails if one that was on its way up terminates.
func (c client) awaitCluster(id string, rising bool) error {
	told, started := "", time.Now()
	return c.follow("cluster "+id, func() (bool, error) {
		cluster, err := clusters.get(c, id)
		state, message := compute.State(cluster.text("state")), plain(cluster.text("state_message"))
		switch rising = rising || state.Active(); {
		case err != nil || state == compute.Running:
			return true, err
		case state == compute.Terminated && rising:
			return true, fmt.Errorf("cluster %s terminated: %s", id, strings.TrimSpace(message+"\n"+plain(cluster.text("termination_reason.parameters.output"))))
		case state != compute.Terminated && message != told:
			told = message
			fmt.Fprintf(c.progress, "%6.1f s  %s: %s\n", time.Since(started).Seconds(), state, message)
		}
		return state == compute.Terminated, nil
	})
}

func eventsCommand() *cobra.Command {
	var limit int
	cmd := clusters.on("events NAME", "Show a cluster's latest events", func(c client, id string, _ []string) error {
		var page struct{ Events []record }
		if err := c.post(clusters.api+"events", object{"cluster_id": id, "limit": limit}, &page); err != nil {
			return err
		}
		slices.Reverse(page.Events)
		return c.print(page.Events, moment("TIME", "timestamp"), field("TYPE", "type"), field("MESSAGE", "details.message"))
	})
	cmd.Flags().IntVar(&limit, "limit", 50, "how many, up to 500")
	return cmd
}

func logsCommand() *cobra.Command {
	var node, name string
	var follow bool
	cmd := clusters.on("logs NAME", "Print the end of a log of a cluster's latest run", func(c client, id string, _ []string) error {
		return c.printLog(id, node, name, follow)
	})
	cmd.Flags().StringVar(&node, "node", "driver", "such as worker-1")
	cmd.Flags().StringVar(&name, "log", "log4j", "such as stdout or stderr")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the cluster terminates")
	return cmd
}

// findLog returns the query that reads a log of the latest run, or says which that has.
func (c client) findLog(id, node, name string) (url.Values, error) {
	logs, err := c.list("stoker/clusters/logs", url.Values{"cluster_id": {id}}, "logs")
	told := "the run has no such log. It has:"
	for _, log := range logs {
		if log.text("node") == node && log.text("name") == name {
			return url.Values{"cluster_id": {id}, "run_id": {log.text("run_id")}, "node": {node}, "name": {name}}, nil
		}
		told += "\n  --node " + log.text("node") + " --log " + log.text("name")
	}
	return nil, cmp.Or(err, failure(missing, "%s", plain(told)))
}

func (c client) printLog(id, node, name string, follow bool) error {
	var query url.Values
	var startedAt string
	return c.follow("the cluster", func() (bool, error) {
		cluster, err := clusters.get(c, id) // first, so that its last lines are not missed
		state := compute.State(cluster.text("state"))
		if err == nil && (query == nil || cluster.text("last_restarted_time") != startedAt) {
			startedAt = cluster.text("last_restarted_time")
			if query, err = c.findLog(id, node, name); ExitCode(err) == missing && follow && state.Starting() {
				return false, nil
			}
		}
		var excerpt struct {
			Text    string
			Next    int64
			Skipped bool
		}
		if err == nil {
			err = c.get("stoker/clusters/logs/read", query, &excerpt)
		}
		if err != nil {
			return false, err
		}
		if excerpt.Skipped {
			fmt.Fprintln(c.progress, "(Earlier lines are left out. The console has the whole log.)")
		}
		fmt.Fprint(c.out, plain(excerpt.Text))
		query.Set("after", fmt.Sprint(excerpt.Next))
		return !follow || state == compute.Terminated, nil
	})
}
