"""Any study: its pages as tabs, and its options as live controls."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.events import Key
from textual.screen import Screen
from textual.widgets import Footer, Static

from baserate.datasets.common.options import Option
from baserate.engine.studies.runner import StudyEvent, StudyRunner, StudyState
from baserate.engine.studies.study import Page, Study, StudySettings
from baserate.engine.views.values import View
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.protocol import Progress, StopRequest
from baserate.tui.background import run_in_background
from baserate.tui.dialogs.export import offer_copy, offer_export
from baserate.tui.dialogs.forms import OneOption
from baserate.tui.dialogs.help import Help
from baserate.tui.render import plain
from baserate.tui.screens.keys import BACK, key
from baserate.tui.widgets.views import Redrawn, ViewList

_SELECTED = "bold reverse"


class StudyScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("1", "page(0)", "pages", "the first page", "1-9"),
        *(key(str(index + 1), f"page({index})", "", f"page {index + 1}", "") for index in range(1, 9)),
        key("w", "next_view", "", "scroll to the page's next table or plot"),
        key("j", "next_option(1)", "option", "next option; k: previous", "j k"),
        key("k", "next_option(-1)", "", "previous option", ""),
        key("left", "step(-1)", "change", "a lower value; →: a higher one", "←→"),
        key("right", "step(1)", "", "a higher value", ""),
        key("enter", "type_value", "type", "type the option's value"),
        key("x", "cancel", "", "stop the work; what has finished is kept"),
        key("r", "run", "", "run what is missing"),
        key("e", "export", "export", "export a table, a plot or a report"),
        key("v", "copy", "", "copy a table, or the command that repeats this"),
        key("question_mark", "help", "help", "this help", "?"),
        BACK,
    ]

    def __init__(self, study: Study, settings: StudySettings, executor: Executor) -> None:
        super().__init__()
        self.study, self.state = study, StudyState(study, settings)
        self.page = 0
        self._runner = StudyRunner(study, executor)
        self._stop: StopRequest | None = None  # of the run in progress
        self._next_run: bool | None = None  # the `stored_only` of a run that waits for this one
        self._current_pages: set[str] = set()  # the others still show earlier settings
        self._selected = study.options[0]
        self._activity = self._problem = ""

    @property
    def is_busy(self) -> bool:
        return self._stop is not None

    def compose(self) -> ComposeResult:
        yield Static(classes="bar")
        yield Static(id="pages")
        yield ViewList()
        yield Static(id="options", classes="bar")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self._run(stored_only=self.study.is_grid)

    def on_unmount(self) -> None:
        if self._stop:
            self._stop.now.set()

    def _run(self, *, stored_only: bool) -> None:
        """Start a run. If one is in progress, it ends after its next page, and this one follows."""
        if self._stop:
            self._stop.after_current.set()
            self._next_run = stored_only
        else:
            settings, self._activity, self._problem = self.state.settings, "working…", ""
            work = partial(self._runner.run, settings, stored_only=stored_only)
            self._stop = run_in_background(self, work, partial(self._on_event, settings), self._on_end)
        self._draw_bars()

    async def _on_event(self, settings: StudySettings, event: StudyEvent) -> None:
        self.state.update(event)
        if isinstance(event, Progress):
            self._activity = f"{event}…"
        elif isinstance(event, Page) and settings is self.state.settings:
            self._current_pages.add(event.title)
        await self._draw()

    async def _on_end(self, problem: str) -> None:
        was_stopped = self._stop and self._stop.now.is_set()
        stored_only, self._next_run, self._stop = self._next_run, None, None
        if stored_only is not None:
            self._run(stored_only=stored_only)
        else:
            is_incomplete = self.state.status and not self.state.status.is_complete
            self._problem = problem
            self._activity = "stopped; r: run" if was_stopped else "r: run" if is_incomplete else ""
            # A page of other settings must not pass for one of these.
            self.state.pages = {title: page for title, page in self.state.pages.items() if title in self._current_pages}
            if not self.state.pages:
                self.state.status = None
        await self._draw()

    async def _draw(self) -> None:
        self._draw_bars()
        views = self._views()
        if views != self.query_one(ViewList).views:
            await self.query_one(ViewList).show(views)
        self.post_message(Redrawn(self))

    def _shown_page(self) -> Page | None:
        pages = list(self.state.pages.values())
        return pages[min(self.page, len(pages) - 1)] if pages else None

    def _views(self) -> Sequence[View]:
        page = self._shown_page()
        return page.views if page else []

    def _draw_bars(self) -> None:
        status = self.state.status
        facts = filter(None, [status.progress if status else "", self._activity])
        heading = Text(" · ").join([plain(self.study.title, "bold"), *map(plain, facts)])
        heading.truncate(self.app.size.width - 2, overflow="ellipsis")
        if self._problem:
            heading += plain(f"\n{self._problem}", "yellow")
        elif status:
            heading += plain(f"\n{status.note}")
        self.query_one(".bar", Static).update(heading)
        self._draw_tabs()
        self._draw_options()

    def _draw_tabs(self) -> None:
        tabs, shown = Text(), self._shown_page()
        for number, page in enumerate(self.state.pages.values(), 1):
            ellipsis = "" if page.title in self._current_pages else "…"
            tabs += plain(f" {number}\xa0{page.title}{ellipsis} ", _SELECTED if page is shown else "")
        self.query_one("#pages", Static).update(tabs)
        self.query_one(ViewList).set_class(bool(shown and shown.title not in self._current_pages), "outdated")

    def _draw_options(self) -> None:
        def label(option: Option) -> Text:
            value = self.state.settings.options[option.name]
            shown = (
                {True: "on", False: "off"}[value] if isinstance(value, bool) else ",".join(option.param.texts(value))
            )
            text = f"{option.label} {shown or option.default_text}"
            return plain(text.replace(" ", "\xa0"), _SELECTED if option is self._selected else "")

        shortcut = f" Key: {self._selected.key}." if self._selected.key else ""
        explanation = plain(f"\n{self._selected.help}{shortcut}", "dim")
        self.query_one("#options", Static).update(Text("  ").join(map(label, self.study.options)) + explanation)

    async def action_page(self, index: int) -> None:
        self.page = index
        await self._draw()
        self.query_one(ViewList).scroll_home()

    def action_next_view(self) -> None:
        self.query_one(ViewList).scroll_to_next_view()

    def action_next_option(self, step: int) -> None:
        options = self.study.options
        self._selected = options[(options.index(self._selected) + step) % len(options)]
        self._draw_bars()

    def action_step(self, direction: int) -> None:
        value = self.state.settings.options[self._selected.name]
        next_value = self._selected.stepped(value, direction)
        if next_value == value:
            self.notify("It goes no further that way. Enter: type a value.")
        else:
            self._set({self._selected.name: next_value})

    def on_key(self, event: Key) -> None:
        """An option's own key goes through its steps, and from the last back to the first."""
        for option in self.study.options:
            if option.key == event.key:
                value = self.state.settings.options[option.name]
                next_value, self._selected = option.stepped(value, 1), option
                self._set({option.name: option.steps[0] if next_value == value else next_value})

    def action_type_value(self) -> None:
        OneOption(self._selected, self.state.settings.options[self._selected.name]).ask(self.app, self._set)

    def _set(self, values: dict[str, Any]) -> None:
        settings = self.state.settings
        self.state.settings = replace(settings, options={**settings.options, **values})
        self._current_pages = set()
        self._run(stored_only=self.study.is_grid)

    def action_run(self) -> None:
        self._run(stored_only=False)

    def action_cancel(self) -> None:
        if self._stop:
            self._next_run = None
            self._stop.now.set()
        else:
            self.notify("Nothing is running.")

    def _can_export(self) -> bool:
        is_current = bool(self.state.pages) and set(self.state.pages) <= self._current_pages
        if not is_current:
            self.notify("Not yet: these settings have no figures so far.")
        return is_current

    def action_export(self) -> None:
        if self._can_export():
            views = list(self.state.exported_views)
            offer_export(self.app, self._views(), lambda: views, self.state.export_context())

    def action_copy(self) -> None:
        if self._can_export():
            offer_copy(self.app, self._views(), self.state.export_context().command(None))

    def action_help(self) -> None:
        shortcuts = [
            key(each.key, "", "", f"the next value of {each.label}") for each in self.study.options if each.key
        ]
        self.app.push_screen(Help([*self.BINDINGS, *shortcuts], " ".join(self.study.help.split())))
