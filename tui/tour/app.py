"""The explorer, with a guide at the foot of the screen."""

from typing import Any, ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Static

from baserate.datasets.source import Source
from baserate.engine.audit.audit import all_check_codes
from baserate.engine.audit.checks import LADDER
from baserate.engine.core.deployment import Deployment
from baserate.engine.studies.study import StudySettings, find_study
from baserate.engine.views.formatting import marks_of
from baserate.engine.views.values import with_marks
from baserate.engine.workers.config import ExecutorConfig
from baserate.tui.app import Baserate
from baserate.tui.panes.panel import PANES
from baserate.tui.render import plain
from baserate.tui.screens.study import StudyScreen
from baserate.tui.theme import Theme
from baserate.tui.tour.stops import MIRAI_KEY, MIRAI_QUESTION, STOPS, OnScreen, mirai_answer
from baserate.tui.widgets.views import Redrawn

TOURED = [*all_check_codes(fast_only=True), LADDER]


class Tour(Baserate):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "go(1)", show=False, tooltip="the tour's next stop"),
        Binding("N", "go(-1)", show=False, tooltip="the tour's previous stop"),
    ]

    def __init__(self, data_dir: str | None, config: ExecutorConfig | None = None, theme: Theme | None = None) -> None:
        super().__init__(STOPS[0].choices(data_dir), config=config, theme=theme)
        self._data_dir = data_dir
        self.place, self.answer = 0, ""
        self._has_asked_for_audit = False
        self._mirai: StudyScreen | None = None

    def on_mount(self) -> None:
        self.call_after_refresh(self.on_redrawn)

    async def action_back(self) -> None:
        await super().action_back()
        self.call_after_refresh(self.on_redrawn)

    async def action_go(self, step: int) -> None:
        if not 0 <= self.place + step <= len(STOPS) + 1:
            self.notify("The tour is over." if step > 0 else "This is the first stop.")
            return
        self.place, self._has_asked_for_audit = self.place + step, False
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        if self.place == len(STOPS):
            study = find_study("mirai")
            self._mirai = StudyScreen(study, StudySettings(Source("", self._data_dir), study.defaults), self.executor)
            await self.push_screen(self._mirai)
        elif self.place < len(STOPS):
            stop = STOPS[self.place]
            await self.explorer.results.start_over(Deployment(), PANES.index(stop.tab))
            self.explorer.set_class(stop.is_audited or len(stop.scalers) > 1, "zoomed")
            self.explorer.choose(stop.choices(self._data_dir))
        await self.on_redrawn()

    async def on_redrawn(self, event: Redrawn | None = None) -> None:
        screen: Screen[Any] = self.explorer
        question, key = "That was the tour.", ""
        answer: str | None = "d opens other data, o a file of your own, and ? lists every key."
        if self.place < len(STOPS):
            question, key, answer = STOPS[self.place].question, STOPS[self.place].key, self._answer()
        elif self._mirai and self._mirai in self.screen_stack:
            screen, question, key = self._mirai, MIRAI_QUESTION, MIRAI_KEY
            answer = mirai_answer(self._mirai.state.pages) if self._mirai.page else None
        self.answer = answer or ""
        count = len(STOPS) + 1
        text = Text.assemble(
            plain(f"{min(self.place + 1, count)}/{count} {question}", "bold"), ("  n: next  N: back\n", "dim")
        )
        text += plain(answer) if answer else Text.assemble("Press ", (f" {key} ", "bold reverse"))
        if not screen.query(".guide"):
            await screen.mount(Static(classes="guide"), before="Footer")
        if (guide := screen.query_one(".guide", Static)).content != text:
            guide.update(text)

    def _answer(self) -> str | None:
        results, stop = self.explorer.results, STOPS[self.place]
        if self.explorer.is_opening or not (results.run and (result := results.run.shown)):
            return None
        if stop.is_audited and not self._has_asked_for_audit and (job := results.job(result)):
            self._has_asked_for_audit = True
            results.auditor.run(job, result, TOURED)
        if not (result.done.has_benign and result.done.test.curve.has_both_classes):
            return None  # the user has wandered off to other data
        seen = OnScreen(
            results.shown(),
            results.deployment,
            type(results.pane),
            results.pane.switched,
            results.auditor.audit(result),
        )
        answer = stop.answer(seen)
        return answer and with_marks(answer, marks_of(seen.results))
