"""Calls the SDK's methods that need no Spark and that no other script does, then holds docs/sdk.md to what all call."""

import ast
import json
import re
from pathlib import Path

from databricks.sdk import WorkspaceClient, errors
from databricks.sdk.service import compute, iam, jobs, workspace
from expect import raises

w = WorkspaceClient(auth_type="pat")
w.users.create(user_name="heir")
cluster = w.api_client.do("POST", "/api/2.1/clusters/create", body={"no_start": True})["cluster_id"]
w.clusters.change_owner(cluster, "heir")
assert w.clusters.get(cluster).creator_user_name == "heir"
assert "general.small" in [t.node_type_id for t in w.clusters.list_node_types().node_types]
assert w.policy_families.get("personal-vm").definition
with raises(errors.NotFound, "Stoker has no endpoint"):
    w.policy_compliance_for_clusters.cancel_pending_cluster_enforcement(cluster)

pool = w.instance_pools.create("pool", "r3.xlarge").instance_pool_id
policy = w.cluster_policies.create(name="jobs", definition="{}").policy_id
w.workspace.import_("/Shared/n", content="MQ==", language=workspace.Language.PYTHON)
spec = compute.ClusterSpec(num_workers=3, policy_id=policy)
task = jobs.Task("a", new_cluster=spec, notebook_task=jobs.NotebookTask("/Shared/n"))
job = w.jobs.create(tasks=[task]).job_id
w.jobs.reset(job, jobs.JobSettings(name="reset", tasks=[task], tags={"team": "data"}, max_concurrent_runs=0))

w.cluster_policies.edit(policy, name="jobs", definition=json.dumps({"num_workers": {"type": "range", "maxValue": 1}}))
path = "tasks[a].new_cluster.num_workers"
assert list(w.policy_compliance_for_jobs.get_compliance(job).violations) == [path]
change = w.policy_compliance_for_jobs.enforce_compliance(job, validate_only=True).job_cluster_changes[0]
assert (change.field, change.previous_value, change.new_value) == (path, "3", "1")
assert [j.is_compliant for j in w.policy_compliance_for_jobs.list_compliance(policy)] == [False]
assert w.policy_compliance_for_jobs.enforce_compliance(job).has_changes
assert w.jobs.get(job).settings.tasks[0].new_cluster.as_dict() == {"num_workers": 1, "policy_id": policy}

run = w.jobs.run_now_and_wait(job).run_id
assert w.jobs.get_run(run).state.life_cycle_state == jobs.RunLifeCycleState.SKIPPED
w.jobs.cancel_all_runs(job_id=job)
w.jobs.delete_run(run)
assert not list(w.jobs.list_runs(job_id=job))


def granted(acl):
    return {e.user_name: e.all_permissions[0].permission_level.value for e in acl.access_control_list}.get("heir")


def grant(level):
    return {"access_control_list": [iam.AccessControlRequest(user_name="heir", permission_level=level)]}


level = iam.PermissionLevel
assert granted(w.clusters.set_permissions(cluster, **grant(level.CAN_ATTACH_TO))) == "CAN_ATTACH_TO"
w.clusters.update_permissions(cluster, **grant(level.CAN_RESTART))
assert granted(w.clusters.get_permissions(cluster)) == granted(w.permissions.get("clusters", cluster)) == "CAN_RESTART"
assert granted(w.instance_pools.set_permissions(pool, **grant(level.CAN_ATTACH_TO))) == "CAN_ATTACH_TO"
w.instance_pools.update_permissions(pool, **grant(level.CAN_MANAGE))
assert granted(w.instance_pools.get_permissions(pool)) == "CAN_MANAGE"
w.cluster_policies.update_permissions(policy, **grant(level.CAN_USE))
assert granted(w.cluster_policies.get_permissions(policy)) == "CAN_USE"
w.jobs.update_permissions(str(job), **grant(level.CAN_VIEW))
assert granted(w.jobs.get_permissions(str(job))) == "CAN_VIEW"
assert granted(w.jobs.set_permissions(str(job), **grant(level.IS_OWNER))) == "IS_OWNER"
assert len(w.cluster_policies.get_permission_levels(policy).permission_levels) == 1
assert len(w.jobs.get_permission_levels(str(job)).permission_levels) == 4
assert len(w.permissions.get_permission_levels("instance-pools", pool).permission_levels) == 2

here = Path(__file__).parent
called = {
    (node.value.attr, node.attr)
    for script in here.glob("sdk_*.py")
    for node in ast.walk(ast.parse(script.read_text()))
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Attribute)
}
rows = re.findall(r"^\| `(\w+)` \|(.*)\|(.*)\|$", (here / "../../docs/sdk.md").read_text(), re.MULTILINE)
assert len(rows) == 11
for service, working, refused in rows:
    listed = set(re.findall(r"`(\w+)`", working + refused))
    methods = {name for name in dir(getattr(w, service)) if not re.search("^_|^wait_|_and_wait$", name)}
    assert listed == methods, (service, listed ^ methods)
    assert not (untried := {method for method in listed if (service, method) not in called}), (service, untried)
    assert refused.strip() == "" or service == "policy_compliance_for_clusters"
