package handlers_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/provisioner/node"
	"stoker/provisioner/rig"
)

// addWork gives the manager a job with a failed run, a context, and a warehouse with a statement that has its rows.
func (f *fixture) addWork() {
	w, ctx := f.Work(f.Actor("manager"), f.cluster.ID), f.t.Context()
	for i, name := range []string{"attacher", "restarters"} {
		f.Grant(access.Jobs, fmt.Sprint(w.Job), name, access.Jobs.Levels[i])
		f.Grant(access.Warehouses, w.Warehouse, name, access.CanUse)
	}
	require.Eventually(f.t, func() bool {
		for _, p := range f.Programs() {
			if p.Kind == compute.StatementProgram {
				require.NoError(f.t, f.Listener().Answered(ctx, node.Peer{ClusterID: w.Warehouse, Node: compute.Node{EngineID: p.EngineID}}, node.Outcome{Program: p.ID}, strings.NewReader("")))
			} else if p.Kind != compute.KernelProgram {
				f.End(p, "broken")
			}
		}
		run, _ := f.Jobs.GetRun(ctx, f.Admin, w.Run)
		statement, _ := f.Warehouses.Statement(ctx, f.Actor("manager"), w.Statement, 0)
		return run.Ended() && statement.Ended()
	}, 20*time.Second, 5*time.Millisecond)
	f.known("{job}", fmt.Sprint(w.Job), "{jobrun}", fmt.Sprint(w.Run), "{context}", fmt.Sprint(w.Context), "{warehouse}", w.Warehouse, "{statement}", fmt.Sprint(w.Statement))
}

func workRows() []row {
	const job, run, share = ` {"job_id": {job}`, ` {"run_id": {jobrun}}`, ` {"access_control_list": [{"user_name": "victim", "permission_level": "CAN_MANAGE"}]}`
	const notebook, command = "?path=/Shared/n.ipynb", ` {"contextId": "{context}", "commandId": "c"}`
	all := []row{
		{stranger, "GET /jobs"}, {stranger, "WS /jobs"}, {stranger, "GET /runs"}, {stranger, "WS /runs"}, {stranger, "GET /jobs/new"},
		{attacher, "GET /jobs/new?clone={job}"}, {stranger, "POST /jobs/new action=yaml"},
		{attacher, "GET /jobs/{job}"}, {attacher, "WS /jobs/{job}"}, {attacher, "GET /jobs/{job}/run"}, {restarter, "POST /jobs/{job}/run"},
		{manager, "GET /jobs/{job}/edit"}, {manager, "POST /jobs/{job}/edit view=yaml&text=" + rig.JobSettings},
		{manager, "POST /jobs/{job}/pause"}, {manager, "POST /jobs/{job}/delete"}, {manager, "PUT /api/2.0/permissions/jobs/{job}" + share},
		{attacher, "GET /runs/{jobrun}"}, {attacher, "WS /runs/{jobrun}"}, {restarter, "POST /runs/{jobrun}/cancel"}, {restarter, "POST /runs/{jobrun}/repair"},

		{attacher, "GET /api/2.0/policies/jobs/get-compliance?job_id={job}"}, {attacher, "GET /api/2.0/policies/jobs/list-compliance?policy_id={policy}"},
		{manager, "POST /api/2.0/policies/jobs/enforce-compliance" + job + "}"},

		{stranger, "GET /warehouses"}, {stranger, "WS /warehouses"}, {attacher, "GET /warehouses/new"},
		{manager, "POST /warehouses/new name=new&cluster_size=2X-Small&max_num_clusters=1&auto_stop_mins=1"}, {manager, "GET /warehouses/{warehouse}/edit"},
		{manager, "POST /warehouses/{warehouse}/edit name=new&cluster_size=2X-Small&max_num_clusters=1&auto_stop_mins=1"},
		{attacher, "POST /warehouses/{warehouse}/start"}, {manager, "POST /warehouses/{warehouse}/stop"}, {manager, "POST /warehouses/{warehouse}/delete"},
		{stranger, "GET /api/2.0/sql/warehouses"}, {manager, `POST /api/2.0/sql/warehouses {"name": "new"}`}, {attacher, "GET /api/2.0/sql/warehouses/{warehouse}"},
		{attacher, "POST /api/2.0/sql/warehouses/{warehouse}/start"}, {manager, "POST /api/2.0/sql/warehouses/{warehouse}/stop"},
		{manager, "POST /api/2.0/sql/warehouses/{warehouse}/edit {}"}, {manager, "DELETE /api/2.0/sql/warehouses/{warehouse}"},
		{manager, "GET /api/2.0/permissions/sql/warehouses/{warehouse}"}, {attacher, "GET /api/2.0/permissions/sql/warehouses/{warehouse}/permissionLevels"},
		{manager, "PUT /api/2.0/permissions/sql/warehouses/{warehouse}" + share}, {manager, "PATCH /api/2.0/permissions/sql/warehouses/{warehouse}" + share},
		{stranger, "GET /sql"}, {stranger, "WS /sql"}, {attacher, "POST /sql warehouse={warehouse}&text=x"},
		{attacher, `POST /api/2.0/sql/statements {"warehouse_id": "{warehouse}", "statement": "x", "wait_timeout": "0s"}`},
		{attacher, `POST /api/2.0/sql/statements/ {"warehouse_id": "{warehouse}", "statement": "x", "wait_timeout": "0s"}`},
		{owner, "GET /sql?statement={statement}"}, {owner, "GET /sql/{statement}/download"}, {owner, "POST /sql/{statement}/cancel"},
		{owner, "GET /api/2.0/sql/statements/{statement}"}, {owner, "GET /api/2.0/sql/statements/{statement}/result/chunks/0"},
		{owner, "POST /api/2.0/sql/statements/{statement}/cancel"},

		{stranger, "GET /api/stoker/workspace/home"}, {stranger, "GET /workspace/notebook/frame"}, {stranger, `POST /workspace/notebook/markdown "text"`},
		{manager, "GET /workspace/notebook?path=/Users/manager/empty.ipynb"}, {stranger, "WS /workspace/notebook" + notebook},
		{manager, "POST /workspace/notebook/new?path=/Users/manager notebook=new"}, {manager, `POST /workspace/notebook/save?path=/Users/manager/new {"cells": []}`},
		{attacher, "POST /workspace/notebook/attach" + notebook + " cluster={cluster}"}, {attacher, `POST /api/1.2/contexts/create {"clusterId": "{cluster}"}`},
		{attacher, "GET /clusters/{cluster}/notebooks"}, {attacher, "WS /clusters/{cluster}/notebooks"},
		{manager, "POST /contexts/{context}/detach"}, {manager, "POST /api/1.2/contexts/destroy" + command}, {owner, "POST /contexts/{context}/restart"},
		{owner, "POST /contexts/{context}/commands/c {}"}, {owner, "GET /contexts/{context}/commands/c"}, {owner, "POST /contexts/{context}/commands/c/cancel"},
		{owner, "GET /api/1.2/contexts/status" + command}, {owner, "GET /api/1.2/commands/status" + command},
		{owner, "POST /api/1.2/commands/execute" + command}, {owner, "POST /api/1.2/commands/cancel" + command},
	}
	for _, r := range []row{
		{stranger, "GET list"}, {stranger, "GET runs/list"}, {attacher, "GET runs/list?job_id={job}"}, {attacher, "GET get?job_id={job}"},
		{attacher, "GET runs/get?run_id={jobrun}"}, {attacher, "GET runs/get-output?run_id={jobrun}"}, {attacher, "GET runs/export?run_id={jobrun}"},
		{manager, "POST create " + rig.JobSettings}, {manager, "POST runs/submit " + rig.JobSettings},
		{restarter, "POST run-now" + job + "}"}, {restarter, "POST runs/cancel-all" + job + "}"}, {restarter, "POST runs/cancel" + run}, {restarter, "POST runs/repair" + run},
		{manager, "POST update" + job + "}"}, {manager, "POST reset" + job + `, "new_settings": ` + rig.JobSettings + "}"},
		{manager, "POST delete" + job + "}"}, {manager, "POST runs/delete" + run},
	} {
		all = append(all, row{r.least, strings.Replace(r.request, " ", " /api/2.2/jobs/", 1)})
	}
	return all
}

func TestWorkIsListedOnlyForThoseWhoMaySeeIt(t *testing.T) {
	f := newFixture(t)
	f.addWork()
	for _, path := range []string{"/jobs", "/runs", "/api/2.0/jobs/list", "/api/2.1/jobs/runs/list", "/warehouses", "/sql", "/api/2.0/sql/warehouses"} {
		require.NotRegexp(t, "the-(job|warehouse)", f.request(stranger, http.MethodGet, path, "").text, path)
		require.Regexp(t, "the-(job|warehouse)", f.request(attacher, http.MethodGet, path, "").text, path)
	}
	require.NotContains(t, f.request(attacher, http.MethodGet, "/sql", "").text, "select 1")
	require.NotContains(t, f.request(attacher, http.MethodGet, "/clusters/{cluster}/notebooks", "").text, "A context of the API")
}
