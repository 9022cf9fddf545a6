"""Starts IPython's kernel for a context. The one argument is the path of a request."""

import json
import sys
from pathlib import Path

import zmq
from ipykernel.kernelapp import IPKernelApp
from IPython.display import publish_display_data
from stoker_notebook import Notebook
from stoker_utilities import Widgets


class Kernel(IPKernelApp):  # type: ignore[misc]
    def init_iopub(self, context: zmq.Context) -> None:
        context.setsockopt(zmq.SNDHWM, 0)  # a full queue would drop output, and the word that a cell has ended
        super().init_iopub(context)


if __name__ == "__main__":
    request = json.loads(Path(sys.argv[1]).read_text())
    app = Kernel.instance()
    quiet = ["--HistoryManager.enabled=False", "--InteractiveShell.colors=nocolor", "--IPKernelApp.parent_handle=0"]
    app.initialize(["-f", request["connection"], *quiet])
    # IPython would only print it, and the cell would pass for a success.
    app.shell.show_usage_error = lambda error: app.shell._showtraceback(type(error), error, [str(error)])
    widgets = Widgets(
        given=lambda: json.loads(Path(request["parameters"]).read_text()) or {},
        announce=lambda widget: publish_display_data({"application/vnd.stoker.widget+json": widget}),
    )
    Notebook(app.shell, request, widgets, restart=Path(request["restart"]).touch)
    app.start()
