"""The leaderboard and the tabs under it. They read runs and change none."""

from dataclasses import replace
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.message import Message
from textual.widgets import Static, Tab, Tabs

from baserate.engine.core.deployment import BASE_RATES, Deployment
from baserate.engine.views.values import View, with_marks
from baserate.engine.workers.executor import Executor
from baserate.tui.auditor import Auditor
from baserate.tui.panes.audit import AuditPane
from baserate.tui.panes.base import Pane, PaneState, RowsWanted, RunWanted
from baserate.tui.panes.classes import ClassesPane
from baserate.tui.panes.confusion import ConfusionPane
from baserate.tui.panes.curves import CurvesPane
from baserate.tui.panes.data import DataPane
from baserate.tui.panes.low_fpr import LowFprPane
from baserate.tui.panes.scaling import ScalingPane
from baserate.tui.panes.tuning import TuningPane
from baserate.tui.render import MOST_SERIES, plain
from baserate.tui.widgets.views import Grid, Redrawn

PANES = (LowFprPane, ClassesPane, ConfusionPane, CurvesPane, ScalingPane, AuditPane, DataPane, TuningPane)


if TYPE_CHECKING:
    from baserate.datasets.dataset import Dataset
    from baserate.engine.pipeline.job import Job
    from baserate.engine.results.result import Result
    from baserate.engine.workers.comparison import Run


class Results(Vertical):
    class _Audited(Message):
        def can_replace(self, message: Message) -> bool:
            return isinstance(message, type(self))

    def __init__(self, deployment: Deployment, executor: Executor, can_fit: bool) -> None:
        super().__init__()
        self.deployment, self._executor, self._can_fit = deployment, executor, can_fit
        self.auditor = Auditor(self, executor, lambda: self.post_message(self._Audited()))
        self.board = Grid(cursor_type="row", id="board")
        self.pane: Pane = PANES[0]()
        self._panes: dict[int, Pane] = {0: self.pane}  # the others are built when first shown, for a quick first frame
        self._runs: dict[str, Run] = {}
        self._datasets: tuple[Dataset | None, Dataset | None] = (None, None)
        self._scalers: tuple[str, ...] = ()
        self._notice, self._is_loading = "", False
        self._chosen: Run | None = None  # until the user moves, the cursor follows the best run
        self._pinned: list[str] = []
        self._order: tuple[int | None, bool] = (None, False)

    def compose(self) -> ComposeResult:
        yield self.board
        tabs = Tabs(*(Tab(f"{place} {pane.TITLE}", id=f"tab{place - 1}") for place, pane in enumerate(PANES, 1)))
        tabs.can_focus = False
        yield tabs
        with Container(id="stage"):
            yield Static(id="notice")
            yield self.pane

    def on_unmount(self) -> None:
        self.auditor.cancel()

    def on_results__audited(self) -> None:
        if isinstance(self.pane, AuditPane):
            self.draw_pane()

    def job(self, result: "Result | None") -> "Job | None":
        """What it takes to fit the result's model again. A stored result never is: it may name code to import."""
        from baserate.engine.pipeline.job import Job

        dataset, other = self._datasets
        is_whole = result and not result.experiment.preview
        return (
            Job(result.id, result.experiment, dataset, other)
            if result and is_whole and dataset and self._can_fit
            else None
        )

    @property
    def run(self) -> "Run | None":
        """The one under the cursor."""
        return self._runs.get(str(self.board.key))

    def set_data(self, dataset: "Dataset | None", other: "Dataset | None", scalers: tuple[str, ...]) -> None:
        self._datasets, self._scalers = (dataset, other), scalers

    def set_notice(self, notice: str, *, is_loading: bool = False) -> None:
        self._notice, self._is_loading = notice, is_loading
        self.draw_pane()

    def set_runs(self, runs: "list[Run]", *, finished: bool = True) -> None:
        self._runs = {run.id: run for run in runs}
        before = self.run
        self.draw_board()
        if finished or self.run is not before or not (before and before.shown):
            self.draw_pane()

    def draw_board(self) -> None:
        if not self._runs:
            self.board.show(None)
            return
        from baserate.engine.views.leaderboard import leaderboard

        table = leaderboard(list(self._runs.values()), self.deployment, *self._order)
        self.board.show(table, cursor_on=self._followed() or table.keys[0])

    def _followed(self) -> str | None:
        """The chosen run, or after a change of set-up the one with its model and scaler."""
        if self._chosen is None or self._chosen.id in self._runs:
            return self._chosen.id if self._chosen else None
        was = self._chosen.experiment
        alike = (run for run in self._runs.values() if run.experiment.model == was.model)
        return next((run.id for run in alike if run.experiment.scaler == was.scaler), None)

    def draw_pane(self) -> None:
        run, notice = self.run, self._notice
        result = run.shown if run else None
        if self.pane.NEEDS_RESULT and run and not result:
            doing = f"{run.result.reason} Press r to try again." if run.result else f"{run.stage.capitalize()}…"
            notice = notice or f"{run.experiment.model}: {doing}"
        elif not self.pane.NEEDS_RESULT and self._datasets[0] and not self._is_loading:
            notice = ""
        self.query_one("#notice", Static).update(plain(notice))
        self.query_one("#notice").display, self.pane.display = bool(notice), not notice
        self.query_one("#stage").border_title = self._caption(run)
        if not notice and self.pane.is_mounted:
            runs = list(self._runs.values())
            state = self._datasets[0], runs, self._scalers, self.deployment, result, self._overlaid()
            self.pane.show(PaneState(*state, self.auditor, self.job(result) if result else None))

        self.post_message(Redrawn(self))

    def _caption(self, run: "Run | None") -> Text:
        if not (run and run.shown):
            return Text()
        from baserate.engine.results.evaluation import evaluate
        from baserate.engine.views import formatting

        what = "repeats left out" if len(run.shown.done.repeats) else "seen in training"
        seen = f" · {formatting.percent(evaluate(run.shown).seen_fraction)} {what}" if run.shown.features else ""
        return plain(with_marks(formatting.run_name(run.shown), run.shown.marks) + seen)

    def _overlaid(self) -> "list[Result]":
        pinned = [run_id for run_id in self._pinned if run_id in self._runs]
        ranked = self.board.table.keys[:3] if self.board.table else ()
        runs = (self._runs.get(str(run_id)) for run_id in dict.fromkeys([self.board.key, *(pinned or ranked)]))
        return [run.shown for run in runs if run and run.shown][: MOST_SERIES if pinned else 3]

    def shown(self) -> "list[Result]":
        """Every result that there is to read, the one under the cursor first."""
        return [run.shown for run in sorted(self._runs.values(), key=lambda run: run is not self.run) if run.shown]

    def views(self) -> list[View]:
        return [*filter(None, [self.board.table]), *(self.pane.views() if self.pane.display else [])]

    async def show_tab(self, place: int) -> None:
        self.query_one(Tabs).active = f"tab{place}"
        if self._panes.get(place) is not self.pane:
            self.pane.display = False
            if place not in self._panes:
                self._panes[place] = PANES[place]()
                await self.query_one("#stage").mount(self._panes[place])
            self.pane = self._panes[place]
            self.set_class(isinstance(self.pane, AuditPane), "auditing")
            self.draw_pane()
            self.focus_pane()

    async def start_over(self, deployment: Deployment, tab: int) -> None:
        self.deployment, self._chosen, self._order = deployment, None, (None, False)
        for pane in self._panes.values():
            if pane.switched:
                pane.switch_view()
        self.draw_board()
        await self.show_tab(tab)

    def focus_pane(self) -> None:
        inside = [widget for widget in self.pane.query("*") if widget.can_focus and self.pane.display]
        self.screen.set_focus(inside[0] if inside else self.board)

    async def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        if event.tab.id == event.tabs.active:
            await self.show_tab(int(event.tabs.active.removeprefix("tab")))

    def step_run(self, step: int) -> None:
        self.board.move_cursor(row=max(0, self.board.cursor_row + step))

    def on_grid_moved(self, event: Grid.Moved) -> None:
        if event.grid is self.board and self.run:
            self._chosen = self.run
            self.draw_pane()

    async def on_run_wanted(self, event: RunWanted) -> None:
        if run := self._runs.get(event.run_id):
            self._chosen = run
            self.draw_board()
            await self.show_tab(0)

    async def on_data_table_row_selected(self) -> None:
        await self.show_tab(1)

    def on_rows_wanted(self, event: RowsWanted) -> None:
        from baserate.tui.dialogs.rows import Rows

        dataset = self._datasets[1] or self._datasets[0]
        if not dataset:
            self.notify("The rows cannot be shown: the data has moved or changed since.")
        elif self.run and (result := self.run.shown):
            if len(event.selection.places(result, self.deployment)):
                self.app.push_screen(
                    Rows(result, self.deployment, dataset, event.selection, self._executor, self.job(result))
                )
            else:
                self.notify("There is no test row behind this.")

    def on_data_table_header_selected(self, event: Grid.HeaderSelected) -> None:
        if event.data_table is self.board:
            self.sort_by(self.board.places[event.column_index])

    def sort_by(self, column: int) -> None:
        self._order = column, self._order == (column, False)
        self.draw_board()
        self.draw_pane()

    def move_threshold(self, direction: int) -> None:
        result = self.run.shown if self.run else None
        if not (result and result.done.has_benign):
            self.notify("A threshold needs a finished run with a benign class.")
            return
        from baserate.engine.results.evaluation import evaluate
        from baserate.engine.views.low_fpr import next_target

        target = evaluate(result).leading_target if self.deployment.target_fpr is None else None
        self._read(
            replace(
                self.deployment, target_fpr=next_target(result, self.deployment, direction) if direction else target
            )
        )

    def move_base_rate(self, direction: int) -> None:
        now = self.deployment.base_rate
        beyond = [rate for rate in BASE_RATES[::direction] if (rate - now) * direction > 0]
        if beyond:
            self._read(replace(self.deployment, base_rate=beyond[0]))
        else:
            self.notify(f"The base rate goes no {'higher' if direction > 0 else 'lower'}.")

    def _read(self, deployment: Deployment) -> None:
        if self.run:  # hold on to this run, though the order may change
            self._chosen = self.run
        self.deployment = deployment
        self.draw_board()
        self.draw_pane()

    def toggle_pin(self) -> None:
        if run := self.run:
            pinned = run.id not in self._pinned
            self._pinned = [run.id, *self._pinned] if pinned else [other for other in self._pinned if other != run.id]
            self.notify(f"{run.experiment.model} is {'pinned to' if pinned else 'off'} the curves.")
            self.draw_pane()
