"""The dbutils of a notebook. Its names are Databricks', so that notebooks run unchanged."""

import base64
import json
import shutil
import socket
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn


class NotebookExit(BaseException):
    """Ends a notebook with a value. It is no Exception, so that a cell's own handler lets it pass."""

    def __init__(self, value: str) -> None:
        self.value = value


class Widgets:
    """A widget has the value that the run or the page gives it, or else its default."""

    def __init__(self, given: Callable[[], dict[str, str]], announce: Callable[[dict[str, object]], None]) -> None:
        self._given, self._announce = given, announce
        self._defaults: dict[str, str] = {}

    def text(self, name: str, defaultValue: str, label: str | None = None) -> None:
        self.dropdown(name, defaultValue, [], label)

    def dropdown(self, name: str, defaultValue: str, choices: list[str], label: str | None = None) -> None:
        self._defaults[name] = defaultValue
        self._announce({"name": name, "default": defaultValue, "choices": list(map(str, choices)), "label": label})

    combobox = multiselect = dropdown

    def get(self, name: str) -> str:
        if name not in (values := self.getAll()):
            raise KeyError(f"there is no widget or parameter named {name!r}")
        return values[name]

    def getAll(self) -> dict[str, str]:
        return self._defaults | self._given()

    def remove(self, name: str) -> None:
        self._defaults.pop(name, None)
        self._announce({"name": name, "removed": True})

    def removeAll(self) -> None:
        for name in self.getAll():
            self.remove(name)


class FileInfo(NamedTuple):
    path: str
    name: str
    size: int
    modificationTime: int

    def isDir(self) -> bool:
        return self.name.endswith("/")

    def isFile(self) -> bool:
        return not self.isDir()


class Files:
    """A path is in the common storage, unless it starts with file:."""

    def __init__(self, storage: str) -> None:
        self._storage = storage

    def _local(self, path: str) -> Path:
        if path.startswith("file:"):
            return Path("/" + path.removeprefix("file:").lstrip("/"))
        if "://" in path.removeprefix("dbfs:"):
            raise NotImplementedError(f"dbutils.fs reaches only dbfs:, /Volumes and file: paths, not {path}")
        return Path(self._storage, path.removeprefix("dbfs:").lstrip("/"))

    def _target(self, path: str) -> Path:
        """Returns a path to write to. Hadoop's checksum of what lay there would make Spark refuse the new file."""
        local = self._local(path)
        local.parent.mkdir(parents=True, exist_ok=True)
        local.with_name(f".{local.name}.crc").unlink(missing_ok=True)
        return local

    def ls(self, path: str) -> list[FileInfo]:
        top, infos = self._local(path), []
        for entry in [top] if top.is_file() else sorted(top.iterdir()):
            if not entry.name.startswith("."):
                slash, stat = "/" * entry.is_dir(), entry.stat()
                address = f"file:{entry}" if path.startswith("file:") else f"dbfs:/{entry.relative_to(self._storage)}"
                size = 0 if slash else stat.st_size
                infos.append(FileInfo(address + slash, entry.name + slash, size, int(stat.st_mtime * 1000)))
        return infos

    def head(self, path: str, max_bytes: int = 65536) -> str:
        with self._local(path).open("rb") as file:
            return file.read(max_bytes).decode(errors="replace")

    def put(self, path: str, contents: str, overwrite: bool = False) -> bool:
        with self._target(path).open("w" if overwrite else "x") as file:
            file.write(contents)
        return True

    def mkdirs(self, path: str) -> bool:
        self._local(path).mkdir(parents=True, exist_ok=True)
        return True

    def cp(self, source: str, dest: str, recurse: bool = False) -> bool:
        if recurse and self._local(source).is_dir():
            shutil.copytree(self._local(source), self._target(dest), dirs_exist_ok=True)
        else:
            shutil.copy(self._local(source), self._target(dest))
        return True

    def mv(self, source: str, dest: str, recurse: bool = False) -> bool:
        if self._local(source).is_dir() and not recurse:
            raise IsADirectoryError(f"{source} is a folder; pass recurse=True")
        shutil.move(self._local(source), self._target(dest))
        return True

    def rm(self, path: str, recurse: bool = False) -> bool:
        local = self._local(path)
        if not local.exists():
            return False
        if local.resolve() == Path(self._storage).resolve():
            raise PermissionError("the whole storage cannot be removed")
        if not local.is_dir():
            self._target(path).unlink()
        elif recurse:
            shutil.rmtree(local)
        else:
            local.rmdir()
        return True


class Secrets:
    """The node's agent fetches a secret with the rights of the run's user, and keeps it out of the logs."""

    def __init__(self, address: str) -> None:
        self._address = address

    def getBytes(self, scope: str, key: str) -> bytes:
        with socket.socket(socket.AF_UNIX) as agent:
            agent.connect(self._address)
            agent.sendall(json.dumps({"scope": scope, "key": key}).encode())
            answer = json.loads(agent.makefile().readline())
        if answer.get("refusal"):
            raise PermissionError(answer["refusal"])
        return base64.b64decode(answer["value"] or "")

    def get(self, scope: str, key: str) -> str:
        return self.getBytes(scope, key).decode()


def exit_notebook(value: object) -> NoReturn:
    if len(str(value).encode()) > 5 << 20:
        raise ValueError("a notebook's result must be at most 5 MiB; write it to a table or a file")
    raise NotebookExit(str(value))


class Utilities:
    def __init__(self, request: dict[str, Any], widgets: Widgets, restart: Callable[[], None]) -> None:
        self.widgets = widgets
        self.fs = Files(request["storage"])
        self.secrets = Secrets(request["socket"])
        self.notebook = SimpleNamespace(exit=exit_notebook)
        self.library = SimpleNamespace(restartPython=restart)  # once the cell has ended
