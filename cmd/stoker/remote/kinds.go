package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stoker/internal/bundle"
	"stoker/internal/compute"
	"stoker/internal/fault"
)

// kind is a kind of object that the API lists, gets, creates, edits and deletes in the same way.
type kind struct {
	noun, plural       string
	api, listField     string
	idField, nameField string
	listing            url.Values
	deletion           string
	columns            []column
}

var (
	clusters = kind{
		"cluster", "clusters", "2.1/clusters/", "clusters", "cluster_id", "cluster_name", url.Values{"page_size": {"1000"}}, "permanent-delete",
		[]column{field("STATE", "state"), {"WORKERS", workers}, field("NODE TYPE", "node_type_id"), field("RUNTIME", "spark_version"), field("CREATOR", "creator_user_name")},
	}
	pools = kind{
		"pool", "pools", "2.0/instance-pools/", "instance_pools", "instance_pool_id", "instance_pool_name", nil, "delete",
		[]column{field("NODE TYPE", "node_type_id"), field("IDLE", "stats.idle_count"), field("PENDING", "stats.pending_idle_count"), field("USED", "stats.used_count")},
	}
	policies = kind{"policy", "policies", "2.0/policies/clusters/", "policies", "policy_id", "name", nil, "delete", []column{field("DESCRIPTION", "description")}}
	jobs     = kind{
		"job", "jobs", "2.2/jobs/", "jobs", "job_id", "settings.name", url.Values{"limit": {"100"}}, "delete",
		[]column{field("SCHEDULE", "settings.schedule.quartz_cron_expression"), field("RUNS AS", "run_as_user_name")},
	}
)

func workers(cluster record) string {
	return cmp.Or(cluster.text("num_workers"), cluster.text("autoscale.min_workers")+"-"+cluster.text("autoscale.max_workers"))
}

func (k kind) all(c client, filters url.Values) ([]record, error) {
	query := url.Values{}
	maps.Copy(query, k.listing)
	maps.Copy(query, filters)
	return c.list(k.api+"list", query, k.listField)
}

func (k kind) get(c client, id string) (found record, err error) {
	err = c.get(k.api+"get", url.Values{k.idField: {id}}, &found)
	return found, err
}

// find returns the id of what has an id, or else a name or as a job a key in its bundle. Of several it takes those
// that are spelt just so, and then the user's own.
func (k kind) find(c client, name string) (string, error) {
	if byID, err := k.get(c, name); err == nil && byID.text(k.idField) == name {
		return name, nil
	}
	found, err := k.all(c, url.Values{"filter_by.name": {name}, "filter_by.include_older": {"true"}, "name_or_key": {name}})
	hasKey := func(r record) bool {
		return path.Base(r.text("settings.deployment.metadata_file_path")) == name && name != "."
	}
	found = slices.DeleteFunc(found, func(r record) bool { return !strings.EqualFold(r.text(k.nameField), name) && !hasKey(r) })
	prefer := func(wanted func(record) bool) {
		if slices.ContainsFunc(found, wanted) {
			found = slices.DeleteFunc(found, func(r record) bool { return !wanted(r) })
		}
	}
	if prefer(func(r record) bool { return r.text(k.nameField) == name || hasKey(r) }); err == nil && len(found) > 1 {
		var user string
		user, err = c.userName()
		prefer(func(r record) bool { return r.text("creator_user_name") == user })
	}
	switch {
	case err != nil:
		return "", err
	case len(found) == 0 || name == "":
		return "", failure(missing, "you can see no %s named %q", k.noun, name)
	case len(found) > 1:
		return "", failure(Misused, "%d %s are named %q; give the id of one, such as %s", len(found), k.plural, name, found[0].text(k.idField))
	}
	return found[0].text(k.idField), nil
}

func (k kind) table(c client, records ...record) error {
	return c.print(records, append([]column{field("ID", k.idField), field("NAME", k.nameField)}, k.columns...)...)
}

// show prints one as it is now, and says which of its settings have no effect.
func (k kind) show(c client, id string) error {
	found, err := k.get(c, id)
	if err != nil {
		return err
	} else if c.asJSON {
		return c.printJSON(found)
	}
	c.noteNoEffect(found)
	return k.table(c, found)
}

func (c client) noteNoEffect(r record) {
	var notes fault.Problems
	_ = json.Unmarshal(r["no_effect"], &notes)
	for _, note := range notes {
		fmt.Fprintln(c.progress, "No effect:", plain(note.String()))
	}
}

// on returns a command whose first argument names one of the kind.
func (k kind) on(use, short string, run func(c client, id string, args []string) error) *cobra.Command {
	cmd := command(use, short, func(c client, args []string) error {
		id, err := k.find(c, args[0])
		if err != nil {
			return err
		}
		return run(c, id, args[1:])
	})
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		if c, err := connect(cmd); err == nil {
			var cancel func()
			c.ctx, cancel = context.WithTimeout(c.ctx, 3*time.Second)
			defer cancel()
			all, _ := k.all(c, nil)
			for _, r := range all {
				names = append(names, plain(cmp.Or(r.text(k.nameField), r.text(k.idField))))
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return cmd
}

func (k kind) group(short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: k.plural, Short: short}
	cmd.AddCommand(append(commands,
		command("list", "List the "+k.plural, func(c client, _ []string) error {
			all, err := k.all(c, nil)
			if err != nil {
				return err
			}
			return k.table(c, all...)
		}),
		k.on("get NAME", "Show a "+k.noun, func(c client, id string, _ []string) error { return k.show(c, id) }),
		k.on("delete NAME", "Delete a "+k.noun+" for good", func(c client, id string, _ []string) error {
			return c.post(k.api+k.deletion, object{k.idField: id}, nil)
		}),
	)...)
	return cmd
}

// showSaved is show, for fromFile.
func (k kind) showSaved(c client, id string, _ bool) error { return k.show(c, id) }

// fromFile returns the commands that create and edit one. Each ends with then.
func (k kind) fromFile(then func(c client, id string, starts bool) error) []*cobra.Command {
	return []*cobra.Command{
		command("create FILE", "Create a "+k.noun+" from JSON or YAML; - is standard input", func(c client, args []string) error {
			var created record
			fields, err := readFields(args[0])
			if err == nil {
				err = c.post(k.api+"create", fields, &created)
			}
			if err != nil {
				return err
			}
			return then(c, created.text(k.idField), record(fields).text("no_start") != "true")
		}),
		k.on("edit NAME FILE", "Replace a "+k.noun+"'s settings with a file's", func(c client, id string, args []string) error {
			fields, err := readFields(args[0])
			if err != nil {
				return err
			}
			fields.Set(k.idField, id)
			if err := c.post(k.api+"edit", fields, nil); err != nil {
				return err
			}
			return then(c, id, false)
		}),
	}
}

func readFields(name string) (fields compute.Fields, err error) {
	file := os.Stdin
	if name != "-" {
		if file, err = os.Open(name); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	text, err := io.ReadAll(io.LimitReader(file, bundle.MaxBytes+1))
	if err == nil {
		fields, err = bundle.Fields(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return fields, nil
}
