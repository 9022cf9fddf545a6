"""What a notebook has beyond IPython: spark, display, dbutils, and the cells of other languages."""

import base64
import json
import os
import re
import subprocess
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Row, SparkSession
from stoker_packages import Packages
from stoker_utilities import NotebookExit, Utilities, Widgets

LANGUAGE = re.compile(r"\s*%%?(python|sql|sh|md|md-sandbox|scala|r|run|fs)(?:[ \t]*\n|[ \t]+|$)(.*)", re.DOTALL)
# A statement runs to a semicolon that is in no string, quoted name or comment.
STATEMENT = re.compile(r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|--[^\n]*|/\*.*?\*/|[^;])+""", re.DOTALL)
REMARK = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)
SHOWN_ROWS, PRINTED_ROWS, SHOWN_BYTES = 1000, 20, 2 << 20


class SQLError(Exception):
    """Spark's words, without the Python that led to them."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class Table:
    """The first rows of a DataFrame, as the console draws them and as text."""

    def __init__(self, frame: DataFrame) -> None:
        self.columns = [{"name": field.name, "type": field.dataType.simpleString()} for field in frame.schema]
        rows = [[spell(value) for value in row] for row in frame.limit(SHOWN_ROWS + 1).collect()]
        fitting = sum(size <= SHOWN_BYTES for size in accumulate(len(json.dumps(row)) for row in rows))
        self.rows = rows[: min(fitting, SHOWN_ROWS)]
        self.truncated = len(self.rows) < len(rows)

    def __repr__(self) -> str:
        lines = [[column["name"] for column in self.columns]]
        lines += [["NULL" if value is None else value[:80] for value in row] for row in self.rows[:PRINTED_ROWS]]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return text + "\n(and more rows)" * (len(self.rows) > PRINTED_ROWS or self.truncated)

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        table = {"columns": self.columns, "rows": self.rows, "truncated": self.truncated}
        return {"application/vnd.stoker.table+json": table}


def plain(value: object) -> object:
    """Returns a value as JSON has it."""
    if isinstance(value, Row | dict):
        return {str(key): plain(item) for key, item in (value.asDict() if isinstance(value, Row) else value).items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    return value if value is None or isinstance(value, int | float) else str(value)


def spell(value: object) -> str | None:
    value = plain(value)
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def route(lines: list[str]) -> list[str]:
    """Makes a cell magic of a cell that starts with its language, as Databricks writes them."""
    named = LANGUAGE.match("".join(lines))
    if not named:
        return lines
    language, body = named.groups()
    if language.startswith("md") or not body.strip():
        return ["\n"]
    return [f"%%{language}\n"] * (language != "python") + body.splitlines(keepends=True)


def relay(command: Sequence[str], check: bool) -> None:
    """Runs a program, with its output in the cell as it comes."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace") as process:
        try:
            for line in process.stdout or ():
                print(line, end="")
        except KeyboardInterrupt:
            process.kill()
            raise
    if check and process.returncode:
        raise RuntimeError(f"it ended with exit code {process.returncode}")


class Notebook:
    def __init__(
        self, shell: InteractiveShell, request: dict[str, Any], widgets: Widgets, restart: Callable[[], None]
    ) -> None:
        os.environ["SPARK_REMOTE"] = request["remote"]
        self.shell, self.widgets = shell, widgets
        self.spark = SparkSession.builder.getOrCreate()
        self.packages = Packages(request["files"], self.spark)
        dbutils = Utilities(request, widgets, restart)
        shell.push({"spark": self.spark, "sql": self.spark.sql, "display": self.display, "dbutils": dbutils})
        shell.set_custom_exc((NotebookExit,), self.tell_of_exit)
        shell.input_transformers_cleanup.insert(0, route)
        shell.register_magic_function(self.pip, "line", "pip")
        shell.register_magic_function(lambda _: restart(), "line", "restart_python")
        shell.register_magic_function(lambda _, text: self.sql(text), "cell", "sql")
        shell.register_magic_function(lambda _, text: self.shell_script(text), "cell", "sh")
        for language in ("scala", "r", "run", "fs"):
            shell.register_magic_function(self.refusal(language), "cell", language)

    @staticmethod
    def tell_of_exit(_: object, __: object, end: NotebookExit, *___: object, **____: object) -> None:
        display({"text/plain": "Notebook exited: " + end.value[:200], "application/vnd.stoker.exit+json": {}}, raw=True)

    @staticmethod
    def refusal(language: str) -> Callable[[str, str], None]:
        def refuse(*_: str) -> None:
            raise NotImplementedError(f"Stoker does not run %{language} cells")

        return refuse

    @staticmethod
    def display(*values: object, **options: Any) -> None:  # noqa: ANN401
        display(*(Table(value) if isinstance(value, DataFrame) else value for value in values), **options)

    def pip(self, line: str) -> None:
        with self.packages.changing(line) as command:
            relay(command, check=True)

    @staticmethod
    def shell_script(text: str) -> None:
        strict = bool(re.match(r"-e\s", text))
        relay(["bash", "-ec", text[2:]] if strict else ["bash", "-c", text], check=strict)

    def sql(self, text: str) -> None:
        is_script = re.match(r"\s*(\w+\s*:\s*)?begin\b", REMARK.sub("", text), re.IGNORECASE)
        for statement in [text] if is_script else STATEMENT.findall(text):
            if REMARK.sub("", statement).strip():
                used = {name: value for name, value in self.widgets.getAll().items() if f":{name}" in statement}
                try:
                    frame = self.shell.user_ns["_sqldf"] = self.spark.sql(statement, used or None)
                    if frame.columns:
                        self.display(frame)
                except PySparkException as error:
                    raise SQLError(str(error).strip()) from None
