"""Writing export files. Writes are atomic, and CSV files are safe to open in a spreadsheet."""

import io
import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from baserate.datasets.common.names import match_name
from baserate.datasets.common.paths import cache_folder, results_folder, write_atomically
from baserate.datasets.errors import InputError
from baserate.datasets.load import is_input
from baserate.datasets.readers.labels import escape_formulas
from baserate.datasets.source import Source
from baserate.engine.audit.audit import Audit
from baserate.engine.core.choices import Choices
from baserate.engine.reports.html import as_html
from baserate.engine.reports.overview import best_run, report_views
from baserate.engine.reports.plots import as_image
from baserate.engine.reports.tables import as_csv, as_latex, as_markdown
from baserate.engine.results.comparison import Comparison
from baserate.engine.views.comparison import renamable
from baserate.engine.views.reproduce import ExportContext, RunsContext
from baserate.engine.views.style import Style
from baserate.engine.views.values import Plot, Prose, Table, View

EXTENSIONS: dict[type, tuple[str, ...]] = {Table: (".csv", ".md", ".tex"), Plot: (".svg", ".pdf", ".png")}
ROW_ENDINGS = (".csv", ".parquet")
EXPERIMENT_FILE = ".toml"


def check_target(
    path: Path, force: bool, inputs: Iterable[Source | None], *, any_ending: bool = False, also: Sequence[str] = ()
) -> None:
    """Raise InputError if `path` may not be written. Call it before the work starts, so that none is wasted."""
    endings = (".html", *EXTENSIONS[Table], *EXTENSIONS[Plot], *also)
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


def export(
    views: Sequence[View],
    path: Path,
    name: str | None = None,
    context: ExportContext | None = None,
    style: Style | None = None,
) -> None:
    """Write views to `path`, in the format that its extension names.

    `name` selects one view. Without it, HTML gets every view, and other formats the first view that they can hold.
    """
    ending, style = path.suffix.lower(), style or Style()
    if name or ending != ".html":
        view = _select_view(views, ending, name)
        name = view.name
        set_up = context.describe_setup(name) if context else []
        unsaid = [note for note in set_up if style.caption or note.removesuffix(".") not in view.title]
        views = [replace(view, title=style.caption or view.title, notes=[*view.notes, *unsaid])]
    command = context.command(name) if context else ""
    if command:
        command += " " + shlex.join([f"--out={path.name}", *([f"--view={name}"] if name else [])])
    if ending == ".html":
        repeat = [Prose("To repeat this", [command], is_code=True, name="to-repeat-this")] if command else []
        write(path, as_html("baserate report", [*views, *repeat]).encode())
    else:
        write(path, as_file(views[0], ending, command, style.tex_label or f"tab:{path.stem}"))


def as_file(view: View, ending: str, command: str, tex_label: str) -> bytes:
    """Return a table or a plot in the format that the ending names."""
    if isinstance(view, Plot):
        return as_image(view, command, ending[1:])
    assert isinstance(view, Table)
    if ending == ".csv":
        return as_csv(view).encode()
    return (as_markdown(view, command) if ending == ".md" else as_latex(view, command, tex_label)).encode()


def export_comparison(
    comparison: Comparison,
    path: Path,
    view: str | None = None,
    style: Style | None = None,
    choices: Choices | None = None,
    audits: Sequence[Audit] = (),
) -> None:
    """Write a report, or one view, of a comparison in which at least one run has finished."""
    style, best = style or Style(), best_run(comparison)
    style.check_names(renamable(comparison))
    audits = [audit for audit in audits if audit.has_results]
    results = [best.first, *(run.first for run in comparison.finished if run is not best)]
    audited = audits[0].result if audits else None
    context = RunsContext(results, best.deployment, audited, choices, comparison.repeats, style)
    export(report_views(comparison, style, audits=audits), path, view, context, style)


def _select_view(views: Sequence[View], ending: str, name: str | None) -> View:
    suitable: dict[str, View] = {}
    for view in views:
        if view.name and ending in (".html", *EXTENSIONS.get(type(view), ())):
            suitable.setdefault(view.name, view)
    if not suitable:
        raise InputError(f"These results have nothing to write as {ending}.")
    name = match_name(f"view for {ending} called", name, suitable) if name else next(iter(suitable))
    if name == "results" and ending in (".tex", ".md"):  # the leaderboard, with its timings, is no table for a paper
        return suitable.get("comparison", suitable[name])
    return suitable[name]


def write(path: Path, content: bytes) -> None:
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout
            path.write_bytes(content)
            return
        with write_atomically(path.resolve()) as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def check_rows_target(path: Path, force: bool, inputs: Sequence[Source]) -> None:
    if path.suffix.lower() not in ROW_ENDINGS:
        raise InputError(f"{path} must end in {' or '.join(ROW_ENDINGS)}.")
    check_target(path, force, inputs, any_ending=True)


def write_rows(rows: pl.DataFrame, path: Path) -> None:
    """Write scored rows as Parquet if the name says so, and otherwise as CSV that no spreadsheet runs."""
    if path.suffix.lower() == ".parquet":
        rows.write_parquet(content := io.BytesIO())
    else:
        safe = rows.rename(dict(zip(rows.columns, escape_formulas(pl.Series(rows.columns)), strict=True)))
        safe = safe.with_columns(escape_formulas(column) for column in safe if column.dtype == pl.String)
        safe.write_csv(content := io.BytesIO())
    write(path, content.getvalue())
