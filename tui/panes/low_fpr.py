"""The Low FPR tab: recall and precision at low false-positive rates."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Container

from baserate.engine.views.values import Prose
from baserate.tui.panes.base import Pane, PaneState
from baserate.tui.widgets.views import ViewWidget

if TYPE_CHECKING:
    from baserate.engine.results.result import Result


class LowFprPane(Pane):
    TITLE = "Low FPR"
    SUMMARY = "false alarms a day, precision, thresholds"
    HELP = (
        "A detector gives each row a score, and a threshold turns scores into alarms. The false-positive rate (FPR) "
        "is the share of benign rows that raise an alarm, and recall is the share of attacks that do. Benign rows are "
        "so common that even at a small FPR, false alarms can outnumber true ones. Precision is the share of alarms "
        "that are real, at your base rate."
    )

    def compose(self) -> ComposeResult:
        with Container(classes="figures"):
            yield ViewWidget(classes="plot")
            yield ViewWidget(classes="points")
        yield ViewWidget(classes="hint tall-only")
        yield ViewWidget(classes="alarms")

    def draw_result(self, state: PaneState, result: "Result") -> None:
        from baserate.engine.views import low_fpr

        table = low_fpr.operating_table(result, state.deployment)
        self.set_view("plot", low_fpr.low_fpr_plot(result, state.deployment))
        self.set_view("points", table)
        self.set_view("hint", Prose("", table.notes))
        self.set_view("alarms", low_fpr.alarms(result, state.deployment))
