"""The Confusion tab: the confusion matrix, as counts or as shares of each row."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult

from baserate.engine.views.values import Prose, View
from baserate.tui.panes.base import EXPORT_WIDTH, PaneState, RowsRequested, SwitchingPane
from baserate.tui.widgets.views import Grid, ViewWidget

if TYPE_CHECKING:
    from baserate.engine.results.result import Result
    from baserate.engine.views.rows import Selection


class ConfusionPane(SwitchingPane):
    TITLE = "Confusion"
    SUMMARY = "misses and false alarms, and their rows"
    HELP = (
        "Each row of the matrix is a true class, and each column a predicted class. An attack predicted as "
        "benign is a miss; a benign row predicted as an attack is a false alarm."
    )

    def compose(self) -> ComposeResult:
        yield Grid(cursor_type="cell", fixed_columns=1)
        yield ViewWidget(classes="hint")

    def draw_result(self, state: PaneState, result: "Result") -> None:
        from baserate.engine.views.confusion import confusion_table

        width = (self.size.width or self.app.size.width) - 1
        grid = self.query_one(Grid)
        is_first_draw = grid.table is None
        grid.show(confusion_table(result, state.deployment, as_percent=self.switched, width=width))
        if is_first_draw and result.is_binary:
            grid.move_cursor(row=1, column=1)  # start on the missed attacks
        self._describe_cell()

    def views(self) -> list[View]:
        from baserate.engine.views.confusion import confusion_table

        state = self.state
        if not (state and state.result):
            return []
        return [confusion_table(state.result, state.deployment, as_percent=self.switched, width=EXPORT_WIDTH)]

    def on_grid_moved(self, event: Grid.Moved) -> None:
        event.stop()
        self._describe_cell()

    def _selection(self) -> "Selection":
        return self.query_one(Grid).cell_key  # type: ignore[return-value]

    def _describe_cell(self) -> None:
        table = self.query_one(Grid).table
        if table and self.state and self.state.result:
            cell = self._selection().describe(self.state.result, self.state.deployment)
            other_rule = "by the threshold" if self.state.deployment.rule is None else "own"
            other_view = "counts" if self.switched else "shares"
            self.set_view(
                "hint", Prose("", [f"{cell}. Enter: see them.", f"{table.notes[0]} 0: {other_rule}. w: {other_view}."])
            )

    def on_data_table_cell_selected(self, event: Grid.CellSelected) -> None:
        event.stop()
        self.post_message(RowsRequested(self._selection()))
