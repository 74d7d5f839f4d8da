"""Choosing what to export, and where to."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from textual.app import App, ComposeResult

from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.reports.export import ENDINGS, check_target, export
from baserate.engine.reports.tables import as_latex, as_markdown
from baserate.engine.views.reproduce import ExportContext
from baserate.engine.views.values import Table, View, strip_controls
from baserate.engine.workers.protocol import StopRequest
from baserate.tui.background import run_in_background
from baserate.tui.dialogs.forms import Form
from baserate.tui.dialogs.questions import Pick

_REPORT = "The whole report, with methods and commands (.html)"


class _Destination(Form[Path]):
    HINT = "Enter: write · Esc: back"

    def __init__(self, what: str, suggestion: str, endings: Sequence[str], inputs: Sequence[Source]) -> None:
        super().__init__(what)
        self._suggestion, self._endings, self._inputs = suggestion, endings, inputs
        self._warned_about: Path | None = None

    def body(self) -> ComposeResult:
        yield self.text("file", self._suggestion)

    def read(self, fields: dict[str, str]) -> Path:
        path = Path(fields["file"]).expanduser()
        if path.suffix.lower() not in self._endings:
            raise InputError(f"The name must end in {' or '.join(self._endings)}.")
        check_target(path, force=True, inputs=self._inputs)
        if path.exists() and path != self._warned_about:
            self._warned_about = path
            raise InputError(f"{path} exists. Press Enter again to replace it, or type another name.")
        return path


def offer_export(
    app: App[None], on_show: Sequence[View], report: Callable[[], list[View]], context: ExportContext | None = None
) -> None:
    choices: dict[str, Sequence[View]] = {_REPORT: ()}
    choices |= {
        f"{view.heading} ({', '.join(ENDINGS[type(view)])})": [view] for view in on_show if type(view) in ENDINGS
    }

    def picked(chosen: Sequence[View]) -> None:
        view = chosen[0] if chosen else None
        what = view.heading if view else _REPORT
        endings = ENDINGS[type(view)] if view else (".html",)
        suggestion = (view.name if view else "report") + endings[0]
        dialog = _Destination(
            f"{what} ({', '.join(endings)})" if view else what, suggestion, endings, context.sources if context else ()
        )
        dialog.ask(app, lambda path: run_in_background(app, partial(write, view, path), app.notify))

    def write(view: View | None, path: Path, stop: StopRequest) -> Iterator[str]:
        export([view] if view else report(), path, context=context)
        yield f"Wrote {path.resolve()}"

    Pick("Export", choices).ask(app, picked)


def offer_copy(app: App[None], on_show: Sequence[View], command: str = "") -> None:
    """Through the terminal (OSC 52), so that it reaches the user's own machine over SSH."""
    texts = {"The command that repeats this": command} if command else {}
    for table in (view for view in on_show if isinstance(view, Table)):
        texts |= {
            f"{kind}: {table.heading}": write(table) for kind, write in (("Markdown", as_markdown), ("LaTeX", as_latex))
        }

    def copy(text: str) -> None:
        app.copy_to_clipboard(strip_controls(text))
        shown = f"{command}\n" if text is command else ""  # for a terminal that ignores the request
        app.notify(f"{shown}Sent to your terminal's clipboard. In tmux that needs: set -g set-clipboard on", timeout=12)

    if texts:
        Pick("Copy", texts).ask(app, copy)
    else:
        app.notify("There is nothing to copy here.")
