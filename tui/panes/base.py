"""What every tab is given, and what it can ask for."""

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
    from baserate.engine.workers.comparison import Run


@dataclass(frozen=True)
class PaneState:
    """All that a pane may draw from."""

    dataset: "Dataset | None"  # a stored result may have outlived its data
    runs: "list[Run]"
    scalers: tuple[str, ...]
    deployment: Deployment
    result: "Result | None"  # the one under the leaderboard's cursor
    overlaid: "list[Result]"
    auditor: Auditor
    job: "Job | None"  # of the result, if its model may be fitted again


class RowsWanted(Message):
    def __init__(self, selection: "Selection") -> None:
        super().__init__()
        self.selection = selection


class RunWanted(Message):
    def __init__(self, run_id: str) -> None:
        super().__init__()
        self.run_id = run_id


class WhatIfWanted(Message):
    def __init__(self, changes: dict[str, Any]) -> None:
        super().__init__()
        self.changes = changes


class Pane(Container):
    TITLE: ClassVar[str]
    TOPICS: ClassVar[str]  # what the palette finds it by
    HELP: ClassVar[str]  # what it shows, in plain words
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

    def put(self, name: str, view: View | None) -> None:
        self.query_one(f".{name}", ViewWidget).show(view)

    def views(self) -> list[View]:
        """What is on show, for export."""
        drawn = [widget.table if isinstance(widget, Grid) else widget.view for widget in self.query("Grid, ViewWidget")]  # type: ignore[attr-defined]
        return [view for view in drawn if view and view.name]


class SwitchingPane(Pane):
    """It has a second view, for which a small window has no room beside the first."""

    def switch_view(self) -> None:
        self.switched = not self.switched
        self.set_class(self.switched, "switched")
        self.redraw()
        self.post_message(Redrawn(self))
