"""Drives the Jobs API with the unmodified Databricks SDK. The table sales and a wheel are there already."""

import io
import time

from databricks.sdk import WorkspaceClient, errors
from databricks.sdk.service import compute, jobs, workspace
from expect import raises

w = WorkspaceClient(auth_type="pat")
for name, text in {
    "classic.py": """
import sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
pairs = spark.sparkContext.parallelize(range(100), 4).map(lambda n: (n % 2, n)).reduceByKey(lambda a, b: a + b, 2)
print(sys.argv[1], sorted(pairs.collect()), spark.table("sales").count(), spark.read.text("dbfs:/starts").count())
""",
    "count.sql": """-- two; statements
create table copy as select * from sales where id < :n; select count(*) c from copy""",
    "flaky.py": """
print("key", dbutils.secrets.get("vault", "key"))
assert dbutils.widgets.get("mended") == "yes", "not mended"
""",
}.items():
    w.workspace.upload(f"/Shared/{name}", io.BytesIO(text.encode()), format=workspace.ImportFormat.RAW)
w.secrets.create_scope("vault")
w.secrets.put_secret("vault", "key", string_value="a-secret-value")


def task(key, after=(), **fields):
    return jobs.Task(key, job_cluster_key="c", depends_on=[jobs.TaskDependency(k) for k in after], **fields)


job = w.jobs.create(
    name="kinds",
    job_clusters=[jobs.JobCluster("c", compute.ClusterSpec(num_workers=1))],
    tasks=[
        task("classic", spark_python_task=jobs.SparkPythonTask("/Workspace/Shared/classic.py", ["own"])),
        task(
            "wheel",
            python_wheel_task=jobs.PythonWheelTask("tools", "main", named_parameters={"day": "{{task.name}}"}),
            libraries=[compute.Library(whl="/Shared/tools-1.0-py3-none-any.whl")],
        ),
        task("jar", spark_jar_task=jobs.SparkJarTask(main_class_name="org.apache.ivy.Main", parameters=["-version"])),
        task("sql", sql_task=jobs.SqlTask("", file=jobs.SqlTaskFile("/Shared/count.sql"), parameters={"n": "7"})),
        task("flaky", notebook_task=jobs.NotebookTask("/Shared/flaky", {"mended": "no"}), max_retries=1),
        task("after", ["flaky"], notebook_task=jobs.NotebookTask("/Shared/flaky", {"mended": "yes"})),
    ],
).job_id
run = w.jobs.run_now(job, python_params=["given"]).result()
outputs = {t.task_key: w.jobs.get_run_output(t.run_id) for t in run.tasks}
results = [f"{t.task_key} {t.state.result_state.value}" for t in run.tasks]
assert results == [
    *(f"{key} SUCCESS" for key in ["classic", "wheel", "jar", "sql"]),
    *["flaky FAILED", "after UPSTREAM_FAILED", "flaky FAILED"],
], (results, [(o.error, o.logs) for o in outputs.values()])
assert run.state.result_state == jobs.RunResultState.FAILED
assert "given [(0, 2450), (1, 2500)] 100 1" in outputs["classic"].logs, outputs["classic"].logs
assert "wheel given" in outputs["wheel"].logs and "Apache Ivy" in outputs["jar"].logs
assert outputs["sql"].logs.split() == ["c", "7"], outputs["sql"].logs
assert outputs["flaky"].error == "Cell 1 failed: AssertionError: not mended"
assert "key [REDACTED]" in outputs["flaky"].logs and "a-secret-value" not in outputs["flaky"].logs
assert "Apache Ivy" in w.jobs.export_run(run.tasks[2].run_id).views[0].content

one_node = jobs.JobCluster("c", compute.ClusterSpec(num_workers=0))
w.jobs.update(job, new_settings=jobs.JobSettings(job_clusters=[one_node], description="changed"))
run = w.jobs.repair_run(run.run_id, rerun_all_failed_tasks=True, notebook_params={"mended": "yes"}).result()
assert run.state.result_state == jobs.RunResultState.SUCCESS, run.state
assert [t.task_key for t in run.tasks[7:]] == ["flaky", "after"]

once = jobs.SubmitTask("a", new_cluster=one_node.new_cluster, notebook_task=jobs.NotebookTask("/Shared/flaky"))
submitted = w.jobs.submit(run_name="once", tasks=[once]).run_id
time.sleep(0.2)
assert w.jobs.cancel_run(submitted).result().state.result_state == jobs.RunResultState.CANCELED
assert [r.run_name for r in w.jobs.list_runs(limit=1)] == ["once", "kinds", "Daily sales"]
assert [j.settings.name for j in w.jobs.list(limit=1)] == ["kinds", "Daily sales"]
job = w.jobs.create(tasks=[jobs.Task.from_dict(once.as_dict())]).job_id
w.jobs.delete(job)
with raises(errors.NotFound, f"Job {job} does not exist"):
    w.jobs.get(job)
