"""The app: it opens the explorer and little else."""

from typing import Any, ClassVar

from textual.app import App

from baserate.engine.reading import Reading
from baserate.engine.runs.workplace import Workplace
from baserate.tui.choices import Choices
from baserate.tui.screens.explorer import Explorer


class Baserate(App[None]):
    TITLE = "baserate"
    NOTIFICATION_TIMEOUT = 3
    CSS_PATH: ClassVar = ["explorer.tcss", "dialogs.tcss"]
    HORIZONTAL_BREAKPOINTS: ClassVar = [(0, "narrow"), (120, "wide")]  # type: ignore[misc]
    VERTICAL_BREAKPOINTS: ClassVar = [(0, "short"), (36, "tall")]  # type: ignore[misc]

    def __init__(self, choices: Choices, reading: Reading | None = None, workplace: Workplace | None = None) -> None:
        super().__init__()
        self.animation_level = "none"  # every frame costs bytes over SSH
        self.explorer = Explorer(choices, reading or Reading(), workplace or Workplace())

    def notify(self, *args: Any, **kwargs: Any) -> None:
        """One at a time: a pile of them would cover a small window."""
        self.call_later(self.clear_notifications)
        self.call_later(super().notify, *args, **kwargs)

    def get_default_screen(self) -> Explorer:
        return self.explorer
