"""The headline plots, which two tabs show: real alarms and recall against the FPR."""

from textual.app import ComposeResult
from textual.containers import Horizontal

from baserate.engine.views.values import Plot
from baserate.tui.panes.base import FprRequested, PaneState
from baserate.tui.widgets.views import ViewWidget
lazy from baserate.engine.results.comparison import Comparison
lazy from baserate.engine.views.comparison import legend_labels
lazy from baserate.engine.views.fpr_plots import overlaid_plots
lazy from baserate.engine.views.style import Style
lazy from baserate.engine.views.zoom import is_crowded, stretched

_WIDTH_FOR_BOTH = 90


def with_axis(plot: Plot, state: PaneState) -> Plot:
    """Stretch the axis near 1 if the best runs lie there, or do the opposite if the user has switched."""
    return stretched(plot) if is_crowded(plot) != state.is_axis_switched else plot


def readable_labels(state: PaneState) -> list[str]:
    return legend_labels(Comparison.of(state.overlaid, state.deployment), Style.readable())


class FprPlots(Horizontal):
    """A narrow window has room for one plot: the real alarms, or recall if the user asks for its other axis."""

    _state: PaneState | None = None

    def compose(self) -> ComposeResult:
        yield ViewWidget(classes="plot")
        yield ViewWidget(classes="plot")

    def show(self, state: PaneState) -> None:
        self._state = state
        real, recall = overlaid_plots(state.overlaid, readable_labels(state), state.deployment)
        left, right = self.query(ViewWidget)
        right.display = self.size.width >= _WIDTH_FOR_BOTH and bool(recall.series)
        shows_recall_alone = state.is_axis_switched and recall.series and not right.display
        left.show(stretched(recall) if shows_recall_alone else real)
        right.show(with_axis(recall, state))

    def on_resize(self) -> None:
        if self._state:
            self.show(self._state)

    def on_view_widget_pointed(self, event: ViewWidget.Pointed) -> None:
        event.stop()
        self.post_message(FprRequested(10**event.x))
