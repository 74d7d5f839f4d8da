"""The tabs under the leaderboard. Each asks the engine for its views, and only while it is on show."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal, Vertical, VerticalScroll
from textual.message import Message

from baserate.engine.reading import Reading
from baserate.engine.views.values import Prose, View
from baserate.tui.screens.dialogs import Pick
from baserate.tui.widgets.drawn import Drawn, Grid

if TYPE_CHECKING:
    from baserate.datasets.dataset import Dataset
    from baserate.engine.result import Result
    from baserate.engine.runs.comparison import Run
    from baserate.engine.views.flows import Selection


@dataclass(frozen=True)
class Scene:
    """All that a pane may draw from."""

    dataset: "Dataset | None"  # a stored result may have outlived its data
    runs: "list[Run]"
    scalers: tuple[str, ...]
    reading: Reading
    result: "Result | None"  # the one under the leaderboard's cursor
    overlaid: "list[Result]"


class RowsWanted(Message):
    def __init__(self, selection: "Selection") -> None:
        super().__init__()
        self.selection = selection


class RunWanted(Message):
    def __init__(self, run_id: str) -> None:
        super().__init__()
        self.run_id = run_id


class Pane(Container):
    TITLE: ClassVar[str]
    NEEDS_RESULT: ClassVar[bool] = True

    scene: Scene | None = None
    switched = False

    def show(self, scene: Scene) -> None:
        self.scene = scene
        if scene.result:
            self.draw_result(scene, scene.result)

    def draw_result(self, scene: Scene, result: "Result") -> None:
        raise NotImplementedError

    def redraw(self) -> None:
        if self.scene and self.display:
            self.show(self.scene)

    def on_resize(self) -> None:
        self.redraw()

    def switch_view(self) -> None:
        self.notify("Only Classes, Confusion and Curves have a second view.")

    def put(self, name: str, view: View | None) -> None:
        self.query_one(f".{name}", Drawn).show(view)

    def views(self) -> list[View]:
        """What is on show, for export."""
        drawn = [widget.table if isinstance(widget, Grid) else widget.view for widget in self.query("Grid, Drawn")]  # type: ignore[attr-defined]
        return [view for view in drawn if view and view.title]


class SwitchingPane(Pane):
    """It has a second view, for which a small window has no room beside the first."""

    def switch_view(self) -> None:
        self.switched = not self.switched
        self.set_class(self.switched, "switched")
        self.redraw()


class LowFprPane(Pane):
    TITLE = "Low FPR"

    def compose(self) -> ComposeResult:
        with Container(classes="figures"):
            yield Drawn(classes="plot")
            yield Drawn(classes="points")
        yield Drawn(classes="hint roomy")
        yield Drawn(classes="alarms")

    def draw_result(self, scene: Scene, result: "Result") -> None:
        from baserate.engine.views import low_fpr

        table = low_fpr.operating_table(result, scene.reading)
        self.put("plot", low_fpr.low_fpr_plot(result, scene.reading))
        self.put("points", table)
        self.put("hint", Prose("", table.notes))
        self.put("alarms", low_fpr.alarms(result, scene.reading))


class ClassesPane(SwitchingPane):
    TITLE = "Classes"

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield Grid(cursor_type="row", classes="first")
            with VerticalScroll(classes="second", can_focus=False):
                yield Drawn(classes="metrics")
                yield Drawn(classes="about")
        yield Drawn(classes="hint")

    def draw_result(self, scene: Scene, result: "Result") -> None:
        from baserate.engine.views import classes

        table = classes.class_table(result, scene.reading)
        self.query_one(Grid).show(table)
        self.put("hint", Prose("", [f"{table.notes[0]} Enter: rows. w: metrics.", *table.notes[1:]]))
        if self.query_one(".second").display:
            metrics, notes = classes.metric_table(result, scene.reading), classes.run_notes(result)
            self.put("metrics", metrics)
            self.put("about", replace(notes, notes=[*metrics.notes, *notes.notes]))

    def on_data_table_row_selected(self, event: Grid.RowSelected) -> None:
        from baserate.engine.views.flows import Selection

        event.stop()
        if isinstance(label := self.query_one(Grid).key, int):
            self.post_message(RowsWanted(Selection((label,))))


class ConfusionPane(SwitchingPane):
    TITLE = "Confusion"

    def compose(self) -> ComposeResult:
        yield Grid(cursor_type="cell", fixed_columns=1)
        yield Drawn(classes="hint")

    def draw_result(self, scene: Scene, result: "Result") -> None:
        from baserate.engine.views.confusion import confusion_table

        width = (self.size.width or self.app.size.width) - 1
        self.query_one(Grid).show(confusion_table(result, scene.reading, shares=self.switched, width=width))
        self._describe_cell()

    def views(self) -> list[View]:
        from baserate.engine.views.confusion import confusion_table

        scene = self.scene  # an export has room for whole names and counts
        return (
            [confusion_table(scene.result, scene.reading, shares=self.switched, width=10**6)]
            if scene and scene.result
            else []
        )

    def on_grid_moved(self, event: Grid.Moved) -> None:
        event.stop()
        self._describe_cell()

    def _selection(self) -> "Selection":
        return self.query_one(Grid).cell_key  # type: ignore[return-value]

    def _describe_cell(self) -> None:
        table = self.query_one(Grid).table
        if table and self.scene and self.scene.result:
            cell = self._selection().describe(self.scene.result, self.scene.reading)
            other = "counts" if self.switched else "shares"
            self.put("hint", Prose("", [f"{cell}. Enter: see them.", f"{table.notes[0]} w: {other}. z: more room."]))

    def on_data_table_cell_selected(self, event: Grid.CellSelected) -> None:
        event.stop()
        self.post_message(RowsWanted(self._selection()))


class CurvesPane(SwitchingPane):
    TITLE = "Curves"

    def compose(self) -> ComposeResult:
        with Horizontal(classes="first"):
            yield Drawn(classes="plot roc")
            yield Drawn(classes="plot precision")
        yield Drawn(classes="plot second")
        yield Drawn(classes="hint")

    def draw_result(self, scene: Scene, result: "Result") -> None:
        from baserate.engine.views import curves

        self.put("roc", curves.roc_plot(scene.overlaid))
        self.put("precision", curves.precision_recall_plot(scene.overlaid))
        self.put("second", curves.score_histogram(result, scene.reading))
        curves_hint = "Numbers are areas. Space: pin this run to the curves. w: scores."
        self.put("hint", Prose("", ["The line is the threshold. w: curves." if self.switched else curves_hint]))


class ScalingPane(Pane):
    TITLE = "Scaling"
    NEEDS_RESULT = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("f", "pick_feature", "feature")]

    feature = "Flow Duration"

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Grid(cursor_type="cell", fixed_columns=1)
            yield Drawn(classes="hint grid-note")
        yield Drawn(classes="feature")
        yield Drawn(classes="hint feature-note")

    def show(self, scene: Scene) -> None:
        from baserate.engine.views import scaling

        self.scene = scene
        if scene.result and not scene.result.features:
            self.query_one(Grid).show(None)
            self.put("feature", None)
            self.put("feature-note", None)
            self.put("grid-note", Prose("", ["A file of scores has no features to scale."]))
            return
        grid = scaling.scaling_grid(scene.runs, scene.scalers, self.size.width) if scene.runs else None
        self.query_one(Grid).show(grid)
        self.put("grid-note", grid and Prose("", grid.notes))
        features, table = self._features(), None
        if scene.result and scene.dataset and features:
            self.feature = self.feature if self.feature in features else features[0]
            table = scaling.feature_table(scene.result, scene.dataset, self.feature)
        self.put("feature", table)
        self.put("feature-note", table and Prose("", [f"{table.notes[0]} f: another feature."]))

    def _features(self) -> list[str]:
        from baserate.engine.views.scaling import scalable_features

        return scalable_features(self.scene.dataset) if self.scene and self.scene.dataset else []

    def action_pick_feature(self) -> None:
        def picked(feature: str) -> None:
            self.feature = feature
            self.redraw()

        Pick("Show what each scaler does to", self._features()).ask(self.app, picked)

    def on_data_table_cell_selected(self, event: Grid.CellSelected) -> None:
        event.stop()
        if isinstance(run_id := self.query_one(Grid).cell_key, str):
            self.post_message(RunWanted(run_id))


class DataPane(Pane):
    TITLE = "Data"
    NEEDS_RESULT = False

    def compose(self) -> ComposeResult:
        with VerticalScroll():
            yield Drawn(classes="balance")
            yield Drawn(classes="about")

    def show(self, scene: Scene) -> None:
        from baserate.engine.views import data

        self.scene = scene
        if scene.dataset is None:
            self.put("about", Prose("", ["The data has not been read."]))
            return
        self.put("balance", data.balance_table(scene.dataset, min(max(self.size.width - 58, 30), 80)))
        self.put("about", data.reading_notes(scene.dataset))


class TuningPane(Pane):
    TITLE = "Tuning"

    def compose(self) -> ComposeResult:
        with VerticalScroll():
            yield Drawn(classes="vote")
            yield Drawn(classes="hint")
            yield Drawn(classes="heat")

    def draw_result(self, scene: Scene, result: "Result") -> None:
        from baserate.engine.tuning.grids import GRIDS
        from baserate.engine.views.tuning import grid_table, vote_table

        vote = vote_table(result, result.tuning) if result.tuning else None
        grid = grid_table(result, result.tuning, self.size.width - 1) if result.tuning else None
        untuned = (
            "Not tuned. Press g to tune." if result.experiment.model in GRIDS else "This model has no grid to tune."
        )
        self.put("vote", vote)
        self.put("heat", grid)
        self.put("hint", Prose("", [*vote.notes, *grid.notes] if vote and grid else [untuned]))

    def views(self) -> list[View]:
        from baserate.engine.views.tuning import grid_table, vote_table

        result = self.scene.result if self.scene else None
        return (
            [vote_table(result, result.tuning), grid_table(result, result.tuning, 10**6)]
            if result and result.tuning
            else []
        )


PANES = (LowFprPane, ClassesPane, ConfusionPane, CurvesPane, ScalingPane, DataPane, TuningPane)
