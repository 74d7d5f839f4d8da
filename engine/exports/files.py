"""Writing exports: whole or not at all, and safe to open in a spreadsheet."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from baserate.datasets.errors import InputError
from baserate.datasets.home import replacing
from baserate.datasets.names import pick
from baserate.datasets.readers.labels import FORMULA
from baserate.engine.exports.html import as_html
from baserate.engine.exports.svg import as_svg
from baserate.engine.exports.tables import as_csv, as_latex, as_markdown
from baserate.engine.result import Result
from baserate.engine.summary import predictions
from baserate.engine.views.repeating import Context
from baserate.engine.views.values import Plot, Prose, Table, View

_FORMATS: dict[str, tuple[type, Callable[[Any, str], str]]] = {
    ".csv": (Table, lambda table, command: as_csv(table)),
    ".md": (Table, as_markdown),
    ".tex": (Table, as_latex),
    ".svg": (Plot, as_svg),
}


def name_of(view: View) -> str:
    """'Low FPR: binlr (simulated)' is low-fpr."""
    return re.sub(r"\W+", "-", re.split(r"[:(]", view.title)[0].lower()).strip("-") or "view"


def check_target(path: Path, force: bool, *, any_ending: bool = False) -> None:
    """Before the work is done, so that none is wasted."""
    if not any_ending and path.suffix.lower() not in (".html", *_FORMATS):
        raise InputError(f"{path} must end in .html, {', '.join(_FORMATS)}.")
    if not os.path.isdir(path.parent):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        raise InputError(f"There is no folder {path.parent}.")
    if os.path.isfile(path) and not force:  # noqa: PTH113
        raise InputError(f"{path} exists. Name another file, or add --force to replace it.")


def export(views: Sequence[View], path: Path, name: str | None = None, context: Context | None = None) -> None:
    """HTML takes every view. The other formats take the one named, or else the first that suits them."""
    kind, convert = _FORMATS.get(path.suffix.lower(), (object, None))
    suitable = {name_of(view): view for view in reversed(views) if isinstance(view, kind)}
    names = list(dict.fromkeys(name_of(view) for view in views if isinstance(view, kind)))
    if not names:
        raise InputError(f"These results have nothing to write as {path.suffix}.")
    chosen = suitable[pick(f"view for {path.suffix} called", name, names) if name else names[0]]
    name = name_of(chosen) if convert or name else None
    command = context.command(name, path) if context else ""
    if context and name:
        chosen = replace(chosen, notes=[*chosen.notes, context.set_up(name)])
    repeat = [Prose("To repeat this", [command])] * bool(command and name)
    write(
        path, convert(chosen, command) if convert else as_html("baserate report", [chosen, *repeat] if name else views)
    )


def write(path: Path, text: str) -> None:
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout
            path.write_text(text, encoding="utf-8")
            return
        with replacing(path.resolve()) as file:
            file.write(text.encode())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def write_predictions(result: Result, path: Path, target_fpr: float | None) -> None:
    defused = pl.col(pl.String).str.replace(f"^({FORMULA})", "'${1}")
    write(path, predictions(result, target_fpr).with_columns(defused).write_csv())
