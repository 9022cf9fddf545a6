package jobs

import (
	"cmp"
	"errors"
	"slices"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/internal/job"
	"stoker/provisioner/clusters"
	"stoker/provisioner/identity"
	"stoker/store"
)

// accept gives a job new settings, if both their author and the user that it runs as may have them.
func (s *Service) accept(tx *store.Tx, author access.Actor, j *job.Job, fields compute.Fields) error {
	settings, problems := job.Read(fields)
	if len(problems) > 0 {
		return problems.Err()
	}
	problems, j.Settings = settings.Validate(), settings
	former := j.UserID()
	if j.RunAsID = 0; settings.RunAs.User+settings.RunAs.ServicePrincipal != "" {
		named, err := identity.Find(tx, settings.RunAs.User+settings.RunAs.ServicePrincipal, access.User, access.ServicePrincipal)
		if j.RunAsID = named.ID; fault.Is(err, fault.NotFound) {
			return append(problems, fault.Problem{Field: "run_as", Message: err.Error()}).Err()
		} else if err != nil {
			return err
		}
	}
	if !slices.Contains([]int64{former, author.ID}, j.UserID()) && !author.Admin() {
		return author.RequireAdmin("have a job run as somebody else")
	}
	user, err := runAs(tx, j.UserID())
	if err == nil {
		err = s.check(tx, user, settings, &problems)
	}
	if err == nil && user.ID != author.ID && len(problems) == 0 {
		err = s.check(tx, author, settings, &problems)
	}
	return cmp.Or(err, problems.Err())
}

func runAs(tx *store.Tx, id int64) (access.Actor, error) {
	user, err := tx.Actor(id)
	if errors.Is(err, store.ErrNotFound) {
		err = fault.New(fault.Invalid, "The user that the job runs as has been deactivated or deleted. An admin can give it another owner.")
	}
	return user, err
}

// check adds what keeps a user from running the tasks: their files, their clusters and those clusters' policies.
func (s *Service) check(tx *store.Tx, user access.Actor, settings job.Settings, problems *fault.Problems) error {
	tasks, checked := clusters.Tasks{Service: s.Clusters, Tx: tx, User: user, Client: compute.JobsClient}, map[string]bool{}
	var internal error
	note := func(field string, err error) {
		switch {
		case err == nil:
		case fault.Is(err, fault.Internal):
			internal = err
		case len(fault.From(err).Problems) == 0:
			problems.Add(field, "%v", err)
		default:
			for _, problem := range fault.From(err).Problems {
				problems.Add(field+"."+problem.Field, "%s", problem.Message)
			}
		}
	}
	for _, task := range settings.Tasks {
		field := "tasks." + task.Key
		if program := task.OwnProgram(); task.HasFile() && program.Main != "" {
			note(field, attachFiles(tx, user, &program))
		}
		spec, libraries := settings.Compute(task)
		switch key := task.ClusterKey(); {
		case key == "":
			tasks.OnWarehouse = task.Warehouse() != ""
			_, err := tasks.Existing(task.Existing(), settings.Libraries(task))
			note(field+map[bool]string{false: ".existing_cluster_id", true: ".sql_task.warehouse_id"}[tasks.OnWarehouse], err)
		case checked[key] || spec == nil && task.JobClusterKey != "":
		default:
			draft, err := draftOf(tasks, settings, spec)
			if checked[key] = true; err != nil {
				note(field+".compute", err)
			} else {
				note(key, tasks.Check(draft, libraries))
			}
		}
	}
	return internal
}

// draftOf returns a job cluster's spec, or with nil that of serverless compute.
func draftOf(tasks clusters.Tasks, settings job.Settings, spec compute.Fields) (draft compute.Draft, err error) {
	if draft = compute.NewDraft(spec); spec == nil {
		draft.Spec, err = tasks.Serverless(settings.PerformanceTarget == "STANDARD")
	}
	draft.Spec = tagged(settings, draft.Spec)
	return draft, err
}

// tagged gives a job's cluster the tags that it inherits.
func tagged(settings job.Settings, spec compute.Spec) compute.Spec {
	spec.CustomTags = settings.Tags.Under(spec.CustomTags)
	return spec
}
