"""What every way into the app has in common: its look, the palette, and a word when the window is too small."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, ClassVar

from rich.segment import Segment
from rich.terminal_theme import TerminalTheme
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.color import Color
from textual.filter import LineFilter
from textual.screen import Screen
from textual.widgets import Input, Static

from baserate.engine.views.values import strip_controls
from baserate.engine.workers.executor import Executor
from baserate.tui.theme import PLAIN, Theme, has_few_colours

SMALLEST = (60, 18)
# Black, red, green, yellow, blue, magenta, cyan and white. The usual yellow is lost on a light ground.
_INKS = [
    (0, 0, 0),
    (170, 30, 30),
    (20, 110, 20),
    (160, 70, 0),
    (30, 70, 180),
    (130, 40, 150),
    (0, 100, 140),
    (247, 247, 247),
]
_LIGHT = TerminalTheme(_INKS[-1], _INKS[0], _INKS)


class _Ascii(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(text.translate(PLAIN), style, control) for text, style, control in segments]


class BaseApp(App[None]):
    TITLE = "baserate"
    NOTIFICATION_TIMEOUT = 3
    CSS_PATH: ClassVar = [Path(__file__).with_name(sheet) for sheet in ("explorer.tcss", "dialogs.tcss")]
    HORIZONTAL_BREAKPOINTS: ClassVar = [(0, "too-narrow"), (SMALLEST[0], "narrow"), (120, "wide")]  # type: ignore[misc]
    VERTICAL_BREAKPOINTS: ClassVar = [(0, "too-short"), (SMALLEST[1], "short"), (36, "tall")]  # type: ignore[misc]
    BINDINGS: ClassVar[list[BindingType]] = [Binding("colon", "command_palette", show=False)]

    def __init__(self, first: Screen[None], executor: Executor, theme: Theme | None = None) -> None:
        """All screens share the executor, so that together they keep to its cores. It closes with the app."""
        self.executor, theme = executor, theme or Theme()
        self._ascii = _Ascii(enabled=theme.ascii)
        super().__init__(ansi_color=has_few_colours())
        self.ansi_theme_light = _LIGHT
        self._last_notice = "", 0.0
        self.animation_level = "none"  # every frame costs bytes over SSH
        self._first, self._family = first, "ansi" if has_few_colours() else "textual"
        self.theme = f"{self._family}-{theme.name}"

    def get_default_screen(self) -> Screen[None]:
        return self._first

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *([self._ascii] if self._ascii.enabled else [])]

    def on_mount(self) -> None:
        self.screen_change_signal.subscribe(self, self._furnish)
        self._furnish(self.screen)

    def on_unmount(self) -> None:
        self.executor.close()

    def _furnish(self, screen: Screen[Any]) -> None:
        if screen.is_attached and not screen.query(".too-small"):
            text = "The window is too small. baserate needs {}x{}.".format(*SMALLEST)
            screen.mount(Static(text, classes="too-small"))

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, Input):
            self.focused.cursor_blink = False  # or an open dialog would write twice a second for ever

    def notify(self, message: str, **options: Any) -> None:
        """One at a time, as a pile of them would cover a small window; and never markup."""
        if message != self._last_notice[0] or monotonic() > self._last_notice[1] + 1:  # a key that is held down
            self.call_later(self.clear_notifications)
            self.call_later(super().notify, strip_controls(message), **options | {"markup": False})
            self._last_notice = message, monotonic()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Whatever a key does on this screen."""
        actions = {active.binding.action: active for active in screen.active_bindings.values()}
        for node, binding, *_ in actions.values():
            if type(node).__module__.startswith("baserate") and (
                meaning := binding.tooltip or (binding.description if node is screen else "")
            ):
                key = self.get_key_display(binding.with_key(binding.key))
                yield SystemCommand(
                    meaning[0].upper() + meaning[1:], key, partial(self.run_action, binding.action, node)
                )
        for title, callback in getattr(screen, "palette_commands", list)():
            yield SystemCommand(title, "", callback, discover=False)
        yield SystemCommand("Switch between the light and the dark theme", "", self._switch_theme)

    def _switch_theme(self) -> None:
        self.theme = f"{self._family}-{'light' if self.current_theme.dark else 'dark'}"

    async def action_back(self) -> None:
        await self.action_quit() if self.screen is self._first else self.pop_screen()
