"""Writing export files. Writes are atomic, and CSV files are safe to open in a spreadsheet."""

import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from baserate.datasets.common.names import match_name
from baserate.datasets.common.paths import cache_folder, results_folder, write_atomically
from baserate.datasets.errors import InputError
from baserate.datasets.load import is_input
from baserate.datasets.readers.labels import FORMULA_PREFIX
from baserate.datasets.source import Source
from baserate.engine.reports.html import as_html
from baserate.engine.reports.plots import as_image
from baserate.engine.reports.summary import predictions_table
from baserate.engine.reports.tables import as_csv, as_latex, as_markdown
from baserate.engine.results.result import Result
from baserate.engine.views.reproduce import ExportContext
from baserate.engine.views.values import Plot, Prose, Table, View

_TABLE_FORMATS: dict[str, Callable[[Table, str], str]] = {
    ".csv": lambda table, command: as_csv(table),
    ".md": as_markdown,
    ".tex": as_latex,
}
EXTENSIONS: dict[type, tuple[str, ...]] = {Table: tuple(_TABLE_FORMATS), Plot: (".svg", ".pdf", ".png")}


def check_target(path: Path, force: bool, inputs: Iterable[Source | None], *, any_ending: bool = False) -> None:
    """Raise InputError if `path` may not be written. Call it before the work starts, so that none is wasted."""
    endings = (".html", *EXTENSIONS[Table], *EXTENSIONS[Plot])
    if not any_ending and path.suffix.lower() not in endings:
        raise InputError(f"{path} must end in {', '.join(endings)}.")
    if not os.path.isdir(path.parent):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        raise InputError(f"There is no folder {path.parent}.")
    if not os.path.isfile(path):  # noqa: PTH113
        return
    if any(is_input(path, source) for source in set(inputs) if source):
        raise InputError(f"{path} is input data, so it is never replaced. Name another file.")
    if path.resolve().parent in (results_folder().resolve(), cache_folder().resolve()):
        raise InputError(f"{path} is one of baserate's own files. Name another.")
    if not force:
        raise InputError(f"{path} exists. Name another file, or add --force to replace it.")


def check_distinct_outputs(one: Path, other: Path) -> None:
    """Raise InputError if two outputs of one command would go to the same file."""
    if one.is_file() and other.is_file():
        is_same_file = one.samefile(other)
    else:  # a device such as /dev/stdout exists, and can take both
        is_same_file = one.resolve() == other.resolve() and not one.exists()
    if is_same_file:
        raise InputError(f"Two outputs would both go to {one}. Name another file for one of them.")


def export(views: Sequence[View], path: Path, name: str | None = None, context: ExportContext | None = None) -> None:
    """Write views to `path`, in the format that its extension names.

    `name` selects one view. Without it, HTML gets every view, and other formats the first view that they can hold.
    """
    ending = path.suffix.lower()
    if name or ending != ".html":
        view = _select_view(views, ending, name)
        name = view.name
        views = [replace(view, notes=[*view.notes, *context.describe_setup(name)]) if context else view]
    command = context.command(name) if context else ""
    if command:
        command += " " + shlex.join([f"--out={path.name}", *([f"--view={name}"] if name else [])])
    if ending == ".html":
        repeat = [Prose("To repeat this", [command], is_code=True, name="to-repeat-this")] if command else []
        write(path, as_html("baserate report", [*views, *repeat]).encode())
    elif isinstance(views[0], Table):
        write(path, _TABLE_FORMATS[ending](views[0], command).encode())
    elif isinstance(views[0], Plot):
        write(path, as_image(views[0], command, ending[1:]))


def _select_view(views: Sequence[View], ending: str, name: str | None) -> View:
    suitable: dict[str, View] = {}
    for view in views:
        if view.name and ending in (".html", *EXTENSIONS.get(type(view), ())):
            suitable.setdefault(view.name, view)
    if not suitable:
        raise InputError(f"These results have nothing to write as {ending}.")
    if not name:
        return next(iter(suitable.values()))
    return suitable[match_name(f"view for {ending} called", name, suitable)]


def write(path: Path, content: bytes) -> None:
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout
            path.write_bytes(content)
            return
        with write_atomically(path.resolve()) as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def write_predictions(result: Result, path: Path, target_fpr: float | None) -> None:
    escape_formulas = pl.col(pl.String).str.replace(f"^({FORMULA_PREFIX})", "'${1}")
    write(path, predictions_table(result, target_fpr).with_columns(escape_formulas).write_csv().encode())
