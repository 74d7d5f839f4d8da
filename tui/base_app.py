"""The base class of the app, the tour and the study app: theme, notifications, command palette and size warning."""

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
from textual.events import Event, Key, Paste
from textual.filter import LineFilter
from textual.screen import Screen
from textual.widgets import Input, Static

from baserate.engine.views.values import strip_controls
from baserate.engine.workers.executor import Executor
from baserate.tui.theme import TO_ASCII, Theme, has_few_colours
from baserate.tui.type_ahead import KeyQueue

MIN_SIZE = (60, 18)
# Black, red, green, yellow, blue, magenta, cyan and white. The standard yellow is unreadable on a light background.
_LIGHT_ANSI_COLOURS = [
    (0, 0, 0),
    (170, 30, 30),
    (20, 110, 20),
    (160, 70, 0),
    (30, 70, 180),
    (130, 40, 150),
    (0, 100, 140),
    (247, 247, 247),
]
_LIGHT_TERMINAL_THEME = TerminalTheme(_LIGHT_ANSI_COLOURS[-1], _LIGHT_ANSI_COLOURS[0], _LIGHT_ANSI_COLOURS)


class _AsciiFilter(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(text.translate(TO_ASCII), style, control) for text, style, control in segments]


class BaseApp(App[None]):
    TITLE = "baserate"
    NOTIFICATION_TIMEOUT = 3
    CSS_PATH: ClassVar = [Path(__file__).with_name(name) for name in ("explorer.tcss", "dialogs.tcss")]
    HORIZONTAL_BREAKPOINTS: ClassVar = [(0, "too-narrow"), (MIN_SIZE[0], "narrow"), (120, "wide")]  # type: ignore[misc]
    VERTICAL_BREAKPOINTS: ClassVar = [(0, "too-short"), (MIN_SIZE[1], "short"), (36, "tall")]  # type: ignore[misc]
    BINDINGS: ClassVar[list[BindingType]] = [Binding("colon", "command_palette", show=False)]

    def __init__(self, first_screen: Screen[None], executor: Executor, theme: Theme | None = None) -> None:
        """All screens share `executor`, so its core limit applies to the whole app. It is closed on exit."""
        theme = theme or Theme()
        self.executor = executor
        self._ascii_filter = _AsciiFilter(enabled=theme.ascii)
        super().__init__(ansi_color=has_few_colours())
        self.set_class(theme.ascii, "ascii", update=False)
        self.ansi_theme_light = _LIGHT_TERMINAL_THEME
        self.animation_level = "none"  # every frame costs bytes over SSH
        self._last_message, self._last_message_time = "", 0.0
        self._first_screen = first_screen
        self.keys = KeyQueue(self, super().on_event)
        self._theme_family = "ansi" if has_few_colours() else "textual"
        self.theme = f"{self._theme_family}-{theme.name}"

    async def on_event(self, event: Event) -> None:
        if isinstance(event, Key | Paste) and not event.is_forwarded:
            await self.keys.add(event)
        else:
            await super().on_event(event)

    def get_default_screen(self) -> Screen[None]:
        return self._first_screen

    def get_line_filters(self) -> Sequence[LineFilter]:
        filters = super().get_line_filters()
        return [*filters, self._ascii_filter] if self._ascii_filter.enabled else filters

    def on_mount(self) -> None:
        self.screen_change_signal.subscribe(self, self._add_size_warning)
        self._add_size_warning(self.screen)

    def on_unmount(self) -> None:
        self.executor.close()

    def _add_size_warning(self, screen: Screen[Any]) -> None:
        """Mount the warning once per screen. The stylesheet hides it while the window is large enough."""
        if screen.is_attached and not screen.query(".too-small"):
            text = "The window is too small. baserate needs {}x{}.".format(*MIN_SIZE)
            screen.mount(Static(text, classes="too-small"))

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, Input):
            self.focused.cursor_blink = False  # blinking would write to the terminal twice a second while idle

    def notify(self, message: str, **options: Any) -> None:
        """Show a plain-text notification in place of the last one, since several would cover a small window."""
        if message == self._last_message and monotonic() <= self._last_message_time + 1:
            return  # a key is being held down
        self.call_later(self.clear_notifications)
        self.call_later(super().notify, strip_controls(message), **options | {"markup": False})
        self._last_message, self._last_message_time = message, monotonic()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Fill the command palette with the screen's key bindings, its extra commands and the theme switch."""
        by_action = {active.binding.action: active for active in screen.active_bindings.values()}
        for node, binding, *_ in by_action.values():
            title = binding.tooltip or (binding.description if node is screen else "")
            if title and type(node).__module__.startswith("baserate"):  # skip the bindings of Textual's own widgets
                key = self.get_key_display(binding.with_key(binding.key))
                yield SystemCommand(title[0].upper() + title[1:], key, partial(self.run_action, binding.action, node))
        if hasattr(screen, "extra_commands"):
            for title, callback in screen.extra_commands():
                yield SystemCommand(title, "", callback, discover=False)
        yield SystemCommand("Switch between the light and the dark theme", "", self._switch_theme)

    def _switch_theme(self) -> None:
        self.theme = f"{self._theme_family}-{'light' if self.current_theme.dark else 'dark'}"

    async def action_back(self) -> None:
        if self.screen is self._first_screen:
            await self.action_quit()
        else:
            self.pop_screen()
