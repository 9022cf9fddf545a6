"""Runs a notebook or a SQL file to its end. The arguments are the path of a request, and how many cells have run."""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from stoker_notebook import LANGUAGE, Notebook
from stoker_utilities import NotebookExit, Widgets
from traitlets.config import Config

COMMENT = r"(?:#|--|//)"


def cells(text: str, language: str) -> list[str]:
    """Returns the code of a Jupyter notebook, or with a language of one in Databricks' source format."""
    if language:
        text = re.sub(rf"(?m)^{COMMENT} (Databricks notebook source|DBTITLE ).*\n", "", text)
        parts = re.split(rf"(?m)^{COMMENT} COMMAND -+[ \t]*$", text)
        codes = [re.sub(rf"(?m)^{COMMENT} MAGIC ?", "", part).strip("\n") for part in parts]
    else:
        document = json.loads(text)
        metadata = document.get("metadata", {})
        described = metadata.get("application/vnd.databricks.v1+notebook") or metadata.get("kernelspec") or {}
        language = described.get("language", "")
        codes = ["".join(cell["source"]) * (cell["cell_type"] == "code") for cell in document["cells"]]
    return ["%sql\n" + code if language.upper() == "SQL" and not LANGUAGE.match(code) else code for code in codes]


def main(request: dict[str, Any], done: int) -> int:
    program, restart, where = request["program"], Path(request["restart"]), "The notebook"
    try:
        shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}), colors="nocolor")
        widgets = Widgets(given=lambda: program.get("parameters", {}), announce=lambda _: None)
        notebook = Notebook(shell, request, widgets, restart.touch)
        text = Path(request["files"], program["main"]).read_text("utf-8-sig")
        if program["kind"] == "sql":  # it may be on a warehouse, which runs nothing else
            where = "The SQL"
            notebook.sql(text)
            return 0
        for number, cell in list(enumerate(cells(text, program.get("language", "")), 1))[done:]:
            where = f"Cell {number}"
            shell.run_cell(cell).raise_error()
            if restart.exists():
                restart.unlink()
                os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:3], str(number)])
        where = "A stream"
        while notebook.spark.streams.active:  # the session's end would stop it
            notebook.spark.streams.awaitAnyTermination(5)
            notebook.spark.streams.resetTerminated()
    except NotebookExit as end:
        Path(request["result"]).write_text(end.value)
    except BaseException as error:
        Path(request["error"]).write_text(f"{where} failed: {type(error).__name__}: {error}"[:1500])
        return 1
    return 0


if __name__ == "__main__":
    status = main(json.loads(Path(sys.argv[1]).read_text()), int([*sys.argv, "0"][2]))
    sys.stdout.flush()
    os._exit(status)  # the agent ends the session, and a thread that a cell left must not hold the task open
