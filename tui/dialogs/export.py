"""The dialogs for exporting to a file and copying to the clipboard."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from textual.app import App, ComposeResult

from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.core.choices import Choices
from baserate.engine.core.deployment import Deployment
from baserate.engine.reports.export import EXPERIMENT_FILE, EXTENSIONS, check_target, export, write
from baserate.engine.reports.tables import as_latex, as_markdown
from baserate.engine.views.reproduce import ExportContext, RunsContext
from baserate.engine.views.values import Table, View, strip_controls
from baserate.engine.workers.protocol import StopRequest
from baserate.tui.background import run_in_background
from baserate.tui.dialogs.forms import Form
from baserate.tui.dialogs.questions import Pick
lazy from baserate.engine.reports.experiment_file import experiment_file_text

_REPORT_LABEL = "The whole report, with methods and commands (.html)"
_EXPERIMENT_FILE_LABEL = "An experiment file that runs all this again (.toml)"
# On screen these have timings, or only a few runs and no bands. The report has them as a paper needs them.
_REMADE_FOR_A_PAPER = ("results", "roc", "precision-recall", "reliability")


class DestinationForm(Form[Path]):
    HINT = "Enter: write · Esc: back"

    def __init__(self, title: str, suggestion: str, endings: Sequence[str], inputs: Sequence[Source]) -> None:
        super().__init__(title)
        self._suggestion, self._endings, self._inputs = suggestion, endings, inputs
        self._warned_about: Path | None = None

    def body(self) -> ComposeResult:
        yield self.text_field("file", self._suggestion)

    def parse(self, fields: dict[str, str]) -> Path:
        path = Path(fields["file"]).expanduser()
        if path.suffix.lower() not in self._endings:
            raise InputError(f"The name must end in {' or '.join(self._endings)}.")
        check_target(path, force=True, inputs=self._inputs, any_ending=True)
        if path.exists() and path != self._warned_about:
            self._warned_about = path
            raise InputError(f"{path} exists. Press Enter again to replace it, or type another name.")
        return path


def open_export_dialog(
    app: App[None], visible: Sequence[View], report: Callable[[], list[View]], context: ExportContext | None = None
) -> None:
    """Ask for one of the visible views or the whole report, then for a file name, and write it in the background."""

    def ask_for_path(view: View | None) -> None:
        """Here and in `write_views`, None means the whole report."""
        if view:
            endings = EXTENSIONS[type(view)]
            title, stem = _label(view), view.name
        else:
            endings = (".html",)
            title, stem = _REPORT_LABEL, "report"
        form = DestinationForm(title, stem + endings[0], endings, context.sources if context else ())
        form.ask(app, lambda path: run_in_background(app, partial(write_views, view, path), app.notify))

    def write_views(view: View | None, path: Path, stop: StopRequest) -> Iterator[str]:
        if view and view.name in _REMADE_FOR_A_PAPER and path.suffix.lower() != ".csv":
            export(report(), path, view.name, context)
        else:
            export([view] if view else report(), path, context=context)
        yield f"Wrote {path.resolve()}"

    actions = {_REPORT_LABEL: partial(ask_for_path, None)}
    actions |= {_label(view): partial(ask_for_path, view) for view in visible if type(view) in EXTENSIONS}
    if isinstance(context, RunsContext) and context.choices:
        actions[_EXPERIMENT_FILE_LABEL] = partial(_export_experiment_file, app, context.choices, context.deployment)
    Pick("Export", actions).ask(app, lambda action: action())


def _export_experiment_file(app: App[None], choices: Choices, deployment: Deployment) -> None:
    def write_file(path: Path, stop: StopRequest) -> Iterator[str]:
        write(path, experiment_file_text(choices, deployment, path.parent).encode())
        yield f"Wrote {path.resolve()}"

    form = DestinationForm(_EXPERIMENT_FILE_LABEL, f"paper{EXPERIMENT_FILE}", [EXPERIMENT_FILE], choices.sources)
    form.ask(app, lambda path: run_in_background(app, partial(write_file, path), app.notify))


def _label(view: View) -> str:
    return f"{view.heading} ({', '.join(EXTENSIONS[type(view)])})"


def open_copy_dialog(app: App[None], visible: Sequence[View], command: str = "") -> None:
    """Ask for a visible table or the command, and copy it through the terminal (OSC 52), which works over SSH."""
    texts = {"The command that repeats this": command} if command else {}
    for view in visible:
        if isinstance(view, Table):
            texts[f"Markdown: {view.heading}"] = as_markdown(view)
            texts[f"LaTeX: {view.heading}"] = as_latex(view)

    def copy(text: str) -> None:
        app.copy_to_clipboard(strip_controls(text))
        message = "Sent to your terminal's clipboard. In tmux that needs: set -g set-clipboard on"
        if text is command:  # show it too, in case the terminal ignores OSC 52
            message = f"{command}\n{message}"
        app.notify(message, timeout=12)

    if texts:
        Pick("Copy", texts).ask(app, copy)
    else:
        app.notify("There is nothing to copy here.")
