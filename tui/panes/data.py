"""A dataset's class balance, timeline, and notes on how the data was read."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll

from baserate.engine.views.values import Prose
from baserate.tui.panes.base import Pane, PaneState
from baserate.tui.widgets.views import ViewWidget
lazy from baserate.engine.views import data


class DataPane(Pane):
    TITLE = "Data"
    SUMMARY = "what was read, balance, timeline"
    HELP = (
        "What was read, how many rows each class has and when they occur, and everything that was skipped, filled in "
        "or left out."
    )
    NEEDS_RESULT = False

    def compose(self) -> ComposeResult:
        with VerticalScroll():
            yield ViewWidget(classes="balance")
            yield ViewWidget(classes="hint")
            yield ViewWidget(classes="about")
            yield ViewWidget(classes="about-test")

    def show(self, state: PaneState) -> None:
        self.state = state
        if state.dataset is None:
            self.set_view("about", Prose("", ["The data has not been read."]))
            return
        balance = data.balance_table(state.dataset, min(max(self.size.width - 58, 30), 80))
        self.set_view("balance", balance)
        self.set_view("hint", Prose("", balance.notes) if balance.notes else None)
        self.set_view("about", data.reading_notes(state.dataset))
        test_dataset = state.job.test_dataset if state.job else None
        self.set_view("about-test", data.reading_notes(test_dataset) if test_dataset else None)
