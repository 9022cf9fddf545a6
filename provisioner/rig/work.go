package rig

import (
	"errors"

	"github.com/stretchr/testify/require"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/provisioner/contexts"
	"stoker/provisioner/jobs"
)

// Work holds the ids of one of each thing that runs on compute.
type Work struct {
	Warehouse                    string
	Job, Run, Context, Statement int64
}

// JobSettings are those of a job that any user with the entitlement may create, once Work has been called.
const JobSettings = `{"name":"the-job","tasks":[{"task_key":"a","new_cluster":{},"notebook_task":{"notebook_path":"/Shared/n.ipynb"}}]}`

// Work has a user make them, with the context on a cluster.
func (r *Rig) Work(user access.Actor, clusterID string) (w Work) {
	r.t.Helper()
	ctx := r.t.Context()
	var errs [5]error
	r.Write(user, "/Shared/n.ipynb", "")
	w.Job, errs[0] = r.Jobs.Create(ctx, user, Fields(JobSettings))
	w.Run, errs[1] = r.Jobs.RunNow(ctx, user, w.Job, jobs.Request{})
	w.Context, errs[2] = r.Contexts.Attach(ctx, user, contexts.Attachment{ClusterID: clusterID})
	w.Warehouse, errs[3] = r.Warehouses.Create(ctx, user, Fields(`{"name": "the-warehouse"}`))
	w.Statement, errs[4] = r.Warehouses.Execute(ctx, user, w.Warehouse, compute.Query{Text: "select 1"})
	require.NoError(r.t, errors.Join(errs[:]...))
	return w
}
