"""The tour app: the explorer, with a question and its answer at the bottom of the screen."""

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
from baserate.tui.render import plain
from baserate.tui.screens.study import StudyScreen
from baserate.tui.theme import Theme
from baserate.tui.tour.stops import STOPS, STUDY_STOPS, ScreenState
from baserate.tui.widgets.views import Redrawn

_TOUR_CHECKS = [*all_check_codes(fast_only=True), LADDER]
_END_INDEX = len(STOPS) + len(STUDY_STOPS)  # of the closing message


class Tour(Baserate):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "go(1)", show=False, tooltip="the tour's next stop"),
        Binding("N", "go(-1)", show=False, tooltip="the tour's previous stop"),
    ]

    def __init__(self, data_dir: str | None, config: ExecutorConfig | None = None, theme: Theme | None = None) -> None:
        super().__init__(STOPS[0].choices(data_dir), config=config, theme=theme)
        self._data_dir = data_dir
        self.stop_index, self.answer = 0, ""
        self._audit_requested = False
        self._study_screen: StudyScreen | None = None

    def on_mount(self) -> None:
        self.call_after_refresh(self.on_redrawn)

    async def action_back(self) -> None:
        await super().action_back()
        self.call_after_refresh(self.on_redrawn)

    async def action_go(self, step: int) -> None:
        if not 0 <= self.stop_index + step <= _END_INDEX:
            self.notify("The tour is over." if step > 0 else "This is the first stop.")
            return
        self.stop_index += step
        self._audit_requested = False
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        if len(STOPS) <= self.stop_index < _END_INDEX:
            study = find_study(STUDY_STOPS[self.stop_index - len(STOPS)].study)
            self._study_screen = StudyScreen(
                study, StudySettings(Source("", self._data_dir), study.defaults), self.executor
            )
            await self.push_screen(self._study_screen)
        elif self.stop_index < len(STOPS):
            stop = STOPS[self.stop_index]
            await self.explorer.results.reset_view(Deployment(), stop.tab)
            self.explorer.set_class(stop.is_audited or len(stop.scalers) > 1, "zoomed")
            self.explorer.choose(stop.choices(self._data_dir))
        await self.on_redrawn()

    async def on_redrawn(self, event: Redrawn | None = None) -> None:
        """Update the guide: the question, and then either its answer or the key to press."""
        screen: Screen[Any] = self.explorer
        question, key = "That was the tour.", ""
        answer: str | None = "Press d for other datasets, o to open your own file, or ? for all keys."
        if self.stop_index < len(STOPS):
            stop = STOPS[self.stop_index]
            question, key, answer = stop.question, stop.key, self._answer()
        elif self.stop_index < _END_INDEX and self._study_screen and self._study_screen in self.screen_stack:
            study_stop = STUDY_STOPS[self.stop_index - len(STOPS)]
            screen, question, key = self._study_screen, study_stop.question, study_stop.key
            figures = {each.name: each for each in self._study_screen.state.figures}
            answer = study_stop.answer(figures) if self._study_screen.page_index > 0 else None
        self.answer = answer or ""
        count = _END_INDEX
        text = Text.assemble(
            plain(f"{min(self.stop_index + 1, count)}/{count} {question}", "bold"), ("  n: next  N: back\n", "dim")
        )
        text += plain(answer) if answer else Text.assemble("Press ", (f" {key} ", "bold reverse"))
        if not screen.query(".guide"):
            await screen.mount(Static(classes="guide"), before="Footer")
        guide = screen.query_one(".guide", Static)
        if guide.content != text:
            guide.update(text)

    def _answer(self) -> str | None:
        """Return the stop's answer, or None if it is not on screen yet. Start the stop's audit if needed."""
        results, stop = self.explorer.results, STOPS[self.stop_index]
        result = results.run.shown if results.run else None
        if self.explorer.is_opening or not result:
            return None
        job = results.job(result)
        if job and stop.is_audited and not self._audit_requested:
            self._audit_requested = True
            results.auditor.run(job, result, _TOUR_CHECKS)
        if not (result.done.has_benign and result.done.test.curve.has_both_classes):
            return None  # the user has opened other data, to which the answers do not apply
        state = ScreenState(
            results.available_results(),
            results.deployment,
            type(results.pane),
            results.pane.views(),
            results.auditor.audit(result),
        )
        answer = stop.answer(state)
        return answer and with_marks(answer, marks_of(state.results))
