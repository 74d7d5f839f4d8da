"""The confusion matrix."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult

from baserate.engine.views.values import Prose, View
from baserate.tui.panes.base import RowsWanted, Scene, SwitchingPane
from baserate.tui.widgets.drawn import Drawn, Grid

if TYPE_CHECKING:
    from baserate.engine.result import Result
    from baserate.engine.views.flows import Selection


class ConfusionPane(SwitchingPane):
    TITLE = "Confusion"
    TOPICS = "misses and false alarms, and their rows"
    HELP = (
        "Each line is what rows really are, and each column what the model called them. An attack that is called "
        "benign is a miss; a benign row that is called an attack is a false alarm."
    )

    def compose(self) -> ComposeResult:
        yield Grid(cursor_type="cell", fixed_columns=1)
        yield Drawn(classes="hint")

    def draw_result(self, scene: Scene, result: "Result") -> None:
        from baserate.engine.views.confusion import confusion_table

        width = (self.size.width or self.app.size.width) - 1
        grid, is_first = self.query_one(Grid), self.query_one(Grid).table is None
        grid.show(confusion_table(result, scene.reading, shares=self.switched, width=width))
        if is_first and result.is_binary:
            grid.move_cursor(row=1, column=1)  # the attacks that were missed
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
            rule = "by the threshold" if self.scene.reading.target_fpr is None else "own"
            other = "counts" if self.switched else "shares"
            self.put("hint", Prose("", [f"{cell}. Enter: see them.", f"{table.notes[0]} 0: {rule}. w: {other}."]))

    def on_data_table_cell_selected(self, event: Grid.CellSelected) -> None:
        event.stop()
        self.post_message(RowsWanted(self._selection()))
