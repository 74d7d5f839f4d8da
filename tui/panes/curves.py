"""The Curves tab: precision at low false-positive rates, the thresholds, ROC, and the scores."""

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll

from baserate.engine.views.values import View
from baserate.tui.panes.base import FprRequested, Pane, PaneState
from baserate.tui.panes.fpr_plots import FprPlots, with_axis
from baserate.tui.widgets.views import ViewWidget
lazy from baserate.engine.results.comparison import Comparison
lazy from baserate.engine.results.result import Result
lazy from baserate.engine.views import curves, low_fpr
lazy from baserate.engine.views.curves import fpr_at_position
lazy from baserate.engine.views.fpr_plots import low_fpr_plot, with_threshold
lazy from baserate.engine.views.style import Style

_ROWS_FOR_TABLE = 34


class LowFprPane(Pane):
    TITLE = "Low FPR"
    SUMMARY = "how many alarms are real, at each false-positive rate"
    HELP = (
        "A detector gives each row a score, and a threshold turns scores into alarms. The false-positive rate (FPR) "
        "is the share of benign rows that raise an alarm, and recall is the share of attacks that do. Benign rows are "
        "so common that even at a small FPR, false alarms can outnumber true ones. Precision is the share of alarms "
        "that are real, at your base rate. The band is the selected run's 95% interval. Click the plot to move the "
        "threshold."
    )

    def compose(self) -> ComposeResult:
        yield FprPlots()
        yield ViewWidget(classes="points")
        yield ViewWidget(classes="alarms")

    def draw_result(self, state: PaneState, result: Result) -> None:
        self.query_one(FprPlots).show(state)
        has_room = self.size.height >= _ROWS_FOR_TABLE
        self.query_one(".points").display = has_room
        self.set_view("points", low_fpr.operating_table(result, state.deployment) if has_room else None)
        self.set_view("alarms", low_fpr.alarms(result, state.deployment))

    def views(self) -> list[View]:
        state = self.state
        return [*super().views(), low_fpr_plot(state.result, state.deployment)] if state and state.result else []


class ThresholdsPane(Pane):
    TITLE = "Thresholds"
    SUMMARY = "false alarms a day, at each target FPR"
    HELP = (
        "Each target FPR gets a threshold, which is set on validation rows and then measured on the test rows. Few "
        "benign rows cannot guarantee a low target: one of 1e-3 takes about 3,000."
    )

    def compose(self) -> ComposeResult:
        with VerticalScroll():
            yield ViewWidget(classes="points")
            yield ViewWidget(classes="hint")
            yield ViewWidget(classes="alarms")
        yield FprPlots(classes="tall-only")

    def draw_result(self, state: PaneState, result: Result) -> None:
        table = low_fpr.operating_table(result, state.deployment)
        self.set_view("points", table)
        self.set_hint(*table.notes, "A: the alerts that an analyst would get." if result.done.traffic else "")
        self.set_view("alarms", low_fpr.alarms(result, state.deployment))
        if self.query_one(FprPlots).display:
            self.query_one(FprPlots).show(state)


class RocPane(Pane):
    TITLE = "ROC"
    SUMMARY = "ROC and precision-recall curves"
    HELP = (
        "Each curve shows every threshold at once. ROC plots recall against the FPR, on a logarithmic axis since only "
        "small rates matter in practice. Precision-recall depends on the test rows' share of attacks, which is far "
        "above a real network's."
    )

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield ViewWidget(classes="plot roc")
            yield ViewWidget(classes="plot precision")
        yield ViewWidget(classes="hint")

    def draw_result(self, state: PaneState, result: Result) -> None:
        overlaid, style = Comparison.of(state.overlaid, state.deployment), Style.readable()
        roc = with_threshold(curves.roc_plot(overlaid, style, bands=1), result, state.deployment, shows_recall=True)
        self.set_view("roc", with_axis(roc, state))
        self.set_view("precision", with_axis(curves.precision_recall_plot(overlaid, style, bands=1), state))
        self.set_hint("Numbers are areas under the curves. Space: pin this run. =: the other axis.")

    def on_view_widget_pointed(self, event: ViewWidget.Pointed) -> None:
        self.post_message(FprRequested(10**event.x))


class ScoresPane(Pane):
    TITLE = "Scores"
    SUMMARY = "the histogram of scores, and reliability"
    HELP = (
        "A good detector leaves a gap between the scores of benign rows and those of attacks. Reliability compares "
        "each predicted probability with the real share of attacks; it is on the diagonal for a calibrated model."
    )

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield ViewWidget(classes="plot scores")
            yield ViewWidget(classes="plot reliability")

    def draw_result(self, state: PaneState, result: Result) -> None:
        self.set_view("scores", curves.score_histogram(result, state.deployment))
        reliability = curves.reliability_plot(Comparison.of([result], state.deployment), Style.readable())
        self.set_view("reliability", reliability if reliability.series else None)
        self.query_one(".reliability").display = bool(reliability.series)

    def on_view_widget_pointed(self, event: ViewWidget.Pointed) -> None:
        if self.state and self.state.result:
            self.post_message(FprRequested(fpr_at_position(self.state.result, event.x)))
