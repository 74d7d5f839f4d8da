"""The app: it opens the explorer and little else."""

from typing import Any, ClassVar

from textual.app import App
from textual.screen import Screen

from baserate.engine.reading import Reading
from baserate.engine.runs.workplace import Workplace
from baserate.tui.choices import Choices
from baserate.tui.screens.explorer import Explorer


class Frame(App[None]):
    """What every way into the app has in common."""

    TITLE = "baserate"
    NOTIFICATION_TIMEOUT = 3
    CSS_PATH: ClassVar = ["explorer.tcss", "dialogs.tcss"]
    HORIZONTAL_BREAKPOINTS: ClassVar = [(0, "narrow"), (120, "wide")]  # type: ignore[misc]
    VERTICAL_BREAKPOINTS: ClassVar = [(0, "short"), (36, "tall")]  # type: ignore[misc]

    def __init__(self, first: Screen[None]) -> None:
        super().__init__()
        self.animation_level = "none"  # every frame costs bytes over SSH
        self._first = first

    def notify(self, *args: Any, **kwargs: Any) -> None:
        """One at a time: a pile of them would cover a small window."""
        self.call_later(self.clear_notifications)
        self.call_later(super().notify, *args, **kwargs)

    def get_default_screen(self) -> Screen[None]:
        return self._first

    async def action_back(self) -> None:
        self.exit() if self.screen is self._first else self.pop_screen()


class Baserate(Frame):
    def __init__(self, choices: Choices, reading: Reading | None = None, workplace: Workplace | None = None) -> None:
        self.explorer = Explorer(choices, reading or Reading(), workplace or Workplace())
        super().__init__(self.explorer)
