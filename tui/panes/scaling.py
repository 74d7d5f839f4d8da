"""The Scaling tab: how each scaler affects each model and one feature."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from baserate.datasets.errors import join_names
from baserate.engine.core.experiment import SCALERS
from baserate.engine.views.values import Prose, View
from baserate.tui.dialogs.questions import Pick
from baserate.tui.panes.base import EXPORT_WIDTH, Pane, PaneState, RunRequested
from baserate.tui.widgets.views import Grid, ViewWidget


class ScalingPane(Pane):
    TITLE = "Scaling"
    SUMMARY = "which scaler suits which model"
    HELP = (
        "F1 is high only if the model catches most attacks and most of its alarms are right. Models that measure "
        "distances or penalise weights depend on the columns' scales; trees depend only on the order of values."
    )
    NEEDS_RESULT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "pick_feature", show=False, tooltip="see what each scaler does to another feature"),
        Binding("l", "screen.select_all_scalers", show=False, tooltip="try every scaler"),
    ]

    feature = "Flow Duration"

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Grid(cursor_type="cell", fixed_columns=1)
            yield ViewWidget(classes="hint grid-note")
        yield ViewWidget(classes="plot tall-only")
        yield ViewWidget(classes="feature")
        yield ViewWidget(classes="hint feature-note")

    def show(self, state: PaneState) -> None:
        from baserate.engine.views import scaling

        self.state = state
        if state.result and not state.result.features:
            self.query_one(Grid).show(None)
            for name in ("plot", "feature", "feature-note"):
                self.set_view(name, None)
            self.set_view("grid-note", Prose("", ["A file of scores has no features to scale."]))
            return
        grid = scaling.scaling_grid(state.runs, state.scalers, self.size.width) if state.runs else None
        self.query_one(Grid).show(grid)
        depends_on_scale = any(run.experiment.scaler in SCALERS for run in state.runs)
        untried = [name for name in SCALERS if name not in state.scalers]
        offer = f" l: try {join_names(untried)} too." if untried and depends_on_scale and state.job else ""
        self.set_view("grid-note", grid and Prose("", [grid.notes[0] + offer]))
        plot = scaling.scaling_plot([run.shown for run in state.runs if run.shown], state.scalers)
        self.set_view("plot", plot if plot.series else None)
        self.query_one(".plot").set_class(not plot.series, "empty")
        features = self._features()
        table = None
        if state.result and state.dataset and features:
            if self.feature not in features:
                self.feature = features[0]
            table = scaling.feature_table(state.result, state.dataset, self.feature)
        self.set_view("feature", table)
        self.set_view("feature-note", table and Prose("", [f"{table.notes[0]} f: another feature."]))

    def views(self) -> list[View]:
        from baserate.engine.views.scaling import scaling_grid

        state = self.state
        if not (state and state.runs):
            return []
        # The first view on screen is the grid, abbreviated to fit the window.
        return [scaling_grid(state.runs, state.scalers, EXPORT_WIDTH), *super().views()[1:]]

    def _features(self) -> list[str]:
        from baserate.engine.views.scaling import scalable_features

        return scalable_features(self.state.dataset) if self.state and self.state.dataset else []

    def action_pick_feature(self) -> None:
        def picked(feature: str) -> None:
            self.feature = feature
            self.redraw()

        Pick("Show what each scaler does to", {name: name for name in self._features()}).ask(self.app, picked)

    def on_data_table_cell_selected(self, event: Grid.CellSelected) -> None:
        event.stop()
        run_id = self.query_one(Grid).cell_key
        if isinstance(run_id, str):
            self.post_message(RunRequested(run_id))
