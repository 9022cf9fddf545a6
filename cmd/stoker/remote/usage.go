package remote

import (
	"encoding/json"
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/cobra"
)

func usageCommand() *cobra.Command {
	var by, from, to string
	cmd := command("usage", "Show what compute has cost", func(c client, _ []string) error {
		query := url.Values{"by": {by}}
		for _, bound := range []struct {
			typed, parameter string
			daysLater        int
		}{{from, "start_time", 0}, {to, "end_time", 1}} {
			if day, err := time.Parse(time.DateOnly, bound.typed); err == nil {
				query.Set(bound.parameter, fmt.Sprint(day.AddDate(0, 0, bound.daysLater).UnixMilli()))
			} else if bound.typed != "" {
				return failure(Misused, "%q is not a day such as 2027-01-31", bound.typed)
			}
		}
		var report record
		if err := c.get("stoker/usage", query, &report); err != nil {
			return err
		} else if c.asJSON {
			return c.printJSON(report)
		}
		var groups []record
		if err := json.Unmarshal(report["groups"], &groups); err != nil {
			return err
		}
		return c.print(append(groups, record{"name": []byte(`"Total"`), "total": report["total"]}),
			field("NAME", "name"), amount("NODE HOURS", "total.node_hours"), amount("DBUS", "total.dbus"), amount("IDLE COST", "total.idle_cost"), amount("COST", "total.total_cost"))
	})
	cmd.Flags().StringVar(&by, "by", "cluster", "cluster, user, job, pool, workload, node_type or tag:KEY")
	cmd.Flags().StringVar(&from, "from", "", "the first `day`, in UTC (default 30 days before the end)")
	cmd.Flags().StringVar(&to, "to", "", "the last `day` (default today)")
	return cmd
}
