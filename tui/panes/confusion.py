"""The confusion matrix."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult

from baserate.engine.views.values import Prose, View
from baserate.tui.panes.base import PaneState, RowsWanted, SwitchingPane
from baserate.tui.widgets.views import Grid, ViewWidget

if TYPE_CHECKING:
    from baserate.engine.results.result import Result
    from baserate.engine.views.rows import Selection


class ConfusionPane(SwitchingPane):
    TITLE = "Confusion"
    TOPICS = "misses and false alarms, and their rows"
    HELP = (
        "Each line is what rows really are, and each column what the model called them. An attack that is called "
        "benign is a miss; a benign row that is called an attack is a false alarm."
    )

    def compose(self) -> ComposeResult:
        yield Grid(cursor_type="cell", fixed_columns=1)
        yield ViewWidget(classes="hint")

    def draw_result(self, state: PaneState, result: "Result") -> None:
        from baserate.engine.views.confusion import confusion_table

        width = (self.size.width or self.app.size.width) - 1
        grid, is_first = self.query_one(Grid), self.query_one(Grid).table is None
        grid.show(confusion_table(result, state.deployment, shares=self.switched, width=width))
        if is_first and result.is_binary:
            grid.move_cursor(row=1, column=1)  # the attacks that were missed
        self._describe_cell()

    def views(self) -> list[View]:
        from baserate.engine.views.confusion import confusion_table

        state = self.state  # an export has room for whole names and counts
        return (
            [confusion_table(state.result, state.deployment, shares=self.switched, width=10**6)]
            if state and state.result
            else []
        )

    def on_grid_moved(self, event: Grid.Moved) -> None:
        event.stop()
        self._describe_cell()

    def _selection(self) -> "Selection":
        return self.query_one(Grid).cell_key  # type: ignore[return-value]

    def _describe_cell(self) -> None:
        table = self.query_one(Grid).table
        if table and self.state and self.state.result:
            cell = self._selection().describe(self.state.result, self.state.deployment)
            rule = "by the threshold" if self.state.deployment.target_fpr is None else "own"
            other = "counts" if self.switched else "shares"
            self.put("hint", Prose("", [f"{cell}. Enter: see them.", f"{table.notes[0]} 0: {rule}. w: {other}."]))

    def on_data_table_cell_selected(self, event: Grid.CellSelected) -> None:
        event.stop()
        self.post_message(RowsWanted(self._selection()))
