package remote

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stoker/internal/job"
)

func jobsCommand() *cobra.Command {
	var variables, parameters []string
	var noWait bool
	deploy := command("deploy FILE", "Upload the files that a job file names, and create or update its jobs", func(c client, args []string) error {
		values, err := pairs(variables)
		if err != nil {
			return err
		}
		return c.deploy(args[0], values)
	})
	deploy.Flags().StringArrayVar(&variables, "var", nil, "`name=value` of one of the bundle's variables")
	run := jobs.on("run NAME", "Run a job, follow it, and exit with its result", func(c client, id string, _ []string) error {
		values, err := pairs(parameters)
		if err != nil {
			return err
		}
		return c.runJob(id, values, !noWait)
	})
	run.Flags().StringArrayVar(&parameters, "param", nil, "`name=value` of one of the job's parameters")
	run.Flags().BoolVar(&noWait, "no-wait", false, "return once the run is queued")
	return jobs.group("Deploy, run and manage jobs", deploy, run,
		jobs.on("runs NAME", "List a job's latest runs", func(c client, id string, _ []string) error {
			var page struct{ Runs []record }
			if err := c.get(jobs.api+"runs/list", url.Values{"job_id": {id}}, &page); err != nil {
				return err
			}
			return c.print(page.Runs, field("RUN", "run_id"), moment("STARTED", "start_time"), field("STATE", "state.life_cycle_state"), field("RESULT", "state.result_state"))
		}),
		jobs.on("cancel NAME", "Cancel a job's active runs", func(c client, id string, _ []string) error {
			return c.post(jobs.api+"runs/cancel-all", object{"job_id": id}, nil)
		}))
}

func pairs(flags []string) (map[string]string, error) {
	values := map[string]string{}
	for _, flag := range flags {
		name, value, paired := strings.Cut(flag, "=")
		if values[name] = value; !paired {
			return nil, failure(Misused, "%q is not of the form name=value", flag)
		}
	}
	return values, nil
}

// progress is a run, or one of its tasks.
type progress struct {
	ID    int64  `json:"run_id"`
	Task  string `json:"task_key"`
	State struct {
		Phase   job.State  `json:"life_cycle_state"`
		Result  job.Result `json:"result_state"`
		Message string     `json:"state_message"`
	}
	Tasks []progress
}

func (p progress) String() string {
	if p.State.Result != "" {
		return strings.TrimSpace(string(p.State.Result) + " " + p.State.Message)
	}
	return strings.TrimSpace(string(p.State.Phase) + " " + p.State.Message)
}

func (c client) runJob(id string, parameters map[string]string, wait bool) (err error) {
	var run progress
	if err := c.post(jobs.api+"run-now", object{"job_id": id, "job_parameters": parameters, "idempotency_token": rand.Text()}, &run); err != nil {
		return err
	}
	query, out := url.Values{"run_id": {fmt.Sprint(run.ID)}}, c.narration()
	fmt.Fprintf(out, "Run %d: %s/runs/%[1]d\n", run.ID, c.host)
	if told, started := map[int64]string{}, time.Now(); wait {
		err = c.follow(fmt.Sprint("run ", run.ID), func() (bool, error) {
			err := c.get(jobs.api+"runs/get", query, &run)
			for _, task := range run.Tasks {
				if news := task.String(); news != told[task.ID] && task.State.Phase != job.Blocked {
					told[task.ID] = news
					fmt.Fprintf(out, "%6.1f s  %s: %s\n", time.Since(started).Seconds(), task.Task, plain(news))
					c.showOutput(task)
				}
			}
			return run.State.Result != "", err
		})
	}
	if whole := (record{}); err == nil && c.asJSON {
		if err = c.get(jobs.api+"runs/get", query, &whole); err == nil {
			err = c.printJSON(whole)
		}
	}
	if err != nil || !wait {
		return err
	}
	if !run.State.Result.Good() {
		return fmt.Errorf("run %d: %s", run.ID, plain(run.String()))
	}
	fmt.Fprintf(out, "Run %d: %s\n", run.ID, plain(run.String()))
	return nil
}

func (c client) showOutput(task progress) {
	var output struct {
		Logs     string
		Notebook struct{ Result string } `json:"notebook_output"`
	}
	if task.State.Result == "" {
		return
	}
	if err := c.get("2.2/jobs/runs/get-output", url.Values{"run_id": {fmt.Sprint(task.ID)}}, &output); err != nil {
		output.Logs = "Its output could not be read: " + err.Error()
	}
	if output.Notebook.Result != "" {
		output.Logs += "Result: " + output.Notebook.Result
	}
	for line := range strings.Lines(plain(output.Logs)) {
		fmt.Fprintln(c.narration(), "          |", strings.TrimSuffix(line, "\n"))
	}
}
