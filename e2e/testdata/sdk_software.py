"""Drives the APIs of runtimes, files, libraries and init scripts with the unmodified Databricks SDK."""

import base64
import io

from databricks.sdk import WorkspaceClient, errors
from databricks.sdk.service import compute, workspace
from expect import raises

w = WorkspaceClient(auth_type="pat")
pick = w.clusters.select_spark_version
assert pick(long_term_support=True) == "15.4.x-scala2.12"
assert pick(scala="2.1") == pick(scala="2.13", long_term_support=True) == "18.0.x-scala2.13"
assert pick(scala="2.13", spark_version="4.0") == "17.3.x-scala2.13"
assert pick(scala="2.13", ml=True, gpu=True) == "18.0.x-gpu-ml-scala2.13"
assert pick(scala="2.13", photon=True) == "18.0.x-photon-scala2.13"
assert w.clusters.select_node_type(min_gpus=1) == "gpu.small"

large = bytes(range(256)) * 100_000
w.workspace.mkdirs("/Users/admin/a b")
w.workspace.upload("/Workspace/Users/admin/a b/é.whl", io.BytesIO(large), format=workspace.ImportFormat.RAW)
with raises(errors.ResourceAlreadyExists, "already exists"):
    w.workspace.upload("/Users/admin/a b/é.whl", io.BytesIO(b""), format=workspace.ImportFormat.RAW)
assert w.workspace.download("/Users/admin/a b/é.whl").read() == large
w.workspace.upload("/Users/admin/notebook.py", io.BytesIO(b"print(1)"))
assert w.workspace.get_status("/Users/admin/notebook.py").language == workspace.Language.PYTHON
assert base64.b64decode(w.workspace.export("/Users/admin/notebook.py").content) == b"print(1)"
assert [f.size for f in w.workspace.list("/Users", recursive=True)] == [8, len(large)]

cluster = w.api_client.do("POST", "/api/2.1/clusters/create", body={"no_start": True})["cluster_id"]
wanted = [compute.Library(whl="/Workspace/Users/admin/a b/é.whl"), compute.Library(egg="/Shared/old.egg")]
w.libraries.install(cluster, wanted)
statuses = list(w.libraries.cluster_status(cluster))
assert [(s.library, s.status.value) for s in statuses] == list(zip(wanted, ["PENDING", "FAILED"], strict=True))
w.libraries.uninstall(cluster, wanted[1:])
w.workspace.delete("/Users/admin/a b", recursive=True)
assert "has no file" in next(iter(w.libraries.all_cluster_statuses())).library_statuses[0].messages[0]

script = base64.b64encode(b"true").decode()
first = w.global_init_scripts.create("first", script, enabled=True).script_id
w.global_init_scripts.create("earlier", script, position=0)
w.global_init_scripts.update(first, "renamed", script)
assert [(s.name, s.position, s.enabled) for s in w.global_init_scripts.list()] == [
    ("earlier", 0, False),
    ("renamed", 1, True),
]
assert w.global_init_scripts.get(first).script == script
w.global_init_scripts.delete(first)
with raises(errors.NotFound, "does not exist"):
    w.global_init_scripts.get(first)
