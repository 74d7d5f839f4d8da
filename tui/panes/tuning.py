"""The scores of the parameter grid, and the metrics' vote for the best setting."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll

from baserate.engine.views.values import Prose, View
from baserate.tui.panes.base import EXPORT_WIDTH, Pane, PaneState
from baserate.tui.widgets.views import ViewWidget
lazy from baserate.engine.models.grids import GRIDS
lazy from baserate.engine.results.result import Result
lazy from baserate.engine.views.tuning import grid_table, vote_table


class TuningPane(Pane):
    TITLE = "Tuning"
    SUMMARY = "the grid of parameters"
    HELP = (
        "Each setting of the parameters is scored on five folds of the training rows, never on the test rows. Five "
        "metrics each pick a winner, and the setting with the most votes is used."
    )

    def compose(self) -> ComposeResult:
        with VerticalScroll():
            yield ViewWidget(classes="vote")
            yield ViewWidget(classes="hint")
            yield ViewWidget(classes="heat-map")

    def draw_result(self, state: PaneState, result: Result) -> None:
        vote = vote_table(result, result.tuning) if result.tuning else None
        grid = grid_table(result, result.tuning, self.size.width - 1) if result.tuning else None
        untuned = (
            "Not tuned. Press g to tune." if result.experiment.model in GRIDS else "This model has no grid to tune."
        )
        self.set_view("vote", vote)
        self.set_view("heat-map", grid)
        self.set_view("hint", Prose("", [*vote.notes, *grid.notes] if vote and grid else [untuned]))

    def views(self) -> list[View]:
        result = self.state.result if self.state else None
        if not (result and result.tuning):
            return []
        return [vote_table(result, result.tuning), grid_table(result, result.tuning, EXPORT_WIDTH)]
