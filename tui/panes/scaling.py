"""The Scaling tab: how each scaler affects each model, the distances between rows, and one feature."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from baserate.datasets.errors import join_names
from baserate.engine.core.choices import USUAL_REPEATS
from baserate.engine.core.experiment import ANY_SCALER, SCALERS
from baserate.engine.metrics.table import COMPARED_METRICS
from baserate.engine.views.values import Plot, Table, View
from baserate.engine.workers.protocol import StopRequest
from baserate.tui.dialogs.questions import Pick
from baserate.tui.panes.base import NO_DATA, Pane, PaneState, RunRequested
from baserate.tui.widgets.views import Grid, ViewWidget
lazy from baserate.engine.models.registry import solver_of
lazy from baserate.engine.results.repeats import RepeatedRun
lazy from baserate.engine.results.result import Result
lazy from baserate.engine.views.scaled_columns import distances_table, feature_table, has_distances, scalable_features
lazy from baserate.engine.views.scaling import ScalingWhatIf
lazy from baserate.engine.views.zoom import zoomed
lazy from baserate.engine.workers import extra_fits
lazy from baserate.engine.workers.extra_fits import with_scikit_learns_solver
lazy from baserate.engine.workers.live_runs import Run

_ROWS_FOR_PLOT = 9  # beyond those of the table and its notes
_NO_FEATURES = "A file of scores has no features to scale."


@dataclass(frozen=True)
class _Shown:
    table: Table
    plot: Plot
    is_complete: bool  # or some slow fits wait for the user


class ScalingPane(Pane):
    TITLE = "Scalers"
    SUMMARY = "which scaler suits which model"
    HELP = (
        "Models that measure distances or penalise weights depend on the columns' scales; trees depend only on the "
        "order of values. Each fit is repeated five times. A scaler wins if it is best on the validation rows, and "
        "beats every other on the test rows by more than noise."
    )
    NEEDS_RESULT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("M", "pick_metric", show=False, tooltip="choose the metric"),
        Binding("l", "screen.select_all_scalers", show=False, tooltip="try every scaler"),
        Binding("r", "run_slow_fits", show=False, tooltip="run the slow repeats too"),
    ]
    _metric: str | None = None
    _slow_fits_for: object = None  # the runs whose slow fits the user has asked for
    _shown: _Shown | None = None

    def compose(self) -> ComposeResult:
        yield Grid(cursor_type="cell", fixed_columns=1)
        yield ViewWidget(classes="hint")
        yield ViewWidget(classes="plot")

    def show(self, state: PaneState) -> None:
        self.state, runs = state, [run for run in state.runs if run.result]
        grid, ids = self.query_one(Grid), [run.id for run in state.runs]
        if not runs or (state.result and not state.result.features):
            grid.show(None)
            self.set_view("plot", None)
            self.set_hint(_NO_FEATURES if runs else "Waiting for the first run…")
            return
        is_waiting = len(runs) < len(state.runs)
        budget = 0 if is_waiting else None if self._slow_fits_for == ids else extra_fits.AUTOMATIC_SECONDS
        metric = self._metric or state.rank_by
        key = [run.result for run in runs], state.deployment, metric, budget
        self._shown = shown = self.work.get(key, partial(_what_if, state, runs, metric, budget)) or self._shown
        if shown is None:
            self.set_hint(self.work.problem or "Working…")
            return
        grid.show(shown.table)
        self.set_hint(*shown.table.notes, self._status(state, shown, is_waiting))
        has_room = self.size.height - 2 * len(shown.table.rows) - 2 * len(shown.table.notes) - 2 >= _ROWS_FOR_PLOT
        self.set_view("plot", zoomed(shown.plot) if shown.plot.series and has_room else None)

    def _status(self, state: PaneState, shown: _Shown, is_waiting: bool) -> str:
        parts = [self.work.problem, "M: metric."]
        if self.work.is_busy or is_waiting:
            parts[0] = "Fitting… x: cancel."
        elif not shown.is_complete:
            parts[0] = "r: run the slow fits too."
        untried = [name for name in SCALERS if name not in state.scalers]
        if untried and state.job and any(run.experiment.scaler != ANY_SCALER for run in state.runs):
            parts.append(f"l: try {join_names(untried)} too.")
        return " ".join(filter(None, parts))

    def views(self) -> list[View]:
        return [view for view in (self._shown.table, self._shown.plot) if view] if self._shown else []

    def action_pick_metric(self) -> None:
        def picked(metric: str) -> None:
            self._metric = metric
            self.redraw()

        metrics = {f"{each.title}: {each.help}": name for name, each in COMPARED_METRICS.items()}
        Pick("Compare the scalers by", metrics).ask(self.app, picked)

    def action_run_slow_fits(self) -> None:
        if self.state:
            self._slow_fits_for = [run.id for run in self.state.runs]
            self.work.reset()
            self.redraw()

    def on_data_table_cell_selected(self, event: Grid.CellSelected) -> None:
        event.stop()
        run_id = self.query_one(Grid).cell_key
        if isinstance(run_id, str):
            self.post_message(RunRequested(run_id))


def _what_if(
    state: PaneState, runs: list[Run], metric: str | None, budget: float | None, stop: StopRequest
) -> Iterator[_Shown]:
    """Yield the table as it fills: the runs, then scikit-learn's solver, then repeats. Runs off the UI thread.

    `budget` is the seconds that the fits may take in all, or None for no limit.
    """
    known = {run.id for run in runs}
    others = [other for other in map(with_scikit_learns_solver, runs) if other and other.id not in known]
    rows: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in (*runs, *others):
        rows[run.experiment.model, solver_of(run.experiment)].append(run)
    # Each step is a row and its number of repeats.
    steps = [(name, 1) for name in rows]
    steps += [(name, USUAL_REPEATS) for name, row in rows.items() if len(row) > 1]
    finished: dict[tuple[str, str], list[RepeatedRun]] = {}
    is_complete = True
    for name, repeats in steps:
        seconds = state.extra_fits.seconds_for(rows[name], repeats)
        if seconds and finished:  # show what there is before a wait
            yield _shown(finished, metric, is_complete)
        if budget is not None and seconds > budget:
            is_complete = False
            continue
        budget = None if budget is None else budget - seconds
        repeated = state.extra_fits.repeated(rows[name], repeats, state.deployment, stop)
        if repeated is None:
            return
        finished[name] = repeated
    yield _shown(finished, metric, is_complete)


def _shown(rows: dict[tuple[str, str], list[RepeatedRun]], metric: str | None, is_complete: bool) -> _Shown:
    what_if = ScalingWhatIf([run for row in rows.values() for run in row], metric)
    return _Shown(what_if.table(), what_if.plot(is_readable=True), is_complete)


class DistancesPane(Pane):
    TITLE = "Distances"
    SUMMARY = "the columns that dominate distances, under each scaler"
    HELP = (
        "A distance adds up the differences in all columns. Unscaled, a few columns of large numbers make up nearly "
        "all of it, and the model hardly sees the rest. '90% from' is how many columns it takes to make up nine tenths."
    )

    def compose(self) -> ComposeResult:
        with VerticalScroll():
            yield ViewWidget(classes="distances")
        yield ViewWidget(classes="hint")

    def draw_result(self, state: PaneState, result: Result) -> None:
        dataset, table = state.dataset, None
        problem = NO_DATA if dataset is None else "Only a table's columns are scaled."
        if dataset and has_distances(result, dataset):
            named = min(max((self.size.height - 4) // len(SCALERS), 1), 6)
            key = dataset, result.experiment.shared(), result.features, named  # the model makes no difference
            table = self.work.get(key, lambda stop: [distances_table(result, dataset, named)])
            problem = self.work.problem or "Measuring…"
        self.set_view("distances", table)
        self.set_hint(table.notes[0] if table else problem)


class FeaturePane(Pane):
    TITLE = "One feature"
    SUMMARY = "what each scaler does to one column"
    HELP = "The quartiles and the histogram of one column's training values, under each scaler."
    BINDINGS: ClassVar[list[BindingType]] = [Binding("f", "pick_feature", show=False, tooltip="choose the feature")]

    feature = "Flow Duration"

    def compose(self) -> ComposeResult:
        with VerticalScroll():
            yield ViewWidget(classes="feature")
            yield ViewWidget(classes="hint")

    def draw_result(self, state: PaneState, result: Result) -> None:
        features, table = self._features(), None
        if state.dataset and features and result.features:
            if self.feature not in features:
                self.feature = features[0]
            table = feature_table(result, state.dataset, self.feature, bins=min(max(self.size.width - 62, 24), 100))
        self.set_view("feature", table)
        self.set_hint(f"{table.notes[0]} f: another feature." if table else "There is no column of numbers to scale.")

    def _features(self) -> list[str]:
        return scalable_features(self.state.dataset) if self.state and self.state.dataset else []

    def action_pick_feature(self) -> None:
        def picked(feature: str) -> None:
            self.feature = feature
            self.redraw()

        Pick("Show what each scaler does to", {name: name for name in self._features()}).ask(self.app, picked)
