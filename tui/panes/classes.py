"""The Classes tab: recall per class, and the overall metrics."""

from dataclasses import replace

from textual.app import ComposeResult
from textual.containers import Container, VerticalScroll

from baserate.engine.core.deployment import Deployment
from baserate.tui.panes.base import Pane, PaneState, RowsRequested
from baserate.tui.widgets.views import Grid, ViewWidget
lazy from baserate.engine.results.result import Result
lazy from baserate.engine.views import classes
lazy from baserate.engine.views.rows import Selection

_ROWS_FOR_METRICS = 16  # beyond those of the classes


class MetricsAndNotes(VerticalScroll, can_focus=False):
    """The overall metrics, with the run's notes beside them or under them."""

    def compose(self) -> ComposeResult:
        with Container():
            yield ViewWidget(classes="metrics")
            yield ViewWidget(classes="about")

    def show(self, result: Result, deployment: Deployment) -> None:
        metrics, notes = classes.metric_table(result, deployment), classes.run_notes(result)
        self.query_one(".metrics", ViewWidget).show(metrics)
        self.query_one(".about", ViewWidget).show(replace(notes, notes=[*metrics.notes, *notes.notes]))


class MetricsPane(Pane):
    TITLE = "Metrics"
    SUMMARY = "F1, MCC and the other metrics, and the run's notes"
    HELP = "Each metric over all test rows, with its 95% interval, and what you should know about how the run was made."

    def compose(self) -> ComposeResult:
        metrics = MetricsAndNotes()
        metrics.can_focus = True
        yield metrics

    def draw_result(self, state: PaneState, result: Result) -> None:
        self.query_one(MetricsAndNotes).show(result, state.deployment)


class ClassesPane(Pane):
    TITLE = "By class"
    SUMMARY = "the recall of each class"
    HELP = (
        "Recall is the share of a class's test rows that the model gets right. The large classes dominate an "
        "average over all rows, so look for small classes with low recall. The 95% interval is wide where a class "
        "has few rows."
    )

    def compose(self) -> ComposeResult:
        yield Grid(cursor_type="row")
        yield ViewWidget(classes="hint")
        yield MetricsAndNotes()

    def draw_result(self, state: PaneState, result: Result) -> None:
        table = classes.class_table(result, state.deployment, bar_width=min(max(self.size.width - 105, 10), 50))
        self.query_one(Grid).show(table)
        self.set_hint(f"{table.notes[0]} Enter: its rows.", *table.notes[1:])
        has_room = self.size.height >= len(table.rows) + _ROWS_FOR_METRICS
        self.set_class(has_room, "with-metrics")
        if has_room:
            self.query_one(MetricsAndNotes).show(result, state.deployment)

    def on_data_table_row_selected(self, event: Grid.RowSelected) -> None:
        event.stop()
        label = self.query_one(Grid).key
        if isinstance(label, int):
            self.post_message(RowsRequested(Selection((label,))))
