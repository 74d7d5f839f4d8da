"""Running an experiment file, and writing its tables and figures with a manifest."""

import hashlib
import json
import platform
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from baserate.datasets.common import limits
from baserate.datasets.common.hashing import library_versions
from baserate.datasets.common.names import match_name
from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine import __version__
from baserate.engine.core.versions import ALL_LIBRARIES
from baserate.engine.reports.experiment_file import TableRequest
from baserate.engine.reports.export import EXTENSIONS, as_file, check_target, write
from baserate.engine.reports.html import as_html
from baserate.engine.reports.overview import report_views
from baserate.engine.reports.requests import at
from baserate.engine.reports.tables import latex_label, latex_text
from baserate.engine.results.comparison import Comparison
from baserate.engine.results.result import Result
from baserate.engine.views import curves
from baserate.engine.views.comparison import comparison_table, legend_labels, renamable
from baserate.engine.views.formatting import run_name
from baserate.engine.views.methods import methods
from baserate.engine.views.style import Style
from baserate.engine.views.sweeps import sweep_views
from baserate.engine.views.values import Plot, Table, View
from baserate.engine.workers.planning import MAX_FITS, PlannedRun, Planner, comparison_of

MANIFEST = "manifest.json"
_LATEX_START = (
    "\\documentclass[twocolumn]{article}\n\\usepackage[margin=0.75in]{geometry}\n\\usepackage{booktabs,graphicx}\n"
)


@contextmanager
def importing_beside(path: Path, is_allowed: bool) -> Iterator[None]:
    """Let the models in the file's folder be imported. Start the workers inside, as they copy the import path."""
    folders = [str(path.resolve().parent)] if is_allowed else []
    sys.path += folders
    try:
        yield
    finally:
        for folder in folders:
            sys.path.remove(folder)


@dataclass(frozen=True)
class PlannedTable:
    request: TableRequest
    runs: Sequence[PlannedRun]

    def comparison(self, results: Mapping[str, Result]) -> Comparison:
        return comparison_of(self.runs, results, self.request.choices[0][0].rank_by)


def plan_tables(requests: Sequence[TableRequest], planner: Planner) -> list[PlannedTable]:
    """Plan every table, so that a mistake in the last one shows before the first is fitted."""
    limits.check_limit(MAX_FITS, sum(each.size for request in requests for each, _ in request.choices), "fits")
    tables = []
    for request in requests:
        with at(request.place):
            tables.append(PlannedTable(request, [run for pair in request.choices for run in planner.plan(*pair)]))
    return tables


def check_folder(folder: Path) -> None:
    if not (folder.is_dir() or (folder.parent.is_dir() and not folder.exists())):
        raise InputError(f"{folder} is not a folder, and cannot be made one.")


def write_paper(
    path: Path, tables: Sequence[PlannedTable], results: Mapping[str, Result], folder: Path, *, force: bool
) -> dict[str, Comparison]:
    """Write every file, and return the comparisons by table. The files hold no time, timing or absolute path."""
    failed = next((result for result in results.values() if result.status == "failed"), None)
    if failed and (folder / MANIFEST).is_file() and not force:
        raise InputError(
            f"{run_name(failed)} failed, so {folder} is left as it was; --force writes it anyway. {failed.reason}"
        )
    comparisons = {table.request.name: table.comparison(results) for table in tables}
    has_own_code = any(run.first.model.is_external for table in tables for run in table.runs)
    command = shlex.join(
        ["baserate", "reproduce", path.name, "--out", "DIR", *(["--allow-import"] if has_own_code else [])]
    )
    known_names = [name for comparison in comparisons.values() for name in renamable(comparison)]
    views: dict[str, View] = {}
    files: dict[str, bytes] = {}
    for request in (table.request for table in tables):
        with at(request.place):
            request.style.check_names(known_names)
            for stem, view in _views_of(request, comparisons[request.name]).items():
                if stem in views:
                    raise InputError(f"Two tables would both write {stem}. Rename one.")
                views[stem] = view
                label = request.style.tex_label if stem == request.name else None
                for ending in EXTENSIONS[Table] if isinstance(view, Table) else (".pdf",):
                    files[stem + ending] = as_file(view, ending, command, label or f"tab:{stem}")
    files["index.tex"] = _latex_index(views).encode()
    files["index.html"] = as_html(path.stem, [*views.values(), *_methods(list(comparisons.values()))]).encode()
    manifest = _manifest(path, comparisons) | {"files": {name: _sha256(content) for name, content in files.items()}}
    files[MANIFEST] = json.dumps(manifest, indent=2, ensure_ascii=False).encode() + b"\n"
    sources = [
        Source(str(path)),
        *(each for table in tables for pair in table.request.choices for each in pair[0].sources),
    ]
    _write_files(files, folder, sources, force)
    return comparisons


def captioned_table(request: TableRequest, comparison: Comparison) -> Table:
    table = comparison_table(comparison, request.style)
    return replace(table, title=(request.style.caption or table.title).removesuffix("."))


def _views_of(request: TableRequest, comparison: Comparison) -> dict[str, View]:
    """Return a table's views by the stems of their files."""
    style = request.style
    table = captioned_table(request, comparison)
    if request.views is None:
        others = sweep_views(comparison, style) or [curves.roc_plot(comparison, style, bands=len(comparison.runs))]
        if any(result.experiment.calibrate != "none" for result in comparison.results):
            others.append(curves.reliability_plot(comparison, style))
        others = [view for view in others if not isinstance(view, Plot) or view.series]
    else:
        available = [view for view in report_views(comparison, style) if type(view) in EXTENSIONS]
        names = {match_name("view", name, (view.name for view in available)) for name in request.views}
        others = [view for view in available if view.name in names - {table.name}]
    captioned = {f"{request.name}-{view.name}": replace(view, title=f"{table.title}: {view.title}") for view in others}
    return {request.name: table, **captioned}


def _methods(comparisons: Sequence[Comparison]) -> list[View]:
    results = [result for comparison in comparisons for result in comparison.results]
    views = methods(results, comparisons[0].runs[0].deployment, max(each.repeats for each in comparisons))
    return [view for view in views if view.name in ("methods", "data", "citations")]


def _latex_index(views: Mapping[str, View]) -> str:
    """Return a document with every table and figure, to compile as it is or to copy from."""
    parts = [
        _latex_figure(stem, view) if isinstance(view, Plot) else rf"\input{{{stem}}}" for stem, view in views.items()
    ]
    body = "\n".join(parts)
    return f"{_LATEX_START}\\extrafloats{{{len(parts)}}}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"


def _latex_figure(stem: str, plot: Plot) -> str:
    bands = " Bands and bars show 95% intervals." if any(series.band for series in plot.series) else ""
    return "\n".join(
        [
            rf"\begin{{figure}}\centering\includegraphics[width=\columnwidth]{{{stem}}}",
            rf"\caption{{{latex_text(' '.join([f'{plot.heading}.{bands}', *plot.notes]))}}}",
            rf"\label{{{latex_label(f'fig:{stem}')}}}\end{{figure}}",
        ]
    )


def _manifest(path: Path, comparisons: Mapping[str, Comparison]) -> dict[str, Any]:
    results = [result for comparison in comparisons.values() for result in comparison.results]
    origins = {origin for result in results for origin in (result.origin, result.test_origin) if origin}
    external = {each.model: each.external for each in (result.experiment for result in results) if each.external}
    versions = {"baserate": __version__, "python": platform.python_version()}
    versions |= {name: version for name, version in library_versions(ALL_LIBRARIES).items() if version}
    return {
        "experiment_file": {"name": path.name, "sha256": _sha256(path.read_bytes())},
        "versions": versions | {name: version for each in external.values() for name, version in each.libraries},
        "data": [
            {"name": each.name, "fingerprint": each.fingerprint, "rows": each.rows, "provenance": each.provenance}
            for each in sorted(origins, key=lambda each: (each.name, each.fingerprint))
        ],
        "code": {name: each.fingerprint for name, each in external.items()},
        "tables": {
            name: [
                {
                    "run": label,
                    "id": run.first.id,
                    "repeats": len(run.results),
                    "status": (run.unfinished or run.first).status,
                }
                for run, label in zip(comparison.runs, legend_labels(comparison, Style()), strict=True)
            ]
            for name, comparison in comparisons.items()
        },
    }


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _write_files(files: Mapping[str, bytes], folder: Path, inputs: Sequence[Source], force: bool) -> None:
    """Write the files. Without `force`, replace or remove only those that the last manifest lists, as it lists them."""
    earlier = _unchanged_since_manifest(folder)
    try:
        folder.mkdir(exist_ok=True)
        for name, content in files.items():
            is_same = (folder / name).is_file() and (folder / name).read_bytes() == content
            check_target(folder / name, force or is_same or name in earlier, inputs, any_ending=True)
        for name, content in files.items():
            write(folder / name, content)
        for name in earlier - files.keys():
            (folder / name).unlink()
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}.") from error


def _unchanged_since_manifest(folder: Path) -> set[str]:
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        listed, _ = manifest["files"], manifest["experiment_file"]
        present = (path for path in folder.iterdir() if path.name in listed and path.is_file())
        return {MANIFEST, *(path.name for path in present if _sha256(path.read_bytes()) == listed[path.name])}
    return set()
