"""The Classes tab: recall per class, and the overall metrics."""

from dataclasses import replace
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll

from baserate.engine.views.values import Prose
from baserate.tui.panes.base import PaneState, RowsRequested, SwitchingPane
from baserate.tui.widgets.views import Grid, ViewWidget

if TYPE_CHECKING:
    from baserate.engine.results.result import Result


class ClassesPane(SwitchingPane):
    TITLE = "Classes"
    SUMMARY = "recall by class, F1, MCC, notes"
    HELP = (
        "Recall is the share of a class's test rows that the model gets right. The large classes dominate an "
        "average over all rows, so look for small classes with low recall. The 95% interval is wide where a class "
        "has few rows."
    )

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield Grid(cursor_type="row", classes="first")
            with VerticalScroll(classes="second", can_focus=False):
                yield ViewWidget(classes="metrics")
                yield ViewWidget(classes="about")
        yield ViewWidget(classes="hint")

    def draw_result(self, state: PaneState, result: "Result") -> None:
        from baserate.engine.views import classes

        table = classes.class_table(result, state.deployment)
        self.query_one(Grid).show(table)
        self.set_view("hint", Prose("", [f"{table.notes[0]} Enter: rows. w: metrics.", *table.notes[1:]]))
        if self.query_one(".second").display:
            metrics, notes = classes.metric_table(result, state.deployment), classes.run_notes(result)
            self.set_view("metrics", metrics)
            self.set_view("about", replace(notes, notes=[*metrics.notes, *notes.notes]))

    def on_data_table_row_selected(self, event: Grid.RowSelected) -> None:
        from baserate.engine.views.rows import Selection

        event.stop()
        label = self.query_one(Grid).key
        if isinstance(label, int):
            self.post_message(RowsRequested(Selection((label,))))
