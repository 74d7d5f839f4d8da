"""The confusion matrix, as counts or as shares of each row."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from baserate.engine.views.values import View
from baserate.tui.panes.base import EXPORT_WIDTH, Pane, PaneState, RowsRequested
from baserate.tui.widgets.views import Grid, ViewWidget
lazy from baserate.engine.results.result import Result
lazy from baserate.engine.views.confusion import confusion_table
lazy from baserate.engine.views.rows import Selection


class ConfusionPane(Pane):
    TITLE = "Confusion"
    SUMMARY = "misses and false alarms, and their rows"
    HELP = (
        "Each row of the matrix is a true class, and each column a predicted class. An attack predicted as "
        "benign is a miss; a benign row predicted as an attack is a false alarm."
    )

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("percent_sign", "toggle_shares", show=False, key_display="%", tooltip="counts, or shares of each row")
    ]
    _shows_shares = False

    def action_toggle_shares(self) -> None:
        self._shows_shares = not self._shows_shares
        self.redraw()

    def compose(self) -> ComposeResult:
        yield Grid(cursor_type="cell", fixed_columns=1, fills=True)
        yield ViewWidget(classes="hint")

    def draw_result(self, state: PaneState, result: Result) -> None:
        width = (self.size.width or self.app.size.width) - 1
        grid = self.query_one(Grid)
        is_first_draw = grid.table is None
        grid.show(confusion_table(result, state.deployment, as_percent=self._shows_shares, width=width))
        if is_first_draw and result.is_binary:
            grid.move_cursor(row=1, column=1)  # start on the missed attacks
        self._describe_cell()

    def views(self) -> list[View]:
        state = self.state
        if not (state and state.result):
            return []
        return [confusion_table(state.result, state.deployment, as_percent=self._shows_shares, width=EXPORT_WIDTH)]

    def on_grid_moved(self, event: Grid.Moved) -> None:
        event.stop()
        self._describe_cell()

    def _selection(self) -> Selection:
        return self.query_one(Grid).cell_key  # type: ignore[return-value]

    def _describe_cell(self) -> None:
        table = self.query_one(Grid).table
        if table and self.state and self.state.result:
            cell = self._selection().describe(self.state.result, self.state.deployment)
            other_view = "counts" if self._shows_shares else "shares"
            self.set_hint(
                f"{cell}. Enter: see them.",
                f"{table.notes[0]} %: {other_view}. Comma and full stop move the threshold.",
            )

    def on_data_table_cell_selected(self, event: Grid.CellSelected) -> None:
        event.stop()
        self.post_message(RowsRequested(self._selection()))
