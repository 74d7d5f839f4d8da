"""Recall and precision where false alarms are rare."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Container

from baserate.engine.views.values import Prose
from baserate.tui.panes.base import Pane, Scene
from baserate.tui.widgets.drawn import Drawn

if TYPE_CHECKING:
    from baserate.engine.result import Result


class LowFprPane(Pane):
    TITLE = "Low FPR"
    TOPICS = "false alarms a day, precision, thresholds"
    HELP = (
        "A detector gives each row a score, and a threshold turns scores into alarms. The false-positive rate (FPR) "
        "is the share of benign rows that raise one, and recall the share of attacks that do. Benign rows are so many"
        " that even a small FPR can bury the true alarms: precision, the share of alarms that are real, shows that at"
        " your base rate."
    )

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
