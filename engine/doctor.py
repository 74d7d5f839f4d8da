"""What this installation has, and what it lacks."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.catalogue.locate import DataDirectory
from baserate.datasets.common import paths
from baserate.datasets.common.hashing import library_version
from baserate.datasets.common.limits import format_size, free_memory
from baserate.datasets.errors import InputError
from baserate.engine import __version__
from baserate.engine.core.parallel import usable_cores

_LIBRARIES = ("textual", "polars", "numpy", "numba", "scipy", "scikit-learn", "lightgbm", "tree-sitter")
_EXTRAS = {"cluster": ("distributed", "--scheduler"), "deep": ("torch", "the blstm model")}
_LOW_FREE_BYTES = 200 * 10**6
_TERMINAL = ("TERM", "COLORTERM", "NO_COLOR", "BASERATE_THEME", "BASERATE_ASCII")


@dataclass(frozen=True)
class Fact:
    name: str
    state: Literal["ok", "missing", "BROKEN"]
    detail: str


def examine(data_dir: str | None) -> list[Fact]:
    terminal = [f"{name}={os.environ[name]}" for name in _TERMINAL if name in os.environ]
    folders = {
        "results": paths.results_folder(),
        "cache": paths.cache_folder(),
        "downloads": paths.downloads_folder(),
        "logs": paths.log_folder(),
    }
    return [
        Fact("baserate", "ok", f"{__version__} on Python {platform.python_version()}, {platform.platform()}"),
        Fact("libraries", "ok", ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)),
        _workers(),
        *map(_extra, _EXTRAS),
        Fact(
            "machine",
            "ok",
            f"{usable_cores()} usable cores of {os.cpu_count()}, {format_size(free_memory())} of free memory",
        ),
        Fact("terminal", "ok", ", ".join([*terminal, f"encoding {sys.stdout.encoding}"])),
        *map(_folder, folders, folders.values(), strict=True),
        *(
            Fact("shared", "ok" if os.access(path, os.R_OK | os.X_OK) else "BROKEN", str(path))
            for path in paths.shared_folders("results")
        ),
        *_data(data_dir),
    ]


def _workers() -> Fact:
    """Try the imports in a separate process, since a library built for another processor crashes it."""
    imports = "import baserate.engine.pipeline.execute, baserate.engine.models.trees.lightgbm_model"
    process = subprocess.run([sys.executable, "-P", "-c", imports], capture_output=True, text=True, errors="replace")
    if process.returncode:
        return Fact(
            "workers", "BROKEN", (process.stderr.strip().splitlines() or [f"exit status {process.returncode}"])[-1]
        )
    return Fact("workers", "ok", "the learning libraries load")


def _extra(name: str) -> Fact:
    library, use = _EXTRAS[name]
    if installed := library_version(library):
        return Fact(f"extra: {name}", "ok", f"{library} {installed}")
    return Fact(f"extra: {name}", "missing", f"only {use} needs it; in a clone, pip install '.[{name}]'")


def _folder(name: str, path: Path) -> Fact:
    try:
        paths.make_folder(path)
        with tempfile.TemporaryFile(dir=path, buffering=0) as file:
            file.write(b"?")
    except OSError as error:
        return Fact(name, "BROKEN", f"{path} cannot be written: {error.strerror}. Set BASERATE_HOME.")
    free_bytes = shutil.disk_usage(path).free
    return Fact(name, "ok", f"{path}, {'only ' if free_bytes < _LOW_FREE_BYTES else ''}{format_size(free_bytes)} free")


def _data(data_dir: str | None) -> Iterator[Fact]:
    try:
        directory = DataDirectory(data_dir)
    except InputError as error:
        yield Fact("data", "BROKEN", str(error))
        return
    families: dict[str, bool] = {}
    for name, entry in CATALOGUE.items():
        family = name.partition("/")[0]
        families[family] = families.get(family) or directory.has(entry)
    yield Fact("data", "ok", ", ".join(name for name, is_here in families.items() if is_here))
    if absent := [name for name, is_here in families.items() if not is_here]:
        yield Fact("data", "missing", f"{', '.join(absent)}; see `baserate datasets`")
