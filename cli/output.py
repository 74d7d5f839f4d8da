"""Printing and exporting. Results go to stdout; progress and messages go to stderr."""

import json
import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console

from baserate.cli.settings import style_from
from baserate.engine.core.choices import Choices
from baserate.engine.views.values import Passage, Plot, Table, View, strip_controls
from baserate.tui import plots, render
from baserate.tui.theme import TO_ASCII, wants_ascii
lazy from baserate.engine.audit.audit import Audit
lazy from baserate.engine.reports.export import export_comparison
lazy from baserate.engine.results.comparison import Comparison

_PIPED_WIDTH = 160
_CLEAR_TO_END_OF_LINE = "\x1b[K"


def print_message(message: str) -> None:
    print(strip_controls(message), file=sys.stderr)


def show_progress(line: str) -> None:
    """Overwrite the progress line, if stderr is a terminal. An empty line clears it."""
    if not sys.stderr.isatty():
        return
    if wants_ascii():
        line = line.translate(TO_ASCII)
    line = strip_controls(line)[: Console(stderr=True).width - 1]
    print(f"\r{line}{_CLEAR_TO_END_OF_LINE}", end="", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def output_width() -> int:
    return Console().width if sys.stdout.isatty() else _PIPED_WIDTH


def print_views(views: Iterable[View]) -> None:
    console = Console(highlight=False, width=output_width())
    with console.capture() as printed:
        _print_views(console, views)
    text = printed.get().translate(TO_ASCII) if wants_ascii() else printed.get()
    print(text.encode(console.encoding, "replace").decode(console.encoding), end="")


def _print_views(console: Console, views: Iterable[View]) -> None:
    terminal = plots.Terminal(has_colour=console.is_terminal and not wants_ascii())
    for index, view in enumerate(views):
        if view.heading:
            console.print(render.plain(("\n" if index else "") + view.heading, "bold"))
        if isinstance(view, Table) and view.rows:
            console.print(render.table_text(view, console.width), soft_wrap=True)
        elif isinstance(view, Plot) and view.series:
            height = 15 + math.ceil(len(view.series) / 2)
            console.print(plots.draw_plot(view, min(console.width, 100), height, terminal)[0])
        elif isinstance(view, Passage):
            console.print(render.passage_text(view))
        if view.notes:
            console.print(render.notes_text(view.notes, "dim" if isinstance(view, Table) else ""), soft_wrap=True)


def export_results(
    comparison: Comparison, options: dict[str, Any], choices: Choices | None = None, audits: Sequence[Audit] = ()
) -> None:
    """Write the file that --out names, if it is given and any run has finished."""
    if options["out"] and comparison.finished:
        export_comparison(comparison, options["out"], options["view"], style_from(options), choices, audits)
