"""The base class of the tabs, the state that they draw from, and the messages that they post."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from textual.containers import Container
from textual.message import Message

from baserate.engine.core.deployment import Deployment
from baserate.engine.views.values import View
from baserate.tui.auditor import Auditor
from baserate.tui.widgets.views import Grid, Redrawn, ViewWidget

if TYPE_CHECKING:
    from baserate.datasets.dataset import Dataset
    from baserate.engine.pipeline.job import Job
    from baserate.engine.results.result import Result
    from baserate.engine.views.rows import Selection
    from baserate.engine.workers.live_runs import Run

EXPORT_WIDTH = 10**6  # in characters; wide enough that an exported table is never abbreviated


@dataclass(frozen=True)
class PaneState:
    """Everything that a pane needs in order to draw."""

    dataset: "Dataset | None"  # None if it is not loaded, or a stored result's data has moved or changed
    runs: "list[Run]"
    scalers: tuple[str, ...]
    deployment: Deployment
    result: "Result | None"  # the run selected on the leaderboard
    overlaid: "list[Result]"  # the results whose curves are plotted together
    auditor: Auditor
    job: "Job | None"  # the job that refits `result`, or None if it must not be refitted


class RowsRequested(Message):
    def __init__(self, selection: "Selection") -> None:
        super().__init__()
        self.selection = selection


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
    SUMMARY: ClassVar[str]  # describes the tab in the command palette
    HELP: ClassVar[str]  # the first paragraph of the help dialog
    NEEDS_RESULT: ClassVar[bool] = True

    state: PaneState | None = None
    switched = False

    def show(self, state: PaneState) -> None:
        self.state = state
        if state.result:
            self.draw_result(state, state.result)

    def draw_result(self, state: PaneState, result: "Result") -> None:
        raise NotImplementedError

    def redraw(self) -> None:
        if self.state and self.display:
            self.show(self.state)

    def on_resize(self) -> None:
        self.redraw()

    def switch_view(self) -> None:
        self.notify("Only Classes, Confusion, Curves and Audit have a second view.")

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


class SwitchingPane(Pane):
    """A pane with two views that `w` switches between, since a small window cannot show both."""

    def switch_view(self) -> None:
        self.switched = not self.switched
        self.set_class(self.switched, "switched")
        self.redraw()
        self.post_message(Redrawn(self))
