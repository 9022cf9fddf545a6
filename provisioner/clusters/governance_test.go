package clusters_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner"
	"stoker/provisioner/clusters"
	"stoker/provisioner/policies"
	"stoker/provisioner/rig"
)

func addPolicy(t *testing.T, r *rig.Rig, draft policies.Draft) string {
	t.Helper()
	p, err := r.Policies.Create(t.Context(), r.Admin, draft)
	require.NoError(t, err)
	return p.ID
}

func patch(fields string, mask ...string) clusters.Revision {
	return clusters.Revision{Revise: func(stored compute.Spec) compute.Draft { return stored.Patch(rig.Draft(fields).Spec.Fields(), mask) }}
}

func TestNoWayInSkipsThePolicy(t *testing.T) {
	r, ctx := rig.New(t), t.Context()
	small := addPolicy(t, r, policies.Draft{Name: "small", MaxClustersPerUser: new(1),
		Definition: `{"num_workers": {"type": "range", "maxValue": 2}, "custom_tags.team": {"type": "fixed", "value": "data"}}`})
	open := addPolicy(t, r, policies.Draft{Name: "open"})
	user := r.User("user")
	create := func(spec string) error {
		_, err := r.Clusters.Create(ctx, user, clusters.Creation{Draft: rig.Draft(spec)})
		return err
	}
	under := `{"policy_id": "` + small + `", `
	require.True(t, fault.Is(create(under+`"num_workers": 1}`), fault.Forbidden))
	r.Grant(access.Policies, small, "user", access.CanUse)
	require.True(t, fault.Is(create(`{}`), fault.Forbidden))
	require.ErrorContains(t, create(under+`"num_workers": 3, "custom_tags": {"team": "mine"}}`), "custom_tags.team: must be data, but is mine (policy: small)\nnum_workers: must be at most 2")

	id := r.CreateAs(user, under+`"num_workers": 1}`)
	before := r.Await(id, compute.Running)
	require.Equal(t, compute.Settings{"team": "data"}, before.Spec.CustomTags)
	for way, err := range map[string]error{
		"edit":           r.Clusters.Edit(ctx, user, id, replaceWith(under+`"num_workers": 3}`)),
		"update":         r.Clusters.Edit(ctx, user, id, patch(`{"num_workers": 3}`, "num_workers")),
		"resize":         r.Clusters.Resize(ctx, user, id, rig.Draft(`{"num_workers": 3}`)),
		"autoscale":      r.Clusters.Resize(ctx, user, id, rig.Draft(`{"autoscale": {"min_workers": 1, "max_workers": 3}}`)),
		"no policy":      r.Clusters.Edit(ctx, user, id, replaceWith(`{"num_workers": 1}`)),
		"another policy": r.Clusters.Edit(ctx, user, id, patch(`{"policy_id": "`+open+`"}`, "policy_id")),
		"a dotted name":  r.Clusters.Edit(ctx, user, id, replaceWith(under+`"num_workers": 1, "custom_tags.team": "data"}`)),
		"a second":       create(under + `"num_workers": 1}`),
	} {
		require.Error(t, err, way)
		require.False(t, fault.Is(err, fault.Internal), way)
	}
	require.Equal(t, before, r.Get(id))

	require.NoError(t, r.Clusters.Restart(ctx, user, id), "a cluster does not count against itself")
	require.NoError(t, r.Clusters.Terminate(ctx, user, id))
	require.NoError(t, create(under+`"num_workers": 1}`))
	require.ErrorContains(t, r.Clusters.Start(ctx, user, id), "allows each user 1 active cluster")
}

func TestPolicyEditIsPreviewedThenEnforced(t *testing.T) {
	r, ctx := rig.New(t), t.Context()
	p := addPolicy(t, r, policies.Draft{Name: "p"})
	large, small := r.Running(`{"policy_id": "`+p+`", "num_workers": 4}`), r.Running(`{"policy_id": "`+p+`", "num_workers": 1}`)
	stricter := policies.Draft{Name: "p", Definition: `{"num_workers": {"type": "range", "maxValue": 2}}`}
	preview, err := r.Policies.PreviewEdit(ctx, r.Admin, p, stricter)
	require.NoError(t, err)
	require.Len(t, preview.Broken, 1)
	require.Equal(t, large.ID, preview.Broken[0].ID)
	require.Empty(t, r.Get(large.ID).Violations)

	require.NoError(t, r.Policies.Edit(ctx, r.Admin, p, stricter))
	require.NotEmpty(t, r.Get(large.ID).Violations)
	require.Empty(t, r.Get(small.ID).Violations)
	impact, err := r.Clusters.Enforce(ctx, r.Admin, large.ID, clusters.Enforcement{Preview: true})
	require.NoError(t, err)
	require.Equal(t, clusters.Impact{Changes: []compute.Change{{Field: "num_workers", From: "4", To: "2"}}, Resizes: true}, impact)
	require.Equal(t, 4, r.Get(large.ID).ReadyWorkers)
	_, err = r.Clusters.Enforce(ctx, r.Admin, large.ID, clusters.Enforcement{})
	require.NoError(t, err)
	require.Equal(t, 2, r.Await(large.ID, compute.Running).ReadyWorkers)

	require.NoError(t, r.Policies.Delete(ctx, r.Admin, p))
	require.ErrorContains(t, r.Clusters.Resize(ctx, r.Admin, small.ID, rig.Draft(`{"num_workers": 9}`)), "policy has been deleted")
}

func TestClusterGivesNobodyASecret(t *testing.T) {
	var dataDir string
	r, ctx := rig.New(t, func(o *provisioner.Options) { dataDir = o.DataDir }), t.Context()
	require.NoError(t, r.Secrets.CreateScope(ctx, r.Admin, "vault", false))
	require.NoError(t, r.Secrets.Put(ctx, r.Admin, "vault", "key", []byte("hunter2-hunter2")))
	const spec = `{"num_workers": 1, "data_security_mode": "NONE", "spark_env_vars": {"A": "x{{secrets/vault/key}}"}}`
	cluster, user := r.Running(spec), r.User("user", access.CreateClusters)
	r.Grant(access.Clusters, cluster.ID, "user", access.CanManage)
	require.Equal(t, compute.Settings{"{{secrets/vault/key}}": "hunter2-hunter2"}, r.World.Nodes()[cluster.Run.Driver().ID].Assignment.Revealed)

	ways := func() map[string]error {
		_, attach := r.Clusters.Attach(ctx, user, cluster.ID)
		_, ui := r.Clusters.SparkUI(ctx, user, cluster.EngineID)
		_, clone := r.Clusters.Create(ctx, user, clusters.Creation{Draft: rig.Draft(spec), NoStart: true})
		_, edit := r.Clusters.PreviewEdit(ctx, user, cluster.ID, patch(`{"spark_env_vars": {"B": "c"}}`, "spark_env_vars.B"))
		return map[string]error{"attach": attach, "Spark UI": ui, "clone": clone, "edit": edit}
	}
	for way, err := range ways() {
		require.ErrorContains(t, err, "may not read", way)
	}
	require.NoError(t, r.Clusters.Edit(ctx, user, cluster.ID, patch(`{"cluster_name": "renamed"}`, "cluster_name")), "a rename reveals nothing")
	r.Grant(access.Scopes, "vault", "user", access.Read)
	for way, err := range ways() {
		require.NoError(t, err, way)
	}

	require.NoError(t, r.Secrets.DeleteScope(ctx, r.Admin, "vault"))
	require.NoError(t, r.Secrets.CreateScope(ctx, user, "vault", false))
	require.ErrorContains(t, ways()["attach"], "may not read", "a new scope of the same name opens nothing")
	require.ErrorContains(t, r.Clusters.Restart(ctx, r.Admin, cluster.ID), "has no secret key")

	files, _ := filepath.Glob(filepath.Join(dataDir, "stoker.db*"))
	for _, file := range files {
		stored, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NotContains(t, string(stored), "hunter2")
	}
}

func TestSingleUserModeAdmitsOnlyItsUser(t *testing.T) {
	r := rig.New(t)
	user := r.User("user")
	_, err := r.Clusters.Create(t.Context(), r.Admin, clusters.Creation{Draft: rig.Draft(`{"single_user_name": "nobody"}`)})
	require.ErrorContains(t, err, "single_user_name: there is no user")
	id := r.Running(`{"data_security_mode": "SINGLE_USER", "single_user_name": "USER"}`).ID
	r.Grant(access.Clusters, id, "user", access.CanAttachTo)
	_, err = r.Clusters.Attach(t.Context(), user, id)
	require.NoError(t, err)
	_, err = r.Clusters.Attach(t.Context(), r.Admin, id)
	require.ErrorContains(t, err, "Only USER may run code")

	_, err = r.Identity.UpdatePrincipal(t.Context(), r.Admin, access.User, user.ID, func(p *access.Principal) error { p.Name = "renamed"; return nil })
	require.NoError(t, err)
	namesake := r.User("user")
	r.Grant(access.Clusters, id, "user", access.CanAttachTo)
	_, err = r.Clusters.Attach(t.Context(), namesake, id)
	require.ErrorContains(t, err, "may run code")
	_, err = r.Clusters.Attach(t.Context(), r.Actor("renamed"), id)
	require.NoError(t, err)
}

func TestSavedSpecGetsNoSecretThatItsAuthorHasLost(t *testing.T) {
	r, ctx := rig.New(t), t.Context()
	user := r.User("user", access.CreateClusters)
	require.NoError(t, r.Secrets.CreateScope(ctx, user, "prod", false))
	require.NoError(t, r.Secrets.Put(ctx, user, "prod", "key", []byte("decoy")))
	id, err := r.Clusters.Create(ctx, user, clusters.Creation{Draft: rig.Draft(`{"spark_env_vars": {"A": "{{secrets/prod/key}}"}}`), NoStart: true})
	require.NoError(t, err)
	require.NoError(t, r.Secrets.DeleteScope(ctx, user, "prod"))
	require.NoError(t, r.Secrets.CreateScope(ctx, r.Admin, "prod", false))
	require.NoError(t, r.Secrets.Put(ctx, r.Admin, "prod", "key", []byte("real")))
	require.ErrorContains(t, r.Clusters.Start(ctx, user, id), "may not read")
	require.ErrorContains(t, r.Clusters.Start(ctx, r.Admin, id), "whoever last saved it")

	require.NoError(t, r.Clusters.Edit(ctx, r.Admin, id, patch(`{}`)))
	require.NoError(t, r.Clusters.Start(ctx, user, id))
}

func TestNoSpellingShowsAPolicyOneValueAndTheClusterAnother(t *testing.T) {
	r := rig.New(t)
	under := `{"policy_id": "` + addPolicy(t, r, policies.Draft{Name: "p", Definition: `{
		"workload_type.clients.notebooks": {"type": "fixed", "value": false}, "aws_attributes.availability": {"type": "fixed", "value": "SPOT"}}`}) + `", `
	for _, workload := range []string{
		`{"clients.notebooks": false}`, `{"clients": {"jobs": "maybe", "notebooks": false}}`, `{"clients": {"notebooks": false}, "Clients": {"notebooks": true}}`,
	} {
		_, err := r.Clusters.Create(t.Context(), r.Admin, clusters.Creation{Draft: rig.Draft(under + `"workload_type": ` + workload + `}`)})
		require.ErrorContains(t, err, "workload_type: takes the form", workload)
	}
	spec := r.Get(r.Create(under + `"workload_type": {"clients": {"notebooks": false}},
		"aws_attributes": {"first_on_demand": "x", "availability": "SPOT", "Availability": "ON_DEMAND"}}`)).Spec
	spot, _ := spec.Spot()
	require.Equal(t, []any{compute.SpotOnly, false, true}, []any{spot, spec.Serves(compute.NotebooksClient), spec.Serves(compute.JobsClient)})
}

func TestAGivenClusterAnswersNoneOfItsNewOwnersTokens(t *testing.T) {
	r := rig.New(t)
	heir, creation := r.User("heir", access.CreateClusters), clusters.Creation{NoStart: true, IdempotencyToken: "nightly"}
	given, err := r.Clusters.Create(t.Context(), r.Admin, creation)
	require.NoError(t, err)
	require.NoError(t, r.Clusters.ChangeOwner(t.Context(), r.Admin, given, "heir"))
	own, err := r.Clusters.Create(t.Context(), heir, creation)
	require.NoError(t, err)
	require.NotEqual(t, given, own)
}
