"""The explorer's runs, repeated: means with intervals, a test of each against the best, and any sweep."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen
from textual.widgets import Footer, Static

from baserate.engine.core.choices import Choices
from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.table import COMPARED_METRICS
from baserate.engine.reports.overview import report_views
from baserate.engine.results.comparison import Comparison
from baserate.engine.results.result import Result
from baserate.engine.views.comparison import comparison_table
from baserate.engine.views.reproduce import RunsContext
from baserate.engine.views.style import Style
from baserate.engine.views.sweeps import sweep_views
from baserate.engine.views.values import View
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.fits import run_fits
from baserate.engine.workers.planning import PlannedRun, all_jobs, comparison_of
from baserate.engine.workers.protocol import StopRequest
from baserate.tui.background import run_in_background
from baserate.tui.dialogs.export import open_copy_dialog, open_export_dialog
from baserate.tui.dialogs.help import HelpDialog
from baserate.tui.dialogs.questions import Pick
from baserate.tui.render import plain
from baserate.tui.screens.keys import BACK, COPY_KEY, HELP_KEY, key
from baserate.tui.session import Session
from baserate.tui.widgets.views import ViewList

_REPEAT_STEPS = (1, 2, 3, 5, 10, 20, 50, 100)
_SECONDS_BETWEEN_CHECKS = 0.1
_HELP = (
    "One fit cannot show how much of a lead is luck. Here every run is repeated with other training rows and seeds. "
    "The best is chosen on validation rows, and each other run is tested against it on the test rows. "
    "'within noise' means that these data cannot tell the two apart."
)


@dataclass(frozen=True)
class _Shown:
    choices: Choices
    comparison: Comparison
    views: Sequence[View]


class ComparisonScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("left", "step(-1)", "repeats", "fewer repeats; →: more", "←→"),
        key("right", "step(1)", "", "more repeats", ""),
        key("b", "rank_by", "metric", "choose the metric that ranks and tests the runs"),
        key("w", "next_view", "", "scroll to the next table or plot"),
        key("e", "export", "export", "export a table, a plot, a report or an experiment file"),
        COPY_KEY,
        HELP_KEY,
        BACK,
    ]

    def __init__(
        self,
        choices: Choices,
        planned: Sequence[PlannedRun],
        deployment: Deployment,
        session: Session,
        executor: Executor,
    ) -> None:
        super().__init__()
        self._choices, self._planned, self._deployment = choices, planned, deployment
        self._session, self._executor = session, executor
        self._results: dict[str, Result] = {}  # kept, so that an external model's repeats are fitted once
        self._stop = StopRequest()
        self.shown: _Shown | None = None

    def compose(self) -> ComposeResult:
        yield Static(classes="bar")
        yield ViewList()
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self._choose(self._choices)

    def on_unmount(self) -> None:
        self._stop.now.set()

    def _choose(self, choices: Choices) -> None:
        self._stop.now.set()
        self._choices = choices
        self._set_status("starting…")
        self.query_one(ViewList).add_class("outdated")
        self._stop = run_in_background(self, partial(self._compare, choices), partial(self._on_item, choices))

    def _compare(self, choices: Choices, stop: StopRequest) -> Iterator[str | _Shown]:
        """Yield the progress, and at last the views. This runs off the UI thread."""
        while any(run.result is None for run in self._session.runs):  # the first repeats are the explorer's
            if stop.now.wait(_SECONDS_BETWEEN_CHECKS):
                return
        self._results |= {
            run.id: run.result for run in self._session.runs if run.result and run.result.status != "cancelled"
        }
        runs = [run.with_repeats(choices.repeats, self._deployment) for run in self._planned]
        jobs = {job.id: job for job in all_jobs(runs)}
        for job, event in run_fits([job for job in jobs.values() if job.id not in self._results], self._executor, stop):
            if isinstance(event, Result) and not stop.now.is_set():
                self._results[job.id] = event
                yield f"{len(jobs.keys() & self._results.keys())} of {len(jobs)} fits done…"
        if not stop.now.is_set():
            comparison = comparison_of(runs, self._results, choices.rank_by)
            yield _Shown(choices, comparison, [comparison_table(comparison), *sweep_views(comparison, Style())])

    async def _on_item(self, choices: Choices, item: str | _Shown) -> None:
        if choices is not self._choices:
            return
        self._set_status(item if isinstance(item, str) else "")
        if isinstance(item, _Shown):
            self.shown = item
            await self.query_one(ViewList).remove_class("outdated").show(item.views)

    def _set_status(self, status: str) -> None:
        repeats = f"{self._choices.repeats} repeats" if self._choices.repeats > 1 else "no repeats"
        self.query_one(Static).update(plain(" · ".join(filter(None, ["Comparison", repeats, status]))))

    def action_step(self, direction: int) -> None:
        further = [count for count in _REPEAT_STEPS[::direction] if (count - self._choices.repeats) * direction > 0]
        if further:
            self._choose(replace(self._choices, repeats=further[0]))

    def action_rank_by(self) -> None:
        metrics = {f"{each.title}: {each.help}": name for name, each in COMPARED_METRICS.items()}
        Pick("Rank and test by", metrics).ask(self.app, lambda name: self._choose(replace(self._choices, rank_by=name)))

    def action_next_view(self) -> None:
        self.query_one(ViewList).scroll_to_next_view()

    def _export_context(self) -> RunsContext | None:
        if not (self.shown and self.shown.comparison.finished):
            self.notify("There is no result yet.")
            return None
        results = [run.first for run in self.shown.comparison.finished]
        return RunsContext(results, self._deployment, None, self.shown.choices, self.shown.choices.repeats)

    def action_export(self) -> None:
        if (context := self._export_context()) and self.shown:
            open_export_dialog(self.app, self.shown.views, partial(report_views, self.shown.comparison), context)

    def action_copy(self) -> None:
        if (context := self._export_context()) and self.shown:
            open_copy_dialog(self.app, self.shown.views, context.command("comparison"))

    def action_help(self) -> None:
        self.app.push_screen(HelpDialog(self.BINDINGS, _HELP))
