package handlers_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
)

// measureRoute succeeds only after real work, so it has a test here in place of a row.
const measureRoute = "GET /api/stoker/clusters/measure"

func TestOnlyThoseWhoSeeAClusterMeasureIt(t *testing.T) {
	f := newFixture(t)
	for _, path := range []string{"/api/stoker/clusters/measure?cluster_id={cluster}&test_files=1", "/sizing?action=measure&test_cluster={cluster}&test_files=1"} {
		require.Contains(t, f.request(stranger, http.MethodGet, path, "").text, "does not exist")
		require.Contains(t, f.request(attacher, http.MethodGet, path, "").text, "too short to measure")
	}
}

func TestUsageIsPrivateAndItsExportIsText(t *testing.T) {
	f := newFixture(t)
	f.Running(`{"cluster_name": "=cmd()", "custom_tags": {"team": "@SUM(1)"}}`)
	time.Sleep(5 * time.Millisecond)
	require.Contains(t, f.request(admin, http.MethodGet, "/usage/export", "").text, ",'=cmd(),")
	require.Contains(t, f.request(admin, http.MethodGet, "/usage/export?by=tag:team", "").text, ",'@SUM(1),")
	for _, path := range []string{"/usage", "/usage/export", "/api/stoker/usage"} {
		require.NotContains(t, f.request(attacher, http.MethodGet, path, "").text, "cmd()")
	}
	require.Contains(t, f.request(admin, http.MethodGet, "/usage?from=2020-01-01", "").text, "within 366 days")
}

func TestAQuotaThatCannotBeReadSetsNothing(t *testing.T) {
	f := newFixture(t)
	for body, complaint := range map[string]string{
		`{"user": "victim", "limits": {"cores": 1}}`: "user: is not expected", `{"limits": {"cpus": 1}}`: "cpus: is nothing", `{}`: "limits: is required",
		`{"limits": {"cores": -1}}`: "cores: must be", `{"group_name": "victim", "limits": {"cores": 1}}`: "no group named",
	} {
		require.Contains(t, f.request(admin, http.MethodPost, "/api/stoker/quotas/set", body).text, complaint)
	}
	require.Contains(t, f.request(admin, http.MethodPost, "/quotas/edit", "cores=many").text, "cores: must be")
	require.JSONEq(t, `{"quotas": []}`, f.request(admin, http.MethodGet, "/api/stoker/quotas", "").text)
}

// ownerRoutes need a terminated cluster.
var ownerRoutes = []string{"POST /api/2.0/clusters/change-owner", "POST /api/2.1/clusters/change-owner"}

func TestOnlyAnAdminMovesAClusterAndItsCostToAnother(t *testing.T) {
	f := newFixture(t)
	change := func(who persona) string {
		return f.request(who, http.MethodPost, "/api/2.1/clusters/change-owner", `{"cluster_id": "{cluster}", "owner_username": "victim"}`).text
	}
	require.Contains(t, change(admin), "Terminate it first")
	require.NoError(t, f.Clusters.Terminate(t.Context(), f.Admin, f.cluster.ID))
	f.Await(f.cluster.ID, compute.Terminated)
	require.Contains(t, change(manager), "Only an admin")
	require.JSONEq(t, "{}", change(admin))
	require.Equal(t, "victim", f.Get(f.cluster.ID).Creator)
	require.NoError(t, f.Clusters.Start(t.Context(), f.Actor("victim"), f.cluster.ID))
}
