"""The leaderboard and the tabs under it. They display runs and never change them."""

from dataclasses import replace
from functools import cached_property

from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.message import Message
from textual.widgets import Static

from baserate.engine.core.deployment import BASE_RATES, Deployment
from baserate.engine.models.registry import model_title, solver_of
from baserate.engine.views.values import MAX_OVERLAID, View, with_marks
from baserate.engine.workers.executor import Executor
from baserate.tui.auditor import Auditor
from baserate.tui.evaluator import Evaluator
from baserate.tui.panes.answer import AnswerPane
from baserate.tui.panes.audit import AuditPane, LadderPane
from baserate.tui.panes.base import (
    NO_DATA,
    FprRequested,
    Pane,
    PaneRequested,
    PaneState,
    RowListRequested,
    RowsRequested,
    RunRequested,
)
from baserate.tui.panes.tabs import PANES, TABS, tab_of
from baserate.tui.render import plain
from baserate.tui.widgets.tab_bar import TabBar
from baserate.tui.widgets.views import Grid, Redrawn
lazy from baserate.datasets.dataset import Dataset
lazy from baserate.engine.audit.driver import explain_row
lazy from baserate.engine.pipeline.job import Job
lazy from baserate.engine.results.comparison import Comparison
lazy from baserate.engine.results.evaluation import evaluate
lazy from baserate.engine.results.result import Result
lazy from baserate.engine.views import formatting
lazy from baserate.engine.views.leaderboard import leaderboard
lazy from baserate.engine.views.low_fpr import next_target, target_for_test_fpr
lazy from baserate.engine.views.rows import GroupSelection, RowList, Selection, tested_row_list
lazy from baserate.engine.workers.extra_fits import ExtraFits
lazy from baserate.engine.workers.live_runs import Run
lazy from baserate.tui.dialogs.rows import RowsScreen

_COMPUTING = "Computing the intervals…"


def _likeness(run: Run, other: Run) -> int:
    """Count the settings that two runs share."""
    first, second = run.experiment.to_json(), other.experiment.to_json()
    return sum(first[name] == second[name] for name in first)


class ResultsPanel(Vertical):
    class _AuditChanged(Message):
        def can_replace(self, message: Message) -> bool:
            return isinstance(message, type(self))  # a burst of changes causes one redraw

    def __init__(self, deployment: Deployment, executor: Executor) -> None:
        super().__init__()
        self.deployment, self._executor = deployment, executor
        self.auditor = Auditor(self, executor, lambda: self.post_message(self._AuditChanged()))
        self._evaluator = Evaluator(self, self._draw_all)
        self.leaderboard = Grid(cursor_type="row", id="leaderboard")
        self.pane: Pane = AnswerPane()
        # The others are built when first shown, for a quick first frame.
        self._panes: dict[type[Pane], Pane] = {AnswerPane: self.pane}
        self.rank_by: str | None = None
        self._is_axis_switched = False
        self._runs: dict[str, Run] = {}
        self._dataset: Dataset | None = None
        self._test_dataset: Dataset | None = None
        self._scalers: tuple[str, ...] = ()
        self._notice, self._is_loading = "", False
        self._selected: Run | None = None  # None keeps the cursor on the best run until the user moves it
        self._pinned: list[str] = []
        self._order: tuple[int | None, bool] = (None, False)  # the column to sort by, and whether to reverse

    def compose(self) -> ComposeResult:
        yield self.leaderboard
        yield TabBar("bold reverse", id="tabs")
        yield TabBar("bold underline", id="views")
        with Container(id="pane-area"):
            yield Static(id="notice")
            yield self.pane

    def on_unmount(self) -> None:
        self.cancel()

    @cached_property
    def extra_fits(self) -> ExtraFits:
        return ExtraFits(self._executor)

    @property
    def is_busy(self) -> bool:
        has_pane_work = any(pane.work.is_busy for pane in self._panes.values())
        return self.auditor.is_busy or self._evaluator.is_busy or has_pane_work

    def cancel(self) -> bool:
        """Stop the audit and the panes' own work. Return whether any was running."""
        return any([self.auditor.cancel(), *(pane.work.cancel() for pane in self._panes.values())])

    def restart_work(self, *, only_stopped: bool = False) -> bool:
        """Forget the panes' work, so that each starts it again when it is next drawn. Return whether there was any."""
        panes = [pane for pane in self._panes.values() if pane.work.problem or not only_stopped]
        for pane in panes:
            pane.work.reset()
        return bool(panes)

    def on_results_panel__audit_changed(self) -> None:
        if isinstance(self.pane, AnswerPane | AuditPane | LadderPane):
            self.draw_pane()

    def job(self, result: Result | None) -> Job | None:
        """Return the job that refits the result's model, or None for a preview or a result opened from the history.

        A result from the history is never refitted, because its model may name code to import.
        """
        run = next((run for run in self._runs.values() if result and run.result is result), None)
        return run.job if run and not run.experiment.scores else None

    @property
    def run(self) -> Run | None:
        """The run under the leaderboard's cursor."""
        return self._runs.get(str(self.leaderboard.key))

    def set_data(self, dataset: Dataset | None, test_dataset: Dataset | None, scalers: tuple[str, ...]) -> None:
        self._dataset, self._test_dataset, self._scalers = dataset, test_dataset, scalers

    def set_notice(self, notice: str, *, is_loading: bool = False) -> None:
        """Show a message in place of the pane. An empty one brings the pane back."""
        self._notice, self._is_loading = notice, is_loading
        self.draw_pane()

    def set_runs(self, runs: list[Run], *, finished: bool = True) -> None:
        """Replace the runs. `finished` is False if only their progress changed, so the pane may need no redraw."""
        if self._runs and set(self._runs) != {run.id for run in runs}:
            self.restart_work()
            self.extra_fits.clear()
        self._runs = {run.id: run for run in runs}
        before = self.run
        self.draw_leaderboard()
        if finished or self.run is not before or not (before and before.shown):
            self.draw_pane()

    def draw_leaderboard(self) -> None:
        if not self._runs:
            self.leaderboard.show(None)
            return
        table = leaderboard(list(self._runs.values()), self.deployment, *self._order)
        self.leaderboard.show(table, cursor_on=self._selected_id() or table.keys[0])

    def _selected_id(self) -> str | None:
        """Return the selected run's id. After a change of set-up, use the run with the same model and scaler."""
        if self._selected is None:
            return None
        if self._selected.id in self._runs:
            return self._selected.id
        old = self._selected.experiment
        for run in self._runs_like(self._selected):
            if (run.experiment.model, run.experiment.scaler) == (old.model, old.scaler):
                return run.id
        return None

    def draw_pane(self) -> None:
        run, notice = self.run, self._notice
        result = run.shown if run else None
        if self.pane.NEEDS_RESULT and run and not result:
            status = f"{run.result.reason} Press r to try again." if run.result else f"{run.stage.capitalize()}…"
            notice = notice or f"{model_title(run.experiment)}: {status}"
        elif not self.pane.NEEDS_RESULT and self._dataset and not self._is_loading:
            notice = ""
        is_ready = self._is_evaluated()
        if not is_ready and self.pane.NEEDS_RESULT and not (self.pane.state and self.pane.state.result is result):
            notice = notice or _COMPUTING
        self.query_one("#notice", Static).update(plain(notice))
        self.query_one("#notice").display = bool(notice)
        is_appearing = not (notice or self.pane.display)
        self.pane.display = not notice
        self._draw_tabs(run, is_ready)
        if is_ready and not notice and self.pane.is_mounted and (self._runs or self._dataset):
            state = PaneState(
                dataset=run.job.dataset if run and run.job else self._dataset,
                tested=self._tested_dataset,
                ranked=self._ranked_runs(),
                runs=self._runs_like(run),
                scalers=self._scalers,
                deployment=self.deployment,
                result=result,
                overlaid=self._overlaid_results(),
                auditor=self.auditor,
                extra_fits=self.extra_fits,
                rank_by=self.rank_by,
                is_axis_switched=self._is_axis_switched,
                job=self.job(result),
            )
            self.pane.show(state)
            if is_appearing and self.screen.focused in (None, self.leaderboard):  # a hidden pane cannot take the focus
                self.focus_pane()
        self.post_message(Redrawn(self))

    def _is_evaluated(self) -> bool:
        """Whether the selected run can be drawn at once. If not, it is drawn when it has been evaluated."""
        shown = self.run.shown if self.run else None
        return not shown or self._evaluator.is_ready(shown, self.available_results(), self.deployment.rule)

    def _draw_all(self) -> None:
        self.draw_leaderboard()
        self.draw_pane()

    def _runs_like(self, selected: Run | None) -> list[Run]:
        """Return one run for each model, solver and scaler. In a sweep, it has the selected run's options."""
        chosen: dict[tuple[str, ...], Run] = {}
        for run in self._runs.values():
            choice = run.experiment.model, solver_of(run.experiment), run.experiment.scaler
            if choice not in chosen or (selected and _likeness(run, selected) > _likeness(chosen[choice], selected)):
                chosen[choice] = run
        return list(chosen.values())

    def _ranked_runs(self) -> list[Run]:
        """Return the runs best first, however the user has sorted the leaderboard."""
        table = self.leaderboard.table
        if self._order != (None, False):
            table = leaderboard(list(self._runs.values()), self.deployment)
        return [self._runs[str(key)] for key in table.keys] if table else []

    @property
    def _tested_dataset(self) -> Dataset | None:
        job = self.run.job if self.run else None
        return (job.test_dataset or job.dataset) if job else (self._test_dataset or self._dataset)

    def _draw_tabs(self, run: Run | None, is_ready: bool) -> None:
        active = tab_of(type(self.pane))
        panes = TABS[active].panes
        captions, rates = self._captions(run) if run and run.shown else ([], [])
        if not is_ready:
            captions = [_COMPUTING]
        self.query_one("#tabs", TabBar).show([f"{n} {tab.title}" for n, tab in enumerate(TABS, 1)], active, "", rates)
        titles, hint = [pane.TITLE for pane in panes], "w: next" if len(panes) > 1 else ""
        self.query_one("#views", TabBar).show(titles, panes.index(type(self.pane)), hint, captions)

    def _captions(self, run: Run) -> tuple[list[str], list[str]]:
        """Return what to say about the selected run, most important first, and the base rate."""
        result = run.shown
        assert result
        # The header has the data's own marks.
        marks = [mark for mark in result.marks if mark not in ("partial", "simulated") or not run.job]
        captions = [with_marks(formatting.run_title(result.experiment), marks)]
        if len(self._runs) > 1:
            captions.append(f"{self.leaderboard.cursor_row + 1} of {len(self._runs)} (j k)")
        if result.features and (seen := evaluate(result).seen_fraction):
            label = "duplicates left out" if len(result.done.repeats) else "duplicates of training rows"
            captions.append(f"{formatting.percent(seen)} {label}")
        rate = f"attacks: {formatting.one_in(self.deployment.base_rate)}"
        return captions, [rate] if result.done.has_benign else []

    def _overlaid_results(self) -> list[Result]:
        """Return the results to plot together: the selected run, then the pinned runs or else the top ones."""
        pinned = [run_id for run_id in self._pinned if run_id in self._runs]
        ranked = self.leaderboard.table.keys[:3] if self.leaderboard.table else ()
        runs = (self._runs.get(str(run_id)) for run_id in dict.fromkeys([self.leaderboard.key, *(pinned or ranked)]))
        return [run.shown for run in runs if run and run.shown][: MAX_OVERLAID if pinned else 3]

    def available_results(self) -> list[Result]:
        """Return each run's result or preview, starting with the selected run."""
        return [run.shown for run in sorted(self._runs.values(), key=lambda run: run is not self.run) if run.shown]

    def comparison(self) -> Comparison:
        """Return the runs that have a result or a preview, in the leaderboard's order."""
        keys = self.leaderboard.table.keys if self.leaderboard.table else ()
        return Comparison.of(list(filter(None, (self._runs[str(key)].shown for key in keys))), self.deployment)

    def views(self) -> list[View]:
        """Return the leaderboard and the visible pane's views, for export."""
        views: list[View] = [self.leaderboard.table] if self.leaderboard.table else []
        return views + self.pane.views() if self.pane.display else views

    async def show_tab(self, index: int) -> None:
        """Show a tab's first view or, if that tab is showing, its next one."""
        if tab_of(type(self.pane)) == index:
            await self.next_view()
        else:
            await self.show_pane(TABS[index].panes[0])

    async def next_view(self) -> None:
        panes = TABS[tab_of(type(self.pane))].panes
        await self.show_pane(panes[(panes.index(type(self.pane)) + 1) % len(panes)])

    async def show_pane(self, kind: type[Pane]) -> None:
        if type(self.pane) is kind:
            return
        if kind not in self._panes:
            self._panes[kind] = kind()
            self._panes[kind].display = False
            await self.query_one("#pane-area").mount(self._panes[kind])
        with self.app.batch_update():
            self.pane.display = False
            self.pane = self._panes[kind]
            self.set_class(kind is not AnswerPane, "detail")
            self.draw_pane()
            self.focus_pane()

    async def reset_view(self, deployment: Deployment, kind: type[Pane]) -> None:
        """Clear the selection and the sort order, and show this view."""
        self.deployment, self._selected, self._order = deployment, None, (None, False)
        self.draw_leaderboard()
        await self.show_pane(kind)

    def switch_axis(self) -> None:
        self._is_axis_switched = not self._is_axis_switched
        self.draw_pane()

    def focus_pane(self) -> None:
        focusable = [widget for widget in self.pane.query("*") if widget.can_focus and self.pane.display]
        self.screen.set_focus(focusable[0] if focusable else self.leaderboard)

    async def on_tab_bar_clicked(self, event: TabBar.Clicked) -> None:
        panes = (
            TABS[event.index].panes[:1]
            if event.bar.id == "tabs"
            else TABS[tab_of(type(self.pane))].panes[event.index :]
        )
        await self.show_pane(panes[0])

    async def on_pane_requested(self, event: PaneRequested) -> None:
        await self.show_pane(PANES[event.title])
        if event.cursor_on is not None:
            self.pane.move_cursor(event.cursor_on)

    def on_fpr_requested(self, event: FprRequested) -> None:
        result = self.run.shown if self.run else None
        if result and result.done.has_benign and result.done.test.curve.benign:
            deployment = self.deployment.with_rule(target_fpr=target_for_test_fpr(result, event.fpr))
            if deployment != self.deployment:
                self.set_deployment(deployment)

    def step_run(self, step: int) -> None:
        self.leaderboard.move_cursor(row=max(0, self.leaderboard.cursor_row + step))

    def on_grid_moved(self, event: Grid.Moved) -> None:
        if event.grid is self.leaderboard and self.run:
            self._selected = self.run
            self.draw_pane()

    async def on_run_requested(self, event: RunRequested) -> None:
        if run := self._runs.get(event.run_id):
            self._selected = run
            self.draw_leaderboard()
            await self.show_pane(PANES["Low FPR"])
        else:
            self.notify("That fit is only in this table. To explore it, press a and set the solver.")

    async def on_data_table_row_selected(self) -> None:
        await self.show_pane(PANES["By class"])

    def on_rows_requested(self, event: RowsRequested) -> None:
        if self.run and self.run.shown:
            self.show_rows(self.run.shown, event.selection, self.deployment)

    def on_row_list_requested(self, event: RowListRequested) -> None:
        if self.run and self.run.shown:
            self._show_row_list(self.run.shown, event.rows)

    def show_rows(self, result: Result, selection: Selection | GroupSelection, deployment: Deployment) -> None:
        if dataset := self._tested_dataset:
            self._show_row_list(result, tested_row_list(result, deployment, dataset, selection))
        else:
            self.notify(NO_DATA)

    def _show_row_list(self, result: Result, rows: RowList) -> None:
        refit = self.job(result)
        if len(rows.rows):
            explain = (lambda row, stop: explain_row(refit, result, row, self._executor, stop)) if refit else None
            self.app.push_screen(RowsScreen(rows, result.experiment.sources, explain))
        else:
            self.notify("There are no test rows to show here.")

    def on_data_table_header_selected(self, event: Grid.HeaderSelected) -> None:
        if event.data_table is self.leaderboard:
            self.sort_by(self.leaderboard.column_indices[event.column_index])

    def sort_by(self, column: int) -> None:
        """Sort the leaderboard by a column. Choosing the same column again reverses the order."""
        reverse = self._order == (column, False)
        self._order = column, reverse
        self._draw_all()

    def move_threshold(self, direction: int) -> None:
        """Step the target FPR down (-1) or up (1). 0 switches between the model's own decision and a target FPR."""
        result = self.run.shown if self.run else None
        if not (result and result.done.has_benign):
            self.notify("A threshold needs a finished run with a benign class.")
            return
        target: float | None
        if direction:
            target = next_target(result, self.deployment, direction)
        elif self.deployment.rule is None:
            target = evaluate(result).leading_target
        else:
            target = None
        self.set_deployment(self.deployment.with_rule(target_fpr=target))

    def move_base_rate(self, direction: int) -> None:
        current = self.deployment.base_rate
        further = [rate for rate in BASE_RATES[::direction] if (rate - current) * direction > 0]
        if further:
            self.set_deployment(replace(self.deployment, base_rate=further[0]))
        else:
            self.notify(f"This is the {'highest' if direction > 0 else 'lowest'} base rate.")

    def keep_selection(self) -> None:
        """Keep the run under the cursor selected, even if the ranking changes."""
        self._selected = self.run or self._selected

    def set_deployment(self, deployment: Deployment) -> None:
        self.keep_selection()
        self.deployment = deployment
        if self._is_evaluated():
            self.draw_leaderboard()
        self.draw_pane()

    def toggle_pin(self) -> None:
        run = self.run
        if not run:
            return
        if run.id in self._pinned:
            self._pinned.remove(run.id)
            self.notify(f"{model_title(run.experiment)} is no longer pinned.")
        else:
            self._pinned.insert(0, run.id)
            self.notify(f"{model_title(run.experiment)} is pinned: curves and disagreements now show it.")
        self.draw_pane()
