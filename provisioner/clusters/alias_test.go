package clusters_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/provisioner"
	"stoker/provisioner/clusters"
	"stoker/provisioner/policies"
	"stoker/provisioner/rig"
)

func TestCloudNodeTypesResolveAndDodgeNoPolicy(t *testing.T) {
	r := rig.New(t, func(o *provisioner.Options) { o.NodeTypeAliases = compute.Settings{"ours": "general.medium"} })
	create := func(definition, nodeType string) error {
		p, err := r.Policies.Create(t.Context(), r.Admin, policies.Draft{Name: compute.NewID(), Definition: `{"node_type_id": ` + definition + `}`})
		require.NoError(t, err)
		_, err = r.Clusters.Create(t.Context(), r.Admin, clusters.Creation{NoStart: true, Draft: rig.Draft(`{"policy_id": "` + p.ID + `", "node_type_id": "` + nodeType + `"}`)})
		return err
	}
	cluster := r.Running(`{"node_type_id": "i3.xlarge", "driver_node_type_id": "ours", "num_workers": 1}`)
	require.Equal(t, []string{"i3.xlarge", "storage.large", "general.medium"}, []string{cluster.Spec.NodeTypeID, cluster.Run.Blueprint.Worker.ID, cluster.Run.Blueprint.Driver.ID})
	r.Running(`{"node_type_id": "general.medium", "instance_pool_id": "` + r.Pool(`{"instance_pool_name": "pool", "node_type_id": "ours"}`) + `"}`)

	require.ErrorContains(t, create(`{"type": "blocklist", "values": ["storage.large"]}`, "i3.xlarge"), "node_type_id: must")
	require.ErrorContains(t, create(`{"type": "regex", "pattern": ".*[.]xlarge"}`, "i3.xlarge"), "node_type_id: must")
	require.NoError(t, create(`{"type": "allowlist", "values": ["Standard_DS3_v2"]}`, "general.large"))
	require.NoError(t, create(`{"type": "regex", "pattern": "Standard_DS.*"}`, "Standard_DS3_v2"))
	require.Regexp(t, `nearest are i3.2xlarge, i3.xlarge.*node_type_aliases`, create(`{"type": "unlimited"}`, "i3.16xlarge"))
}

func TestWhatAPolicyFillsInIsNeverTakenForSubmitted(t *testing.T) {
	r := rig.New(t)
	p, err := r.Policies.Create(t.Context(), r.Admin, policies.Draft{Name: "p", Definition: `{"custom_tags.team": {"type": "fixed", "value": "data"}}`})
	require.NoError(t, err)
	id := r.Running(`{"policy_id": "` + p.ID + `", "num_workers": 1}`).ID
	require.NoError(t, r.Clusters.Edit(t.Context(), r.Admin, id, patch(`{"cluster_name": "renamed"}`, "cluster_name")))
	require.NoError(t, r.Clusters.Resize(t.Context(), r.Admin, id, rig.Draft(`{"num_workers": 2}`)))
	require.Equal(t, compute.Spec{PolicyID: p.ID, ClusterName: "renamed", NumWorkers: 2}, r.Get(id).Submitted)
	require.Equal(t, "data", r.Get(id).Spec.CustomTags["team"])
}
