"""What each scaler does to each model."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from baserate.datasets.errors import join_names
from baserate.engine.core.experiment import SCALERS
from baserate.engine.views.values import Prose, View
from baserate.tui.dialogs.questions import Pick
from baserate.tui.panes.base import Pane, PaneState, RunWanted
from baserate.tui.widgets.views import Grid, ViewWidget


class ScalingPane(Pane):
    TITLE = "Scaling"
    TOPICS = "which scaler suits which model"
    HELP = (
        "F1 is high only if the model catches most attacks and most of its alarms are right. Models that measure "
        "distances or penalise weights depend on the columns' scales; trees only on their order."
    )
    NEEDS_RESULT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "pick_feature", show=False, tooltip="see what each scaler does to another feature"),
        Binding("l", "screen.every_scaler", show=False, tooltip="try every scaler"),
    ]

    feature = "Flow Duration"

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Grid(cursor_type="cell", fixed_columns=1)
            yield ViewWidget(classes="hint grid-note")
        yield ViewWidget(classes="plot roomy")
        yield ViewWidget(classes="feature")
        yield ViewWidget(classes="hint feature-note")

    def show(self, state: PaneState) -> None:
        from baserate.engine.views import scaling

        self.state = state
        if state.result and not state.result.features:
            self.query_one(Grid).show(None)
            for name in ("plot", "feature", "feature-note"):
                self.put(name, None)
            self.put("grid-note", Prose("", ["A file of scores has no features to scale."]))
            return
        grid = scaling.scaling_grid(state.runs, state.scalers, self.size.width) if state.runs else None
        self.query_one(Grid).show(grid)
        heeds_scale = any(run.experiment.scaler in SCALERS for run in state.runs)
        untried = [name for name in SCALERS if name not in state.scalers]
        offer = f" l: try {join_names(untried)} too." if untried and heeds_scale and state.job else ""
        self.put("grid-note", grid and Prose("", [grid.notes[0] + offer]))
        plot = scaling.scaling_plot([run.shown for run in state.runs if run.shown], state.scalers)
        self.put("plot", plot if plot.series else None)
        self.query_one(".plot").set_class(not plot.series, "empty")
        features, table = self._features(), None
        if state.result and state.dataset and features:
            self.feature = self.feature if self.feature in features else features[0]
            table = scaling.feature_table(state.result, state.dataset, self.feature)
        self.put("feature", table)
        self.put("feature-note", table and Prose("", [f"{table.notes[0]} f: another feature."]))

    def views(self) -> list[View]:
        from baserate.engine.views.scaling import scaling_grid

        state = self.state  # an export has room for every figure
        return [scaling_grid(state.runs, state.scalers, 10**6), *super().views()[1:]] if state and state.runs else []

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
        if isinstance(run_id := self.query_one(Grid).cell_key, str):
            self.post_message(RunWanted(run_id))
