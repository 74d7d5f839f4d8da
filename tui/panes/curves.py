"""The Curves tab: ROC and precision-recall curves, the histogram of scores, and reliability."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Horizontal

from baserate.engine.views.values import Prose
from baserate.tui.panes.base import PaneState, SwitchingPane
from baserate.tui.widgets.views import ViewWidget

if TYPE_CHECKING:
    from baserate.engine.results.result import Result


class CurvesPane(SwitchingPane):
    TITLE = "Curves"
    SUMMARY = "ROC, precision-recall, scores, reliability"
    HELP = (
        "Each curve shows every threshold at once. ROC plots recall against the FPR, on a logarithmic axis since only "
        "small rates matter in practice. Precision-recall depends on the test rows' share of attacks, which is far "
        "above a real network's. Reliability compares each predicted probability with the real share of attacks; "
        "it is on the diagonal for a calibrated model."
    )

    def compose(self) -> ComposeResult:
        with Horizontal(classes="first"):
            yield ViewWidget(classes="plot roc")
            yield ViewWidget(classes="plot precision")
        with Horizontal(classes="second"):
            yield ViewWidget(classes="plot scores")
            yield ViewWidget(classes="plot reliability")
        yield ViewWidget(classes="hint")

    def draw_result(self, state: PaneState, result: "Result") -> None:
        from baserate.engine.results.comparison import Comparison
        from baserate.engine.views import curves

        overlaid = Comparison.of(state.overlaid, state.deployment)
        self.set_view("roc", curves.roc_plot(overlaid))
        self.set_view("precision", curves.precision_recall_plot(overlaid))
        self.set_view("scores", curves.score_histogram(result, state.deployment))
        reliability = curves.reliability_plot(Comparison.of([result], state.deployment))
        self.set_view("reliability", reliability if reliability.series else None)
        self.query_one(".reliability").display = bool(reliability.series)
        curves_hint = "Numbers are areas under the curves. Space: pin this run. w: scores."
        self.set_view("hint", Prose("", ["The line is the threshold. w: curves." if self.switched else curves_hint]))
