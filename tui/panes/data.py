"""What was read."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll

from baserate.engine.views.values import Prose
from baserate.tui.panes.base import Pane, Scene
from baserate.tui.widgets.drawn import Drawn


class DataPane(Pane):
    TITLE = "Data"
    TOPICS = "what was read, balance, timeline"
    HELP = (
        "What was read, how many rows each class has and when they occur, and everything that was skipped, filled in "
        "or left out."
    )
    NEEDS_RESULT = False

    def compose(self) -> ComposeResult:
        with VerticalScroll():
            yield Drawn(classes="balance")
            yield Drawn(classes="hint")
            yield Drawn(classes="about")

    def show(self, scene: Scene) -> None:
        from baserate.engine.views import data

        self.scene = scene
        if scene.dataset is None:
            self.put("about", Prose("", ["The data has not been read."]))
            return
        balance = data.balance_table(scene.dataset, min(max(self.size.width - 58, 30), 80))
        self.put("balance", balance)
        self.put("hint", Prose("", balance.notes) if balance.notes else None)
        self.put("about", data.reading_notes(scene.dataset))
