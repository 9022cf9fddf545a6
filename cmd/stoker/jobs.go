package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"stoker/internal/job"
)

func jobsCommand() *cobra.Command {
	deploy := &cobra.Command{Use: "deploy FILE", Short: "Upload the files that a job file names, and create or update its jobs", Args: cobra.ExactArgs(1)}
	variables := deploy.Flags().StringArray("var", nil, "`name=value` of one of the bundle's variables")
	run := &cobra.Command{Use: "run NAME", Short: "Run a job, follow it, and exit with its result", Args: cobra.ExactArgs(1)}
	parameters := run.Flags().StringArray("param", nil, "`name=value` of one of the job's parameters")
	cmd := &cobra.Command{Use: "jobs", Short: "Deploy and run jobs, on the server at STOKER_HOST with the token in STOKER_TOKEN"}
	cmd.AddCommand(
		withClient(deploy, func(cmd *cobra.Command, args []string, c client) error {
			values, err := pairs(*variables)
			if err != nil {
				return err
			}
			return c.deploy(cmd.OutOrStdout(), args[0], values)
		}),
		withClient(run, func(cmd *cobra.Command, args []string, c client) error {
			values, err := pairs(*parameters)
			if err != nil {
				return err
			}
			return c.runJob(cmd.OutOrStdout(), args[0], values)
		}),
	)
	return cmd
}

func pairs(flags []string) (map[string]string, error) {
	values := map[string]string{}
	for _, flag := range flags {
		name, value, paired := strings.Cut(flag, "=")
		if values[name] = value; !paired {
			return nil, fmt.Errorf("%q is not of the form name=value", flag)
		}
	}
	return values, nil
}

type listedJob struct {
	ID       int64  `json:"job_id"`
	Creator  string `json:"creator_user_name"`
	Settings struct {
		Name       string
		Deployment struct {
			Path string `json:"metadata_file_path"` // ends in its key in the bundle
		}
	}
}

// jobs returns the jobs of a name, or with none all.
func (c client) jobs(name string) (all []listedJob, err error) {
	for query := (url.Values{"name": {name}, "limit": {"100"}}); ; {
		var page struct {
			Jobs []listedJob
			Next string `json:"next_page_token"`
		}
		err := c.get("2.2/jobs/list", query, &page)
		if all = append(all, page.Jobs...); err != nil || page.Next == "" {
			return all, err
		}
		query.Set("page_token", page.Next)
	}
}

// findJob takes a name, a key in a bundle, or an id. Of several jobs it takes the user's own.
func (c client) findJob(name string) (int64, error) {
	found, err := c.jobs(name)
	if err == nil && len(found) == 0 {
		found, err = c.jobs("")
	}
	found = slices.DeleteFunc(found, func(j listedJob) bool {
		return !strings.EqualFold(j.Settings.Name, name) && path.Base(j.Settings.Deployment.Path) != name && strconv.FormatInt(j.ID, 10) != name
	})
	if err == nil && len(found) > 1 {
		var user string
		user, err = c.userName()
		if own := slices.DeleteFunc(slices.Clone(found), func(j listedJob) bool { return j.Creator != user }); len(own) > 0 {
			found = own
		}
	}
	switch {
	case err != nil:
		return 0, err
	case len(found) == 0:
		return 0, fmt.Errorf("you can see no job named %q", name)
	case len(found) > 1:
		return 0, fmt.Errorf("%d jobs are named %q; give the id of one, such as %d", len(found), name, found[0].ID)
	}
	return found[0].ID, nil
}

// progress is a run, or one of its tasks.
type progress struct {
	ID    int64  `json:"run_id"`
	Task  string `json:"task_key"`
	Page  string `json:"run_page_url"`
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

const (
	followInterval = 100 * time.Millisecond
	followPatience = 10 * time.Minute // with a server that is away
)

func (c client) runJob(out io.Writer, name string, parameters map[string]string) error {
	id, err := c.findJob(name)
	if err != nil {
		return err
	}
	var run progress
	if err := c.post("2.2/jobs/run-now", object{"job_id": id, "job_parameters": parameters, "idempotency_token": rand.Text()}, &run); err != nil {
		return err
	}
	fmt.Fprintf(out, "Run %d: %s/runs/%[1]d\n", run.ID, c.host)
	told, started, heard := map[int64]string{}, time.Now(), time.Now()
	for run.State.Result == "" {
		time.Sleep(min(followInterval+time.Since(started)/100, 2*time.Second))
		err := c.get("2.2/jobs/runs/get", url.Values{"run_id": {fmt.Sprint(run.ID)}}, &run)
		if _, away := errors.AsType[unreachable](err); c.ctx.Err() != nil {
			return fmt.Errorf("stopped following run %d, which goes on", run.ID)
		} else if away && time.Since(heard) < followPatience {
			continue
		} else if heard = time.Now(); err != nil {
			return err
		}
		for _, task := range run.Tasks {
			if news := task.String(); news != told[task.ID] && task.State.Phase != job.Blocked {
				told[task.ID] = news
				fmt.Fprintf(out, "%6.1f s  %s: %s\n", time.Since(started).Seconds(), task.Task, plain(news))
				c.showOutput(out, task)
			}
		}
	}
	if !run.State.Result.Good() {
		return fmt.Errorf("run %d: %s", run.ID, plain(run.String()))
	}
	fmt.Fprintf(out, "Run %d: %s\n", run.ID, plain(run.String()))
	return nil
}

func (c client) showOutput(out io.Writer, task progress) {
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
		fmt.Fprintln(out, "          |", strings.TrimSuffix(line, "\n"))
	}
}

// plain keeps users' text from steering the terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.IsControl(r) {
			return -1
		}
		return r
	}, text)
}
