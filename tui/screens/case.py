"""A case study: its pages as tabs, and its knobs as live what-ifs."""

import threading
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Footer, Static

from baserate.datasets.common.params import Value
from baserate.datasets.errors import InputError
from baserate.engine.runs.errands import Errands, WorkerFailed
from baserate.engine.runs.workplace import Progress
from baserate.engine.studies.case import Case, Knob, Page, Setting, case_context
from baserate.engine.views.values import View
from baserate.tui.keys import BACK, key
from baserate.tui.render import plain
from baserate.tui.screens.export import offer_copy, offer_export
from baserate.tui.screens.forms import OneValue
from baserate.tui.screens.help import Help
from baserate.tui.widgets.drawn import Redrawn
from baserate.tui.widgets.sheet import Sheet

_CHOSEN = "bold reverse"


class CaseScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("1", "page(0)", "pages", "the first page", "1-9"),
        *(key(str(place + 1), f"page({place})", "", f"page {place + 1}", "") for place in range(1, 9)),
        key("j", "next_knob(1)", "knob", "next knob; k: previous", "j k"),
        key("k", "next_knob(-1)", "", "previous knob", ""),
        key("left", "turn(-1)", "turn", "turn the knob down; →: up", "←→"),
        key("right", "turn(1)", "", "turn the knob up", ""),
        key("enter", "type_value", "type", "type the knob's value"),
        key("x", "cancel", "", "stop the work"),
        key("r", "run", "", "run it again"),
        key("e", "export", "export", "export a table, a plot or a report"),
        key("v", "copy", "", "copy a table, or the command that repeats this"),
        key("question_mark", "help", "help", "this help", "?"),
        BACK,
    ]

    class Heard(Message):
        def __init__(self, event: Page | Progress | Exception | None) -> None:
            super().__init__()
            self.event = event

    def __init__(self, case: Case, setting: Setting, jobs: int | None) -> None:
        super().__init__()
        self.case, self.setting = case, setting
        self.pages: dict[str, Page] = {}
        self._errands = Errands(jobs)
        self._in_hand: Setting | None = None
        self._renewed: set[str] = set()
        self.page = self._knob = 0
        self._state = self._problem = ""
        self._is_stopped = False

    @property
    def is_busy(self) -> bool:
        return self._in_hand is not None

    def compose(self) -> ComposeResult:
        yield Static(classes="bar")
        yield Static(id="pages")
        yield Sheet()
        yield Static(id="knobs", classes="bar")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.action_run()

    def on_unmount(self) -> None:
        self._errands.close()

    def action_run(self) -> None:
        """Work in hand is never thrown away for a knob: the newest setting runs when the next page is done."""

        def work(setting: Setting) -> None:
            try:
                for event in self._errands.run(self.case.recipe, setting=setting):
                    if self._is_stopped:  # before there was a worker to stop
                        break
                    self.post_message(self.Heard(event))
                self.post_message(self.Heard(None))
            except (InputError, WorkerFailed) as error:
                self.post_message(self.Heard(error))

        if not self._in_hand:
            self._in_hand, self._renewed, self._state, self._problem = self.setting, set(), "working…", ""
            self._is_stopped = False
            threading.Thread(target=work, args=(self.setting,), daemon=True).start()
        self._draw_bars()

    async def on_case_screen_heard(self, message: Heard) -> None:
        match event := message.event:
            case Progress():
                self._state = f"{event}…"
            case Page():
                self.pages[event.title] = event
                if self._in_hand is self.setting:
                    self._renewed.add(event.title)
            case _:
                ran, self._in_hand, self._problem = self._in_hand, None, str(event or "")
                self._state = "stopped; r: run" if self._is_stopped else ""
                if ran is not self.setting and not self._is_stopped:
                    self.action_run()
                else:  # a page of other settings must not pass for one of these
                    self.pages = {title: page for title, page in self.pages.items() if title in self._renewed}
        await self._draw()

    async def _draw(self) -> None:
        self._draw_bars()
        if (views := self._views()) != self.query_one(Sheet).views:
            await self.query_one(Sheet).show(views)
        self.post_message(Redrawn(self))

    def _views(self) -> list[View]:
        pages = list(self.pages.values())
        return list(pages[min(self.page, len(pages) - 1)].views) if pages else []

    def _draw_bars(self) -> None:
        heading = plain(self.case.title, "bold")
        if self._state:
            heading += plain(f" · {self._state}")
        if self._problem:
            heading += plain(f"\n{self._problem}", "yellow")
        self.query_one(".bar", Static).update(heading)
        self._draw_tabs()
        self._draw_knobs()

    def _draw_tabs(self) -> None:
        tabs, shown = Text(), min(self.page, len(self.pages) - 1)
        for place, title in enumerate(self.pages):
            is_outdated = title not in self._renewed
            tabs += plain(f" {place + 1}\xa0{title}{'…' if is_outdated else ''} ", _CHOSEN if place == shown else "")
            if place == shown:
                self.query_one(Sheet).set_class(is_outdated, "outdated")
        self.query_one("#pages", Static).update(tabs)

    def _draw_knobs(self) -> None:
        def label(knob: Knob) -> Text:
            text = f"{knob.name.replace('_', ' ')} {self.setting.knobs[knob.name]}"
            return plain(text.replace(" ", "\xa0"), _CHOSEN if knob is self._chosen else "")

        meaning = plain(f"\n{self._chosen.meaning}", "dim")
        self.query_one("#knobs", Static).update(Text("  ").join(map(label, self.case.knobs)) + meaning)

    @property
    def _is_outdated(self) -> bool:
        """Some page is still that of other settings."""
        return not set(self.pages) <= self._renewed

    @property
    def _chosen(self) -> Knob:
        return self.case.knobs[self._knob]

    async def action_page(self, place: int) -> None:
        self.page = place
        await self._draw()
        self.query_one(Sheet).scroll_home()

    def action_next_knob(self, step: int) -> None:
        self._knob = (self._knob + step) % len(self.case.knobs)
        self._draw_bars()

    def action_turn(self, direction: int) -> None:
        now = self.setting.knobs[self._chosen.name]
        if (value := self._chosen.stepped(now, direction)) == now:
            self.notify("It goes no further that way. Enter: type a value.")
        else:
            self._set({self._chosen.name: value})

    def action_type_value(self) -> None:
        OneValue(self._chosen, self.setting.knobs[self._chosen.name]).ask(self.app, self._set)

    def _set(self, knobs: dict[str, Value]) -> None:
        self.setting = replace(self.setting, knobs={**self.setting.knobs, **knobs})
        self._errands.hurry()
        self._renewed = set()
        self.action_run()

    def action_cancel(self) -> None:
        if self._in_hand:
            self._is_stopped = True
            self._errands.cancel()
        else:
            self.notify("Nothing is running.")

    def action_export(self) -> None:
        views = [view for page in self.pages.values() for view in page.views]
        if self._is_ready():
            offer_export(self.app, self._views(), lambda: views, case_context(self.case, self.setting))

    def _is_ready(self) -> bool:
        if self._is_outdated or not self.pages:
            self.notify("Not yet: these settings have no figures so far.")
        return bool(self.pages) and not self._is_outdated

    def action_copy(self) -> None:
        if self._is_ready():
            offer_copy(self.app, self._views(), case_context(self.case, self.setting).command(None))

    def action_help(self) -> None:
        self.app.push_screen(Help(self.BINDINGS, " ".join(self.case.about.split())))
