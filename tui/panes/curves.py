"""The Curves tab: ROC and precision-recall curves, and the histogram of scores."""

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
    SUMMARY = "ROC, precision-recall, scores"
    HELP = (
        "Each curve shows every threshold at once. ROC plots recall against the FPR, on a logarithmic axis since only "
        "small rates matter in practice. Precision-recall depends on the test rows' share of attacks, which is far "
        "above a real network's."
    )

    def compose(self) -> ComposeResult:
        with Horizontal(classes="first"):
            yield ViewWidget(classes="plot roc")
            yield ViewWidget(classes="plot precision")
        yield ViewWidget(classes="plot second")
        yield ViewWidget(classes="hint")

    def draw_result(self, state: PaneState, result: "Result") -> None:
        from baserate.engine.views import curves

        self.set_view("roc", curves.roc_plot(state.overlaid))
        self.set_view("precision", curves.precision_recall_plot(state.overlaid))
        self.set_view("second", curves.score_histogram(result, state.deployment))
        curves_hint = "Numbers are areas under the curves. Space: pin this run. w: scores."
        self.set_view("hint", Prose("", ["The line is the threshold. w: curves." if self.switched else curves_hint]))
