"""The screen for any study. Its pages are tabs, and changing an option runs the study again."""

from collections.abc import Callable, Sequence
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
from baserate.tui.dialogs.export import open_copy_dialog, open_export_dialog
from baserate.tui.dialogs.forms import OptionForm
from baserate.tui.dialogs.help import HelpDialog
from baserate.tui.render import plain
from baserate.tui.screens.keys import BACK, COPY_KEY, HELP_KEY, key
from baserate.tui.widgets.views import Redrawn, ViewList

_SELECTED_STYLE = "bold reverse"


def _value_text(option: Option, value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return ",".join(option.param.texts(value)) or option.default_text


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
        COPY_KEY,
        HELP_KEY,
        BACK,
    ]

    def __init__(self, study: Study, settings: StudySettings, executor: Executor) -> None:
        super().__init__()
        self.study, self.state = study, StudyState(study, settings)
        self.page_index = 0
        self._runner = StudyRunner(study, executor)
        self._stop: StopRequest | None = None  # None unless a run is in progress
        self._next_run: Callable[[], None] | None = None  # starts the run that is waiting for the current one
        self._current_pages: set[str] = set()  # titles; any other page was computed with earlier settings
        self._selected_option = study.options[0]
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

    def on_resize(self) -> None:
        self._draw_bars()

    def on_unmount(self) -> None:
        if self._stop:
            self._stop.now.set()

    def _run(self, *, stored_only: bool) -> None:
        """Start a run. If one is in progress, stop it after its next page and start this one then."""
        if self._stop:
            self._stop.after_current.set()
            self._next_run = partial(self._run, stored_only=stored_only)
        else:
            settings = self.state.settings
            self._activity, self._problem = "working…", ""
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
        next_run = self._next_run
        self._stop = self._next_run = None
        if next_run:
            next_run()
        else:
            self._problem = problem
            if was_stopped:
                self._activity = "stopped; r: run"
            elif self.state.status and not self.state.status.is_complete:
                self._activity = "r: run"
            else:
                self._activity = ""
            self._drop_outdated_pages()
        await self._draw()

    def _drop_outdated_pages(self) -> None:
        """Remove pages computed with earlier settings, so that they are not mistaken for current results."""
        self.state.pages = {title: page for title, page in self.state.pages.items() if title in self._current_pages}
        if not self.state.pages:
            self.state.status = None

    async def _draw(self) -> None:
        self._draw_bars()
        views = self._views()
        if views and self.page_index == 0:
            views = [*self.study.opening(self.state.settings.source), *views]
        if views != self.query_one(ViewList).views:
            await self.query_one(ViewList).show(views)
        self.post_message(Redrawn(self))

    def _shown_page(self) -> Page | None:
        pages = list(self.state.pages.values())
        return pages[min(self.page_index, len(pages) - 1)] if pages else None

    def _views(self) -> Sequence[View]:
        page = self._shown_page()
        return page.views if page else []

    def _draw_bars(self) -> None:
        status = self.state.status
        width = self.app.size.width - 2
        facts = filter(None, [status.progress if status else "", self._activity])
        title, details = plain(self.study.title, "bold"), plain("".join(f" · {fact}" for fact in facts))
        if not self.is_busy:  # shorten the title rather than cut off "r: run"
            title.truncate(max(width - details.cell_len, 1), overflow="ellipsis")
        heading = Text.assemble(title, details)
        heading.truncate(width, overflow="ellipsis")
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
            tabs += plain(f" {number}\xa0{page.title}{ellipsis} ", _SELECTED_STYLE if page is shown else "")
        self.query_one("#pages", Static).update(tabs)
        self.query_one(ViewList).set_class(bool(shown and shown.title not in self._current_pages), "outdated")

    def _draw_options(self) -> None:
        def label(option: Option) -> Text:
            value = self.state.settings.options[option.name]
            text = f"{option.label} {_value_text(option, value)}"
            # Non-breaking spaces keep an option on one line.
            return plain(text.replace(" ", "\xa0"), _SELECTED_STYLE if option is self._selected_option else "")

        shortcut = f" Key: {self._selected_option.key}." if self._selected_option.key else ""
        explanation = plain(f"\n{self._selected_option.help}{shortcut}", "dim")
        self.query_one("#options", Static).update(Text("  ").join(map(label, self.study.options)) + explanation)

    async def action_page(self, index: int) -> None:
        self.page_index = index
        await self._draw()
        self.query_one(ViewList).scroll_home()

    def action_next_view(self) -> None:
        self.query_one(ViewList).scroll_to_next_view()

    def action_next_option(self, step: int) -> None:
        options = self.study.options
        self._selected_option = options[(options.index(self._selected_option) + step) % len(options)]
        self._draw_bars()

    def action_step(self, direction: int) -> None:
        value = self.state.settings.options[self._selected_option.name]
        next_value = self._selected_option.stepped(value, direction)
        if next_value == value:
            self.notify("No more preset values in that direction. Enter: type a value.")
        else:
            self._set_options({self._selected_option.name: next_value})

    def on_key(self, event: Key) -> None:
        """Handle an option's shortcut key, which cycles through its preset values."""
        for option in self.study.options:
            if option.key == event.key:
                value = self.state.settings.options[option.name]
                self._selected_option = option
                next_value = option.stepped(value, 1)
                self._set_options({option.name: option.steps[0] if next_value == value else next_value})

    def action_type_value(self) -> None:
        OptionForm(self._selected_option, self.state.settings.options[self._selected_option.name]).ask(
            self.app, self._set_options
        )

    def _set_options(self, values: dict[str, Any]) -> None:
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

    def _check_exportable(self) -> bool:
        """Return whether every page matches the current settings. If not, tell the user."""
        is_current = bool(self.state.pages) and set(self.state.pages) <= self._current_pages
        if not is_current:
            self.notify("There are no results for these settings yet.")
        return is_current

    def action_export(self) -> None:
        if self._check_exportable():
            views = list(self.state.exported_views)
            open_export_dialog(self.app, self._views(), lambda: views, self.state.export_context())

    def action_copy(self) -> None:
        if self._check_exportable():
            open_copy_dialog(self.app, self._views(), self.state.export_context().command(None))

    def action_help(self) -> None:
        shortcuts = [
            key(each.key, "", "", f"the next value of {each.label}") for each in self.study.options if each.key
        ]
        self.app.push_screen(HelpDialog([*self.BINDINGS, *shortcuts], " ".join(self.study.help.split())))
