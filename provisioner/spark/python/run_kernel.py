"""Starts IPython's kernel for a context. The one argument is the path of a request."""

import json
import sys
from pathlib import Path

from ipykernel.kernelapp import IPKernelApp
from IPython.display import publish_display_data
from stoker_notebook import Notebook
from stoker_utilities import Widgets

if __name__ == "__main__":
    request = json.loads(Path(sys.argv[1]).read_text())
    app = IPKernelApp.instance()
    quiet = ["--HistoryManager.enabled=False", "--InteractiveShell.colors=nocolor", "--IPKernelApp.parent_handle=0"]
    app.initialize(["-f", request["connection"], *quiet])
    widgets = Widgets(
        given=lambda: json.loads(Path(request["parameters"]).read_text()) or {},
        announce=lambda widget: publish_display_data({"application/vnd.stoker.widget+json": widget}),
    )
    Notebook(app.shell, request, widgets, restart=Path(request["restart"]).touch)
    app.start()
