"""The packages that one notebook installs for itself."""

import importlib
import importlib.metadata
import shlex
import site
import sys
import sysconfig
import uuid
import venv
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyspark.sql import SparkSession


class Packages:
    """They go in a virtual environment over the node's, so pip adds only what is missing, and removes nothing else."""

    def __init__(self, files: str, spark: SparkSession) -> None:
        self._spark, self._below = spark, [entry for entry in sys.path[1:] if entry]
        self._root = Path(files).with_name("environment")
        self._site = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": str(self._root)}))
        self._modules = Path(files + ".zip")
        sys.path[:0] = [files, str(self._site)]
        if self._site.exists():
            site.addsitedir(str(self._site))
        if any(Path(files).rglob("*.py")) and len(list(Path(files).rglob("*"))) > 1:
            self._ship(self._modules)

    @contextmanager
    def changing(self, arguments: str) -> Iterator[list[str]]:
        """Gives the command that runs pip, and afterwards has this process and its UDFs find what that installed."""
        if not self._site.exists():
            venv.create(self._root, symlinks=True)
            (self._site / "_below.pth").write_text("\n".join(self._below))
        words = shlex.split(arguments, comments=True)
        yield [str(self._root / "bin/python"), "-m", "pip", *words, *["--yes"] * (words[:1] == ["uninstall"])]
        site.addsitedir(str(self._site))
        importlib.invalidate_caches()
        if words[:1] == ["install"]:
            self._ship(self._archive())

    def _archive(self) -> Path:
        """Python imports no native code from an archive, so a package that has any is left out."""
        path = self._root / "packages.zip"
        with zipfile.ZipFile(path, "w") as archive:
            for package in importlib.metadata.distributions(path=[str(self._site)]):
                names = [str(file) for file in package.files or () if ".." not in file.parts and file.suffix != ".pyc"]
                if not any(name.endswith((".so", ".dylib")) for name in names):
                    for name in names:
                        archive.write(self._site / name, name)
        return path

    def _ship(self, archive: Path) -> None:
        named = archive.with_name(f"{uuid.uuid4().hex}.zip")  # a session takes each name once
        named.hardlink_to(archive)
        self._spark.addArtifacts(str(named), pyfile=True)
        named.unlink()
