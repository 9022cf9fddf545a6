"""Calls a wheel's entry point, or else its package's function of that name. The arguments are PACKAGE NAME ARG..."""

import importlib
import importlib.metadata
import sys

if __name__ == "__main__":
    package, name = sys.argv[1:3]
    sys.argv = [package, *sys.argv[3:]]
    try:
        declared = [entry for entry in importlib.metadata.distribution(package).entry_points if entry.name == name]
    except importlib.metadata.PackageNotFoundError:
        declared = []
    function = declared[0].load() if declared else getattr(importlib.import_module(package), name)
    status = function()
    if declared and declared[0].group == "console_scripts":
        sys.exit(status)
