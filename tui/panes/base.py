"""The base class of the tabs' views, the state that they draw from, and the messages that they post."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from textual.containers import Container
from textual.message import Message

from baserate.engine.core.deployment import Deployment
from baserate.engine.views.values import Prose, View
from baserate.tui.auditor import Auditor
from baserate.tui.background import LatestWork
from baserate.tui.widgets.views import Grid, Redrawn, ViewWidget
lazy from baserate.engine.views.rows import RowList, Selection

if TYPE_CHECKING:
    from baserate.datasets.dataset import Dataset
    from baserate.engine.pipeline.job import Job
    from baserate.engine.results.result import Result
    from baserate.engine.workers.extra_fits import ExtraFits
    from baserate.engine.workers.live_runs import Run

NO_DATA = "The rows cannot be shown: the data has moved or changed since this run."
EXPORT_WIDTH = 10**6  # in characters; wide enough that an exported table is never abbreviated


@dataclass(frozen=True)
class PaneState:
    """Everything that a pane needs in order to draw."""

    dataset: Dataset | None  # None if it is not loaded, or a stored result's data has moved or changed
    tested: Dataset | None  # the dataset that the test rows come from
    runs: list[Run]  # one for each model, solver and scaler
    ranked: list[Run]  # all of them, best first
    scalers: tuple[str, ...]
    deployment: Deployment
    result: Result | None  # the run selected on the leaderboard
    overlaid: list[Result]  # the results whose curves are plotted together
    auditor: Auditor
    extra_fits: ExtraFits
    rank_by: str | None
    is_axis_switched: bool  # the user has asked for the other scale of recall
    job: Job | None  # the job that refits `result`, or None if it must not be refitted


class RowsRequested(Message):
    def __init__(self, selection: Selection) -> None:
        super().__init__()
        self.selection = selection


class RowListRequested(Message):
    def __init__(self, rows: RowList) -> None:
        super().__init__()
        self.rows = rows


class PaneRequested(Message):
    """Asks for another view, by its title, with the cursor on a row of it."""

    def __init__(self, title: str, cursor_on: Hashable = None) -> None:
        super().__init__()
        self.title, self.cursor_on = title, cursor_on


class ComparisonRequested(Message):
    pass


class FprRequested(Message):
    """Asks for the threshold that gives about this FPR on the test rows."""

    def __init__(self, fpr: float) -> None:
        super().__init__()
        self.fpr = fpr


class RunRequested(Message):
    def __init__(self, run_id: str) -> None:
        super().__init__()
        self.run_id = run_id


class WhatIfRequested(Message):
    def __init__(self, changes: dict[str, Any]) -> None:
        super().__init__()
        self.changes = changes


class Pane(Container):
    TITLE: ClassVar[str]
    SUMMARY: ClassVar[str]  # describes the view in the command palette
    HELP: ClassVar[str]  # the first paragraph of the help dialog
    NEEDS_RESULT: ClassVar[bool] = True

    state: PaneState | None = None

    def __init__(self) -> None:
        super().__init__()
        self.work: LatestWork[Any] = LatestWork(self, self._on_work)  # for what is too slow for the UI thread

    def _on_work(self) -> None:
        self.redraw()
        self.post_message(Redrawn(self))

    def show(self, state: PaneState) -> None:
        self.state = state
        if state.result:
            self.draw_result(state, state.result)

    def draw_result(self, state: PaneState, result: Result) -> None:
        raise NotImplementedError

    def redraw(self) -> None:
        if self.state and self.display:
            self.show(self.state)

    def on_resize(self) -> None:
        self.redraw()

    def move_cursor(self, key: Hashable) -> None:
        for grid in self.query(Grid):
            grid.show(grid.table, cursor_on=key)

    def set_hint(self, *lines: str) -> None:
        self.set_view("hint", Prose("", list(filter(None, lines))))

    def set_view(self, css_class: str, view: View | None) -> None:
        """Show a view in the ViewWidget that has this CSS class."""
        self.query_one(f".{css_class}", ViewWidget).show(view)

    def views(self) -> list[View]:
        """Return the pane's tables and plots, for export."""
        views: list[View | None] = []
        for widget in self.query("*"):
            if isinstance(widget, Grid):
                views.append(widget.table)
            elif isinstance(widget, ViewWidget):
                views.append(widget.view)
        return [view for view in views if view and view.name]
