package handlers_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/require"

	"stoker/internal/access"
)

// row is one request, and the least that somebody must have for it to succeed.
type row struct {
	least   persona
	request string // METHOD path [body], or WS path
}

func rows() []row {
	const cluster, policy, secret = `{"cluster_id": "{cluster}"`, `{"policy_id": "{policy}"`, `{"scope": "scope", "key": "key"`
	const share = `{"access_control_list": [{"user_name": "victim", "permission_level": "`
	const pool = `{"instance_pool_id": "{pool}", "instance_pool_name": "new"}`
	const home, file = "path=/Users/manager", "path=/Users/manager/file"
	const editForm = `view=json&json={"cluster_name":"new","num_workers":1,"single_user_name":"users"}`
	all := []row{
		{anonymous, "GET /healthz"}, {anonymous, "GET /readyz"}, {anonymous, "GET /.well-known/databricks-config"},
		{anonymous, "GET /_stoker/static/v/logo.svg"},

		{stranger, "GET /"}, {stranger, "GET /tokens"}, {stranger, "POST /tokens lifetime_days=1"}, {admin, "POST /tokens/{token}/revoke"},
		{stranger, "GET /clusters"}, {stranger, "WS /clusters"},
		{attacher, "GET /clusters/new"}, {attacher, "GET /clusters/new?clone={cluster}"}, {attacher, "POST /clusters/new/summary"},
		{attacher, `POST /clusters/new view=json&json={"policy_id":"{policy}"}`}, {manager, "POST /clusters/new view=json&json={}"},
		{attacher, "POST /clusters/{cluster}/token"}, {attacher, "GET /clusters/{cluster}/spark-ui"}, {attacher, "GET /spark-ui/{run}"},
		{restarter, "POST /clusters/{cluster}/start"}, {restarter, "POST /clusters/{cluster}/restart"},
		{restarter, "POST /clusters/{cluster}/terminate"}, {restarter, "POST /clusters/terminate selected={cluster}"},
		{manager, "GET /clusters/{cluster}/logs"}, {manager, "WS /clusters/{cluster}/logs"},
		{manager, "GET /clusters/{cluster}/logs/download?node=driver&name=log4j"},
		{manager, "GET /clusters/{cluster}/edit"}, {manager, "POST /clusters/{cluster}/edit/summary"},
		{manager, "POST /clusters/{cluster}/edit " + editForm}, {manager, "POST /clusters/{cluster}/edit action=save&" + editForm},
		{manager, "GET /clusters/{cluster}/enforce"}, {manager, "POST /clusters/{cluster}/enforce"}, {manager, "POST /clusters/{cluster}/delete"},
		{admin, "POST /clusters/{cluster}/pin"}, {admin, "POST /clusters/{cluster}/unpin"},

		{attacher, "GET /permissions/clusters/{cluster}"}, {manager, "GET /permissions/clusters/{cluster}?principal=user:victim"},
		{manager, "POST /permissions/clusters/{cluster} principal=user:victim&level=CAN_MANAGE"},
		{manager, "POST /permissions/secret-scopes/scope principal=user:victim&level=READ"},
		{admin, "POST /permissions/cluster-policies/{policy} principal=user:victim&level=CAN_USE"},

		{stranger, "GET /policies"}, {stranger, "WS /policies"}, {attacher, "GET /policies/{policy}"}, {attacher, "WS /policies/{policy}"},
		{admin, "GET /policies/new"}, {admin, "POST /policies/new action=save&name=new"},
		{admin, "GET /policies/{policy}/edit"}, {admin, "POST /policies/{policy}/edit action=save&name=new"},
		{admin, "POST /policies/{policy}/pin"}, {admin, "POST /policies/{policy}/unpin"}, {admin, "POST /policies/{policy}/delete"},

		{stranger, "GET /usage"}, {stranger, "GET /usage/export"}, {stranger, "GET /api/stoker/usage"},
		{stranger, "GET /sizing?files=9&task_seconds=1"}, {stranger, "GET /api/stoker/sizing?files=9&task_seconds=1"},
		{attacher, "GET /clusters/{cluster}/advice"}, {attacher, "WS /clusters/{cluster}/advice"}, {attacher, "GET /api/stoker/clusters/advice?cluster_id={cluster}"},
		{stranger, "GET /quotas"}, {stranger, "WS /quotas"}, {admin, "GET /quotas/edit"}, {admin, "POST /quotas/edit holder=user:victim&cores=1"},
		{stranger, "GET /api/stoker/quotas"}, {admin, `POST /api/stoker/quotas/set {"limits": {"cores": 1}}`},

		{stranger, "GET /pools"}, {stranger, "WS /pools"}, {manager, "POST /pools/starter"}, {manager, "GET /pools/new?clone={pool}"},
		{manager, "POST /pools/new instance_pool_name=new"}, {manager, "GET /pools/{pool}/edit"}, {manager, "POST /pools/{pool}/edit instance_pool_name=new"},
		{admin, "POST /pools/{pool}/pin"}, {admin, "POST /pools/{pool}/unpin"}, {manager, "POST /pools/{pool}/delete"},
		{stranger, "GET /api/2.0/instance-pools/list"}, {attacher, "GET /api/2.0/instance-pools/get?instance_pool_id={pool}"},
		{manager, "POST /api/2.0/instance-pools/create " + pool}, {manager, "POST /api/2.0/instance-pools/edit " + pool},
		{admin, "POST /api/2.0/instance-pools/pin " + pool}, {admin, "POST /api/2.0/instance-pools/unpin " + pool},
		{manager, "POST /api/2.0/instance-pools/delete " + pool}, {manager, "PUT /api/2.0/permissions/instance-pools/{pool} " + share + `CAN_MANAGE"}]}`},

		{manager, "POST /clusters/{cluster}/libraries source=pypi&package=a"}, {manager, "POST /clusters/{cluster}/libraries/uninstall library=a"},
		{attacher, "GET /api/2.0/libraries/cluster-status?cluster_id={cluster}"}, {stranger, "GET /api/2.0/libraries/all-cluster-statuses"},
		{manager, "POST /api/2.0/libraries/install " + cluster + "}"}, {manager, "POST /api/2.0/libraries/uninstall " + cluster + "}"},

		{stranger, "GET /runtimes"}, {stranger, "WS /runtimes"}, {admin, "POST /runtimes/17.3.x-scala2.13/install"},
		{stranger, "GET /api/stoker/runtimes"}, {admin, `POST /api/stoker/runtimes/install {"key": "auto:prev-lts"}`},

		{stranger, "GET /workspace"}, {manager, "GET /workspace?" + file}, {manager, "GET /workspace/new?" + home}, {manager, "GET /workspace/download?" + file},
		{manager, "POST /workspace/upload?" + home + " @new"}, {manager, "POST /workspace/folder?" + home + " name=new"},
		{manager, "POST /workspace/save " + home + "&name=new"}, {manager, "POST /workspace/delete?" + file},
		{manager, "GET /api/2.0/workspace/get-status?" + file}, {manager, "GET /api/2.0/workspace/list?" + home}, {manager, "GET /api/2.0/workspace/export?" + file},
		{manager, `POST /api/2.0/workspace/import {"path": "/Users/manager/file", "overwrite": true}`},
		{manager, `POST /api/2.0/workspace/mkdirs {"path": "/Users/manager/new"}`}, {manager, `POST /api/2.0/workspace/delete {"path": "/Users/manager/file"}`},

		{admin, "GET /init-scripts"}, {admin, "GET /init-scripts/new"}, {admin, "POST /init-scripts/new name=new&text=true"},
		{admin, "GET /init-scripts/{script}/edit"}, {admin, "POST /init-scripts/{script}/edit name=new"},
		{admin, "POST /init-scripts/{script}/change?enabled=true"}, {admin, "POST /init-scripts/{script}/delete"},
		{admin, "GET /api/2.0/global-init-scripts"}, {admin, `POST /api/2.0/global-init-scripts {"name": "new", "script": "Og=="}`},
		{admin, "GET /api/2.0/global-init-scripts/{script}"}, {admin, "PATCH /api/2.0/global-init-scripts/{script} {}"},
		{admin, "DELETE /api/2.0/global-init-scripts/{script}"},

		{stranger, "GET /secrets"}, {stranger, "POST /secrets scope=new"}, {attacher, "GET /secrets/scope"},
		{restarter, "POST /secrets/scope key=k&value=v"}, {restarter, "POST /secrets/scope/remove?key=key"}, {manager, "POST /secrets/scope/delete"},

		{admin, "GET /people"}, {admin, "WS /people"}, {admin, "POST /people name=new"}, {admin, "GET /people/{Users}"},
		{admin, "POST /people/{ServicePrincipals} lifetime_days=1"}, {admin, "POST /people/{Users}/change?action=deactivate"},
		{admin, "POST /people/{Users}/delete"}, {admin, "GET /audit"}, {admin, "WS /audit"}, {admin, "GET /audit/export"},

		{admin, "GET /metrics"}, {admin, "GET /api/stoker/audit"},
		{attacher, "GET /api/stoker/clusters/runs?cluster_id={cluster}"}, {attacher, "GET /api/stoker/clusters/metrics?cluster_id={cluster}"},
		{manager, "GET /api/stoker/clusters/logs?cluster_id={cluster}"}, {manager, "GET /api/stoker/clusters/logs/read?cluster_id={cluster}"},
		{manager, "GET /api/stoker/clusters/logs/download?cluster_id={cluster}&run_id={run}"},

		{stranger, "GET /api/2.0/token/list"}, {stranger, "POST /api/2.0/token/create {}"}, {admin, `POST /api/2.0/token/delete {"token_id": "{token}"}`},
		{admin, "GET /api/2.0/token-management/tokens"}, {admin, "GET /api/2.0/token-management/tokens/{token}"},
		{admin, "DELETE /api/2.0/token-management/tokens/{token}"},
		{admin, `POST /api/2.0/token-management/on-behalf-of/tokens {"application_id": "{robot}"}`},

		{attacher, "GET /api/2.0/permissions/clusters/{cluster}/permissionLevels"}, {manager, "GET /api/2.0/permissions/clusters/{cluster}"},
		{manager, "PUT /api/2.0/permissions/clusters/{cluster} " + share + `CAN_MANAGE"}]}`},
		{manager, "PATCH /api/2.0/permissions/clusters/{cluster} " + share + `CAN_MANAGE"}]}`},
		{admin, "GET /api/2.0/permissions/cluster-policies/{policy}"}, {admin, "PUT /api/2.0/permissions/cluster-policies/{policy} " + share + `CAN_USE"}]}`},

		{stranger, "GET /api/2.0/policy-families"}, {stranger, "GET /api/2.0/policy-families/personal-vm"}, {stranger, "GET /api/2.0/policies/clusters/list"},
		{attacher, "GET /api/2.0/policies/clusters/get?policy_id={policy}"}, {attacher, "GET /api/2.0/policies/clusters/list-compliance?policy_id={policy}"},
		{attacher, "GET /api/2.0/policies/clusters/get-compliance?cluster_id={cluster}"},
		{manager, "POST /api/2.0/policies/clusters/enforce-compliance " + cluster + "}"},
		{admin, `POST /api/2.0/policies/clusters/create {"name": "new"}`}, {admin, "POST /api/2.0/policies/clusters/edit " + policy + `, "name": "new"}`},
		{admin, "POST /api/2.0/policies/clusters/edit " + policy + `, "name": "new", "validate_only": true}`},
		{admin, "POST /api/2.0/policies/clusters/pin " + policy + "}"}, {admin, "POST /api/2.0/policies/clusters/unpin " + policy + "}"},
		{admin, "POST /api/2.0/policies/clusters/delete " + policy + "}"},

		{stranger, "GET /api/2.0/secrets/scopes/list"}, {stranger, `POST /api/2.0/secrets/scopes/create {"scope": "new"}`},
		{attacher, "GET /api/2.0/secrets/list?scope=scope"}, {attacher, "GET /api/2.0/secrets/get?scope=scope&key=key"},
		{restarter, "POST /api/2.0/secrets/put " + secret + `, "string_value": "v"}`}, {restarter, "POST /api/2.0/secrets/delete " + secret + "}"},
		{manager, "POST /api/2.0/secrets/scopes/delete " + secret + "}"}, {manager, "GET /api/2.0/secrets/acls/list?scope=scope"},
		{manager, "GET /api/2.0/secrets/acls/get?scope=scope&principal=attacher"},
		{manager, "POST /api/2.0/secrets/acls/put " + secret + `, "principal": "victim", "permission": "READ"}`},
		{manager, "POST /api/2.0/secrets/acls/delete " + secret + `, "principal": "attacher"}`},

		{stranger, "GET /api/2.0/preview/scim/v2/Me"},
		{attacher, "UI /jobs/"}, {restarter, "UI /jobs/job/kill/?id=1"}, {restarter, "UI /stages/stage/%4bill/?id=1"},
	}
	for _, tab := range []string{"", "/libraries", "/metrics", "/runs", "/events"} {
		all = append(all, row{attacher, "GET /clusters/{cluster}" + tab}, row{attacher, "WS /clusters/{cluster}" + tab})
	}
	for _, prefix := range []string{"/api/2.0/clusters/", "/api/2.1/clusters/"} {
		for _, r := range []row{
			{stranger, "GET list"}, {stranger, "GET list-node-types"}, {stranger, "GET list-zones"}, {stranger, "GET spark-versions"},
			{attacher, "GET get?cluster_id={cluster}"}, {attacher, "POST events " + cluster + "}"},
			{attacher, "POST create " + policy + "}"}, {manager, "POST create {}"}, {manager, `POST create {"clone_from": {"source_cluster_id": "{cluster}"}}`},
			{restarter, "POST start " + cluster + "}"}, {restarter, "POST restart " + cluster + "}"}, {restarter, "POST delete " + cluster + "}"},
			{manager, "POST edit " + cluster + "}"}, {manager, "POST update " + cluster + `, "update_mask": "cluster_name"}`},
			{manager, "POST resize " + cluster + `, "num_workers": 2}`}, {manager, "POST permanent-delete " + cluster + "}"},
			{admin, "POST pin " + cluster + "}"}, {admin, "POST unpin " + cluster + "}"},
		} {
			all = append(all, row{r.least, strings.Replace(r.request, " ", " "+prefix, 1)})
		}
	}
	for _, kind := range []string{"Users", "Groups", "ServicePrincipals"} {
		path, named := "/api/2.0/preview/scim/v2/"+kind, ` {"userName": "new", "displayName": "new"}`
		one := path + "/{" + kind + "}"
		all = append(all, row{stranger, "GET " + path}, row{admin, "POST " + path + named}, row{admin, "GET " + one},
			row{admin, "PUT " + one + named}, row{admin, "PATCH " + one + " {}"}, row{admin, "DELETE " + one})
	}
	for _, method := range strings.Fields(`AddArtifacts AnalyzePlan ArtifactStatus CloneSession Config ExecutePlan
		FetchErrorDetails Interrupt ReattachExecute ReleaseExecute ReleaseSession`) {
		all = append(all, row{attacher, "CONNECT " + method})
	}
	return all
}

// signInRoutes are how somebody stops or starts being anonymous. The browser tests cover them.
var signInRoutes = []string{"GET /login", "GET /login/provider", "GET /login/callback", "POST /logout"}

func (r row) parts() (method, path, body string) {
	method, rest, _ := strings.Cut(r.request, " ")
	path, body, _ = strings.Cut(rest, " ")
	return method, path, body
}

// allows makes the row's request, and fails on any outcome but a success or a denial.
func (f *fixture) allows(r row, who persona) bool {
	f.t.Helper()
	var a answer
	switch method, path, body := r.parts(); method {
	case "WS":
		socket, err := f.socket(who, path, f.origin)
		require.NoError(f.t, err)
		_, _, err = socket.ReadMessage()
		require.True(f.t, err == nil || websocket.IsCloseError(err, 4000), err)
		return socket.Close() == nil && err == nil
	case "CONNECT":
		status := f.connect(who, path, false)()
		require.Contains(f.t, []string{"0", "5", "7", "16"}, status)
		return status == "0"
	case "UI":
		a = f.sparkUI(f.enterSparkUI(who), path)
	default:
		a = f.request(who, method, path, body)
	}
	require.True(f.t, a.denied() || a.StatusCode < http.StatusBadRequest, "%s: %s %.300s", personaNames[who], a.Status, a.text)
	return !a.denied()
}

func (r row) admits(who persona) bool {
	if r.least == owner {
		return who == manager
	}
	return who >= r.least
}

func TestEveryActionAgainstEveryLevel(t *testing.T) {
	checkRows(t, rows(), newFixture)
	checkRows(t, workRows(), func(t *testing.T) *fixture {
		f := newFixture(t)
		f.addWork()
		return f
	})
}

func checkRows(t *testing.T, rows []row, fresh func(*testing.T) *fixture) {
	shared := fresh(t)
	for _, r := range rows {
		t.Run(r.request, func(t *testing.T) {
			method, _, _ := r.parts()
			changes := method == http.MethodPost || method == http.MethodPut || method == http.MethodPatch || method == http.MethodDelete
			for who := anonymous; who <= admin; who++ {
				f := shared
				if changes && r.admits(who) {
					f = fresh(t)
				}
				f.t = t
				f.credentials(who)
				before := f.audited()
				require.Equal(t, r.admits(who), f.allows(r, who), personaNames[who])
				if latest := f.audited(); !r.admits(who) {
					require.True(t, latest == before || latest.Refused, "a refused request changed something: %+v", latest)
				}
			}
		})
	}
}

func TestEveryRouteHasARow(t *testing.T) {
	f := newFixture(t)
	covered := map[string]bool{}
	for _, route := range slices.Concat(signInRoutes, ownerRoutes, []string{measureRoute}) {
		covered[route] = true
	}
	for _, r := range append(rows(), workRows()...) {
		method, path, _ := r.parts()
		path, _, _ = strings.Cut(f.ids.Replace(path), "?")
		c := f.handler.Router.NewContext(nil, nil)
		f.handler.Router.Router().Find(method, path, c)
		covered[method+" "+c.Path()] = true
	}
	aliases := strings.NewReplacer("2.0/jobs", "2.2/jobs", "2.1/jobs", "2.2/jobs")
	for _, route := range f.handler.Router.Routes() {
		if route.Method != echo.RouteNotFound {
			require.True(t, covered[route.Method+" "+aliases.Replace(route.Path)], "%s %s has no row in the permission table", route.Method, route.Path)
		}
	}
}

func TestPeopleSeeOnlyWhatTheyMayUse(t *testing.T) {
	f := newFixture(t)
	for path, text := range map[string]string{
		"/clusters": "the-cluster", "/api/2.1/clusters/list": "the-cluster", "/policies": "{policy}", "/api/2.0/policies/clusters/list": "{policy}",
		"/pools": "the-pool", "/api/2.0/instance-pools/list": "the-pool", "/secrets": "/secrets/scope", "/api/2.0/secrets/scopes/list": `"scope"`,
	} {
		require.NotContains(t, f.request(stranger, http.MethodGet, path, "").text, f.ids.Replace(text), path)
		require.Contains(t, f.request(attacher, http.MethodGet, path, "").text, f.ids.Replace(text), path)
	}
	for button, least := range map[string]persona{"/terminate": restarter, "/restart": restarter, "/edit": manager, "/logs": manager, "/delete": manager, "/pin": admin} {
		for who := attacher; who <= admin; who++ {
			page := f.request(who, http.MethodGet, "/clusters/{cluster}", "").text
			require.Equal(t, who >= least, strings.Contains(page, f.cluster.ID+button), "%s for %s", button, personaNames[who])
		}
	}
	require.NotContains(t, f.sparkUI(f.enterSparkUI(attacher), "/jobs/").text, "kill")
	require.Contains(t, f.sparkUI(f.enterSparkUI(restarter), "/jobs/").text, "kill-link")
}

func TestTakingARightAwayEndsWhatIsOpen(t *testing.T) {
	for name, takeAway := range map[string]func(*fixture){
		"permission": func(f *fixture) { f.Grant(access.Clusters, f.cluster.ID, "restarters", "") },
		"membership": func(f *fixture) { f.request(admin, http.MethodPut, "/api/2.0/preview/scim/v2/Groups/{Groups}", "{}") },
		"account": func(f *fixture) {
			_, err := f.Identity.UpdatePrincipal(t.Context(), f.Admin, "", f.Actor("restarter").ID, func(p *access.Principal) error { p.Active = false; return nil })
			require.NoError(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			socket, err := f.socket(restarter, "/clusters/{cluster}/metrics", f.origin)
			require.NoError(t, err)
			_, _, err = socket.ReadMessage()
			require.NoError(t, err)
			cookie, stream := f.enterSparkUI(restarter), f.connect(restarter, "ExecutePlan", true)
			require.False(t, f.sparkUI(cookie, "/jobs/").denied())

			takeAway(f)
			require.Contains(t, []string{"5", "16"}, f.connect(restarter, "ExecutePlan", false)(), "the very next call")
			promised := time.Now().Add(5 * time.Second)
			require.True(t, f.sparkUI(cookie, "/jobs/").denied())
			require.Contains(t, []string{"5", "16"}, stream())
			for err == nil {
				_, _, err = socket.ReadMessage()
			}
			require.True(t, websocket.IsCloseError(err, 4000), err)
			require.True(t, time.Now().Before(promised))
		})
	}
}

func TestOtherOriginsGetNothing(t *testing.T) {
	f := newFixture(t)
	token, session := f.credentials(admin)
	sparkUI := strings.Replace(f.origin, "localhost", f.cluster.EngineID+".localhost", 1)
	for _, origin := range []string{sparkUI, "http://localhost:1", "null", ""} {
		a := f.send(http.MethodPost, f.origin+"/clusters/{cluster}/terminate", "", http.Header{"Cookie": {session}, "Origin": {origin}})
		require.Equal(t, http.StatusForbidden, a.StatusCode, origin)
		_, err := f.socket(admin, "/clusters", origin)
		require.ErrorIs(t, err, websocket.ErrBadHandshake, origin)
	}
	require.True(t, f.send(http.MethodGet, f.origin+"/api/2.1/clusters/list", "", http.Header{"Cookie": {session}}).denied(), "the API takes no cookie")
	require.True(t, f.send(http.MethodGet, f.origin+"/clusters", "", http.Header{"Cookie": {strings.Split(session, "=")[0] + "=" + token}}).denied(), "a token is no session")
	require.True(t, f.sparkUI(session, "/jobs/").denied(), "the console's session does not open a Spark UI")

	ticket := f.request(admin, http.MethodGet, "/spark-ui/{run}?path=//elsewhere.example", "").Header.Get("Location")
	entered := f.send(http.MethodGet, ticket, "", http.Header{})
	require.Equal(t, "/", entered.Header.Get("Location"))
	require.True(t, f.send(http.MethodGet, ticket, "", http.Header{}).denied(), "a ticket works once")
	cookie, _, _ := strings.Cut(entered.Header.Get("Set-Cookie"), ";")
	require.Contains(t, f.sparkUI(cookie, "/jobs/").text, "cookies: []")
	require.True(t, f.send(http.MethodGet, sparkUI+"/jobs/job/kill/?id=1", "", http.Header{"Cookie": {cookie}, "Sec-Fetch-Site": {"cross-site"}}).denied())
}

func TestAuditLogHasChangesAndRefusalsAndExportsSafely(t *testing.T) {
	f := newFixture(t)
	f.request(manager, http.MethodPost, "/api/2.1/clusters/update", `{"cluster_id": "{cluster}", "update_mask": "cluster_name", "cluster": {"cluster_name": "=1+1"}}`)
	f.request(attacher, http.MethodPost, "/clusters/{cluster}/terminate", "")
	f.request(stranger, http.MethodGet, "/api/2.1/clusters/get?cluster_id={cluster}", "")
	f.connect(stranger, "ExecutePlan", false)()
	f.request(admin, http.MethodPost, "/secrets/scope", "key=k&value=hunter2")

	export := f.request(admin, http.MethodGet, "/audit/export", "").text
	for _, line := range []string{
		",manager,cluster.edit,{cluster},false,'=1+1. Changed cluster_name.", ",attacher,cluster.terminate,{cluster},true,You need Can Restart",
		",stranger,cluster.read,{cluster},true,", ",stranger,cluster.attach,{cluster},true,", ",admin,secret.put,scope/k,false,",
	} {
		require.Contains(t, export, f.ids.Replace(line))
	}
	require.NotContains(t, export, "hunter2")
	require.Equal(t, 2, strings.Count(f.request(admin, http.MethodGet, "/audit/export?actor=attacher&outcome=refused&subject=cluster", "").text, "\n"))
}

func TestOversizedBodyIsRefused(t *testing.T) {
	a := newFixture(t).request(admin, http.MethodPost, "/api/2.1/clusters/create", `{"cluster_name": "`+strings.Repeat("x", 1<<20)+`"}`)
	require.Equal(t, http.StatusRequestEntityTooLarge, a.StatusCode)
	require.Contains(t, a.text, "limit of 1 MiB")
}
