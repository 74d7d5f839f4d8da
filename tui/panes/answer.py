"""The Summary tab: five answers in plain words, each leading to its evidence."""

import math
from collections.abc import Iterator
from functools import partial

from textual.app import ComposeResult

from baserate.engine.core.choices import USUAL_REPEATS
from baserate.engine.core.deployment import Deployment
from baserate.engine.workers.protocol import StopRequest
from baserate.tui.panes.base import ComparisonRequested, Pane, PaneRequested, PaneState
from baserate.tui.panes.fpr_plots import FprPlots
from baserate.tui.widgets.views import Grid, ViewWidget
lazy from baserate.engine.audit.audit import Audit, all_check_codes
lazy from baserate.engine.metrics.table import COMPARED_METRICS
lazy from baserate.engine.reports.answer import (
    Inflation,
    Question,
    answer_table,
    describe_inflation,
    describe_noise,
    rivals_of,
    weakest_class,
)
lazy from baserate.engine.results.result import Result
lazy from baserate.engine.workers.extra_fits import is_automatic

_ROWS_FOR_PLOTS = 24
_QUESTION_WIDTH = 22  # with the margins, and some room lost to wrapping
_WAITING = "Waiting for the other runs…"


class AnswerPane(Pane):
    TITLE = "The answer"
    SUMMARY = "the best model, its alarms, what it misses and what inflates it"
    HELP = (
        "The best model is chosen on validation rows. It is then fitted five times beside the next best, to tell a "
        "lead from luck, and the audit's fast checks look for what inflates it. Enter on a line opens its evidence."
    )
    _inflation: tuple[Audit | None, str, Inflation] | None = None  # kept, since the verdict is slow to make

    def compose(self) -> ComposeResult:
        yield Grid(cursor_type="row", show_header=False)
        yield ViewWidget(classes="hint")
        yield FprPlots()

    def draw_result(self, state: PaneState, result: Result) -> None:
        ranked = [run.shown for run in state.ranked if run.shown]
        is_waiting = any(run.result is None for run in state.ranked)
        noise = _WAITING if is_waiting else self._noise(state)
        table = answer_table(ranked, result, state.deployment, noise, self._inflated_by(state, result, is_waiting))
        has_plots = self.size.height >= _ROWS_FOR_PLOTS and result.done.test.curve.has_both_classes
        grid, plots = self.query_one(Grid), self.query_one(FprPlots)
        width = max(self.size.width - _QUESTION_WIDTH, 1)
        spaced_lines = sum(math.ceil(len(row[-1].text) / width) + 1 for row in table.rows) + len(table.notes) + 1
        grid.spacing = int(not has_plots and spaced_lines <= self.size.height)
        grid.show(table)
        self.set_hint(*table.notes, "↑↓ Enter: the evidence for a line. j k: another model.")
        plots.display = has_plots
        if has_plots:
            plots.show(state)

    def _noise(self, state: PaneState) -> str:
        needs_rule = state.rank_by and not COMPARED_METRICS[state.rank_by].from_curve
        deployment = state.deployment if needs_rule else Deployment()
        key = [run.result for run in state.ranked], state.rank_by, deployment
        return self.work.get(key, partial(_test_the_lead, state, deployment)) or self.work.problem or "Testing…"

    def _inflated_by(self, state: PaneState, result: Result, is_waiting: bool) -> Inflation:
        # The fast checks may refit the model once or twice.
        if state.job and not is_waiting and is_automatic(2 * sum(result.seconds.values())):
            state.auditor.run_automatically(state.job, result, all_check_codes(fast_only=True))
        advice = f"{state.auditor.status or 'Not audited yet.'} Press u." if state.job else "Not audited."
        if is_waiting or state.auditor.is_busy:
            advice = _WAITING if is_waiting else "Checking…"
        # While checks come in, the largest cause may still change.
        audit = state.auditor.audit(result)
        if state.auditor.is_busy and audit.missing(all_check_codes(fast_only=True), include_stale=False):
            return describe_inflation(None, advice)
        if not self._inflation or self._inflation[0] is not audit or self._inflation[1] != advice:
            self._inflation = audit, advice, describe_inflation(audit, advice)
        return self._inflation[2]

    def on_data_table_row_selected(self, event: Grid.RowSelected) -> None:
        event.stop()
        if not (self.state and self.state.result):
            return
        match self.query_one(Grid).key:
            case Question.BEST:
                self.post_message(PaneRequested("Low FPR" if self.state.result.done.has_benign else "Metrics"))
            case Question.NOISE:
                self.post_message(ComparisonRequested())
            case Question.ALARMS:
                self.post_message(PaneRequested("Thresholds"))
            case Question.MISSED:
                weakest = weakest_class(self.state.result, self.state.deployment)
                self.post_message(PaneRequested("By class", weakest[0] if weakest else None))
            case Question.INFLATION:
                self.post_message(PaneRequested("Findings", self._inflation[2].code if self._inflation else None))


def _test_the_lead(state: PaneState, deployment: Deployment, stop: StopRequest) -> Iterator[str]:
    """Repeat the best run and its rivals if that is quick, and say whether it beats them. Runs off the UI thread."""
    finished = {run.result: run for run in state.ranked if run.result and run.result.predictions}
    if not finished:
        return
    ranked = list(finished)
    runs = [finished[result] for result in (ranked[0], *rivals_of(ranked))]
    is_quick = len(runs) > 1 and is_automatic(state.extra_fits.seconds_for(runs))
    if repeated := state.extra_fits.repeated(runs, USUAL_REPEATS if is_quick else 1, deployment, stop):
        advice = "Press Enter to repeat them." if runs[0].job else ""
        yield describe_noise(repeated[0], repeated[1:], state.rank_by, advice)
