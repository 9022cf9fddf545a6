"""Drives the Clusters API with the unmodified Databricks SDK. DATABRICKS_HOST and DATABRICKS_TOKEN say where."""

from databricks.sdk import WorkspaceClient, errors
from databricks.sdk.service import compute as c
from expect import raises

w = WorkspaceClient(auth_type="pat")

version = w.clusters.select_spark_version(latest=True, long_term_support=True, scala="2.13")
assert "Apache Spark 4.1" in w.clusters.spark_versions().versions[0].name
assert w.clusters.select_node_type(min_cores=4, min_memory_gb=16, local_disk=True) == "general.large"
assert w.clusters.list_zones().default_zone

with raises(errors.InvalidParameterValue, "spark_version", "node_type_id", "num_workers", "spark.authenticate"):
    w.clusters.create("9.9", node_type_id="huge", num_workers=-1, spark_conf={"spark.authenticate": "false"})
with raises(errors.BadRequest, "202 GiB", "32 GiB is free"):
    w.clusters.create(version, num_workers=100)
with raises(errors.NotFound, "does not exist"):
    w.clusters.get("missing")
with raises(errors.Unauthenticated):
    WorkspaceClient(auth_type="pat", token="wrong").clusters.list_zones()

cloud = c.AwsAttributes(first_on_demand=1)
cluster = w.clusters.create(
    version, cluster_name="sdk", num_workers=1, custom_tags={"team": "data"}, aws_attributes=cloud
).result()
id = cluster.cluster_id
assert (cluster.state, cluster.num_workers, len(cluster.executors)) == (c.State.RUNNING, 1, 1)
assert (cluster.custom_tags, cluster.aws_attributes, cluster.spark_conf) == ({"team": "data"}, cloud, None)
assert (cluster.creator_user_name, cluster.default_tags["ClusterId"]) == ("admin", id)

assert w.clusters.start(id).result().driver.node_id == cluster.driver.node_id
assert len(w.clusters.resize(id, num_workers=2).result().executors) == 2
renamed = w.clusters.update(id, "cluster_name", cluster=c.UpdateClusterResource(cluster_name="renamed")).result()
assert (renamed.cluster_name, renamed.num_workers, renamed.driver.node_id) == ("renamed", 2, cluster.driver.node_id)
edited = w.clusters.edit(id, version, cluster_name="single", spark_conf={"spark.speculation": "true"}).result()
assert edited.driver.node_id != cluster.driver.node_id and not edited.executors
restarted = w.clusters.restart(id).result()
assert restarted.cluster_id == id and restarted.driver.node_id != edited.driver.node_id

reason = w.clusters.delete(id).result().termination_reason
assert (reason.code, reason.type) == (c.TerminationReasonCode.USER_REQUEST, c.TerminationReasonType.SUCCESS)
with raises(errors.InvalidState):
    w.clusters.resize(id, autoscale=None, num_workers=0)
w.clusters.ensure_cluster_is_running(id)

clone = w.clusters.create(version, cluster_name="clone", clone_from=c.CloneCluster(id)).cluster_id
assert w.clusters.get(clone).spark_conf == {"spark.speculation": "true"}
w.clusters.pin(id)
assert sorted(x.cluster_id for x in w.clusters.list(page_size=1)) == sorted([id, clone])
assert [x.cluster_id for x in w.clusters.list(filter_by=c.ListClustersFilterBy(is_pinned=True))] == [id]
with raises(errors.BadRequest, "unpin the cluster first"):
    w.clusters.permanent_delete(id)
w.clusters.unpin(id)

events = [event.type.value for event in w.clusters.events(id, order=c.GetEventsOrder.ASC, limit=3)]
assert events == [
    *["CREATING", "RUNNING", "RESIZING", "UPSIZE_COMPLETED", "EDITED", "EDITED", "RESTARTING", "RUNNING"],
    *["RESTARTING", "RUNNING", "TERMINATING", "STARTING", "RUNNING", "PINNED", "UNPINNED"],
], events

for cluster_id in (id, clone):
    w.clusters.permanent_delete(cluster_id)
assert not list(w.clusters.list())

token = w.tokens.create(comment="brief", lifetime_seconds=60)
assert token.token_info.token_id in [info.token_id for info in w.tokens.list()]
w.tokens.delete(token.token_info.token_id)
with raises(errors.Unauthenticated):
    WorkspaceClient(auth_type="pat", token=token.token_value).clusters.list_zones()
