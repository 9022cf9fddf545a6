"""Drives the Command Execution API with the unmodified Databricks SDK, beside a notebook that installed humanize."""

import time

from databricks.sdk import WorkspaceClient, errors
from databricks.sdk.service.compute import CommandStatus, Language
from expect import raises

w = WorkspaceClient(auth_type="pat")
cluster = next(iter(w.clusters.list())).cluster_id
context = w.command_execution.create(cluster_id=cluster, language=Language.PYTHON).result().id


def send(code, language=Language.PYTHON):
    return w.command_execution.execute(cluster_id=cluster, context_id=context, language=language, command=code)


def run(code, language=Language.PYTHON):
    command = send(code, language).command_id
    while not (results := w.command_execution.command_status(cluster, context, command).results):
        time.sleep(0.05)
    return results


assert send("x = 6\nprint('a')\nx * 7").result().results.data == "a\n42"
assert run("import humanize").summary == "ModuleNotFoundError: No module named 'humanize'"
assert run("select day, note from sales where day in (2, 3) order by 1", Language.SQL).data == [[2, "<b>2"], [3, None]]
assert "TABLE_OR_VIEW_NOT_FOUND" in run("select * from nothing", Language.SQL).cause
assert run("for n in range(20000): print(n, flush=True)").data.endswith("\n19999")
assert "%nothing" in run("%nothing").summary
assert run("select repeat('x', 5000), named_struct('a', array(1))", Language.SQL).data == [["x" * 5000, '{"a": [1]}']]
w.secrets.create_scope("vault")
w.secrets.put_secret("vault", "key", string_value="0123456789")
assert run("print(dbutils.secrets.get('vault', 'key'))").data == "[REDACTED]"
assert run("dbutils.fs.put('/Volumes/a/b.txt', 'hi'); spark.read.text('/Volumes/a').first()[0]").data == "'hi'"

command = send("import time; time.sleep(600)").command_id
assert w.command_execution.cancel(cluster_id=cluster, context_id=context, command_id=command).result().status == (
    CommandStatus.CANCELLED
)
assert "ran out of memory" in run("hoard = [bytearray(b'x') * 10**8 for _ in range(40)]; time.sleep(60)").summary
assert run("'x' in dir()").data == "False"
w.command_execution.destroy(cluster, context)
with raises(errors.NotFound, "does not exist"):
    w.command_execution.context_status(cluster, context)
