"""Drives the Warehouses and Statement Execution APIs with the unmodified Databricks SDK."""

import time

from databricks.sdk import WorkspaceClient, errors
from databricks.sdk.service import sql
from expect import raises

w = WorkspaceClient(auth_type="pat")
(warehouse,) = w.warehouses.list()
assert warehouse.enable_photon and warehouse.cluster_size == "2X-Small"
w.warehouses.stop(warehouse.id)


def run(text, **options):
    answer = w.statement_execution.execute_statement(text, warehouse.id, **options)
    while answer.status.state in (sql.StatementState.PENDING, sql.StatementState.RUNNING):
        time.sleep(0.1)
        answer = w.statement_execution.get_statement(answer.statement_id)
    return answer


typed = run("""select 1y, 9007199254740993, 1.50, 2d, true, null, 'é"', x'00ff', date '2020-02-29',
    timestamp '2020-01-01 00:00:00.000001Z', array(1, null), map('k', named_struct('a', 0.1f))""")
assert typed.result, typed.status
assert typed.result.data_array == [
    [
        *["1", "9007199254740993", "1.50", "2.0", "true", None, 'é"', "AP8=", "2020-02-29"],
        *["2020-01-01T00:00:00.000001Z", '["1",null]', '{"k":{"a":"0.1"}}'],
    ]
], typed.result
assert [c.type_name.value for c in typed.manifest.schema.columns] == (
    ["BYTE", "LONG", "DECIMAL", "DOUBLE", "BOOLEAN", "NULL", "STRING", "BINARY", "DATE", "TIMESTAMP", "ARRAY", "MAP"]
)
assert w.warehouses.get(warehouse.id).state == sql.State.RUNNING

item = sql.StatementParameterListItem
given = [item("s", value="' or 1"), item("n", "INT", "-4"), item("d", "DATE", "1969-12-31"), item("z")]
given += [item("m", "DECIMAL(5,2)", "1.245"), item("t", "TIMESTAMP", "2020-01-01 10:00:00")]
echoed = run("select :s, :n + 1, :d, :z, :m, :t", parameters=given)
assert echoed.result.data_array == [["' or 1", "-3", "1969-12-31", None, "1.25", "2020-01-01T10:00:00.000Z"]], echoed

document = '{"a":[1,2.5,"x",null,{}],"b":12345678901234567890.5}'
assert run(f"select parse_json('{document}')").result.data_array == [[document]]
assert run("create schema other").status.state == sql.StatementState.SUCCEEDED
assert run("select current_schema()", catalog="main", schema="other").result.data_array == [["other"]]
assert "Comet" in run("explain select day % 2, sum(amount) from sales group by 1").result.data_array[0][0]
assert len(run("select * from sales where false").manifest.schema.columns) == 3
assert "TABLE_OR_VIEW_NOT_FOUND" in run("select * from nothing").status.error.message

long = run("select id from range(50000) order by id")
chunk, rows = long.result, long.result.data_array
while chunk.next_chunk_index:
    chunk = w.statement_execution.get_statement_result_chunk_n(long.statement_id, chunk.next_chunk_index)
    rows += chunk.data_array
assert rows == [[str(n)] for n in range(50000)] and long.manifest.total_chunk_count == 3
cut = run("select id from range(1000000000000)", row_limit=5)
assert cut.manifest.truncated and cut.manifest.total_row_count == 5

slow = "select java_method('java.lang.Thread', 'sleep', id + 600000) from range(1)"
on_timeout = sql.ExecuteStatementRequestOnWaitTimeout.CANCEL
assert run(slow, wait_timeout="2s", on_wait_timeout=on_timeout).status.state == sql.StatementState.CANCELED
with raises(errors.InvalidParameterValue, "not of the type INT"):
    run("select :n", parameters=[item("n", "INT", "x")])
