"""The main screen: it turns keys into choices, and tells the results what came of them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.events import Key
from textual.widgets import Footer

from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.source import Source
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import SCALERS, Experiment
from baserate.engine.models.registry import find_model
from baserate.engine.studies.study import STUDIES, StudySettings, find_study
from baserate.engine.workers.executor import Executor
from baserate.tui import resuming
from baserate.tui.choices import Choices
from baserate.tui.dialogs.questions import Pick, PickData, PickFile, PickMany
from baserate.tui.panes.audit import AuditPane
from baserate.tui.panes.base import WhatIfWanted
from baserate.tui.panes.low_fpr import LowFprPane
from baserate.tui.panes.panel import PANES
from baserate.tui.screens.keys import EXPLORER_KEYS
from baserate.tui.screens.results import ResultsScreen
from baserate.tui.session import Opened, Refused, RunsChanged, Session, SessionEvent
from baserate.tui.widgets.header import Header
from baserate.tui.widgets.pickers import OPEN_A_FILE, OPTIONS, Checklist, DataTree, Sidebar

_SECONDS_BETWEEN_REDRAWS = 0.25


class Explorer(ResultsScreen):
    BINDINGS: ClassVar[list[BindingType]] = list(EXPLORER_KEYS)

    def __init__(self, choices: Choices, deployment: Deployment, executor: Executor, offers_to_resume: bool) -> None:
        super().__init__(deployment, executor, can_fit=True)
        self._executor, self._offers_to_resume = executor, offers_to_resume
        self._told: set[str] = set()
        self.choices = choices  # asked for; `opened` has those that took effect
        self.opened: Opened | None = None
        self.is_opening = True
        self.session = Session(self, executor, self._on_session_event)
        self._redraw_due = False
        self._remembered: object = None

    def compose(self) -> ComposeResult:
        yield Header()
        with Horizontal():
            yield Sidebar(self.choices)
            yield self.results
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.results.set_notice(f"Reading {self.choices.base.data.name}…", is_loading=True)
        self.call_after_refresh(self._begin)

    def _begin(self) -> None:
        self.choose(self.choices)
        left_behind = resuming.take_left_behind() if self._offers_to_resume else None
        if left_behind:
            self._offer_to_resume(*left_behind)

    def _offer_to_resume(self, choices: Choices, deployment: Deployment) -> None:
        def answered(resumes: bool) -> None:
            if resumes:
                self.results.deployment = deployment
                self.choose(choices, reread=True)

        resume = f"Carry on with {Path(choices.base.data.name).name}: {', '.join(choices.models)}"
        question = "baserate was cut off last time. Finished results were kept."
        Pick(question, {resume: True, "Start afresh": False}).ask(self.app, answered)

    def on_redrawn(self) -> None:
        if self.opened and self._remembered != (now := (self.opened.choices, self.results.deployment)):
            self._remembered = now
            resuming.remember(*now)

    def on_unmount(self) -> None:
        self.session.close()

    def choose(self, choices: Choices, *, reread: bool = False) -> None:
        if reread:
            self.app.clear_notifications()
            self.results.set_notice(f"Reading {choices.base.data.name}…", is_loading=True)
        self.choices, self.is_opening = choices, True
        self.session.choose(choices, reread=reread)

    def change(self, **fields: Any) -> None:
        self.choose(replace(self.choices, base=replace(self.choices.base, **fields)))

    def open_data(self, name: str) -> None:
        if name == OPEN_A_FILE:
            self.action_open_file()
        else:
            base = self.choices.base  # splits, classes and columns belong to the data that they were chosen for
            fresh = Experiment(Source(name, base.data.data_dir), task=base.task, protocol=base.protocol, seed=base.seed)
            # Models that the user never picked give way to those that suit the new data.
            is_picked = not self.opened or self.choices.models != self.opened.dataset.kind.default_models
            self.choose(replace(self.choices, base=fresh, models=self.choices.models if is_picked else ()), reread=True)
            self.results.focus_pane()

    def _on_session_event(self, event: SessionEvent) -> None:
        match event:
            case Opened() as opened:
                is_new_data = not self.opened or self.opened.dataset.fingerprint != opened.dataset.fingerprint
                self.is_opening = opened.asked != self.choices
                self.opened, self.choices = opened, self.choices if self.is_opening else opened.choices
                self.results.set_data(opened.dataset, opened.test_dataset, opened.choices.scalers)
                self._show_choices()
                self.refresh_bindings()
                self._redraw(finished=True)
                self.results.set_notice("")
                if is_new_data:
                    self._greet(opened)
            case Refused() as refused:
                self._refused(refused)
            case RunsChanged(finished=True):
                self._redraw(finished=True)
            case RunsChanged() if not self._redraw_due:
                self._redraw_due = True
                self.set_timer(_SECONDS_BETWEEN_REDRAWS, partial(self._redraw, finished=False))

    def _greet(self, opened: Opened) -> None:
        from baserate.tui.dialogs.remedies import labels_for

        if not opened.dataset.benign and isinstance(self.results.pane, LowFprPane):  # it has no false alarms
            self.call_later(self.results.show_tab, 1)
        if remedy := labels_for(opened):
            remedy.dialog.ask(self.app, lambda answer: self.choose(remedy.then(answer)))

    def palette_commands(self) -> Iterator[tuple[str, Callable[[], object]]]:
        yield from ((f"Open the dataset {name}", partial(self.open_data, name)) for name in CATALOGUE)
        yield from ((f"Run the study {name}", partial(self.open_study, name)) for name in STUDIES)

    def _redraw(self, *, finished: bool) -> None:
        self._redraw_due &= finished
        runs = self.session.runs
        # Runs of new data arrive just before the data does; they must never be drawn against the old.
        if self.opened and all(run.experiment.data == self.opened.choices.base.data for run in runs):
            self.results.set_runs(runs, finished=finished)
        for problem in {run.result.storage_problem for run in runs if run.result} - self._told - {""}:
            self._told.add(problem)
            self.notify(problem, severity="warning", timeout=15)

    def _refused(self, refused: Refused) -> None:
        from baserate.tui.dialogs.remedies import remedy_for

        self.is_opening = False
        if self.opened:
            self.choices = self.opened.choices
            self._show_choices()
            self.results.set_notice("")
        else:
            self.results.set_data(refused.dataset, None, ())
            self.results.set_notice(f"{refused.error}\n\nPress d to choose data, or o to open a file.")
        if remedy := remedy_for(refused):
            remedy.dialog.ask(self.app, lambda answer: self.choose(remedy.then(answer), reread=True))
        elif self.opened:
            self.notify(str(refused.error), severity="error", timeout=15)

    def _show_choices(self) -> None:
        assert self.opened
        self.query_one(Header).show(self.opened, [run.experiment for run in self.session.runs])
        self.query_one(Sidebar).show(self.opened.dataset.name, self.choices)

    def on_data_tree_chosen(self, event: DataTree.Chosen) -> None:
        self.open_data(event.name)

    def on_checklist_changed(self, event: Checklist.Changed) -> None:
        checklist = event.checklist
        assert checklist.id
        if checklist.ticked:
            self._pick(checklist.id, checklist.ticked)
        else:
            self.notify(f"Keep at least one of the {checklist.id}.")
            checklist.tick(getattr(self.choices, checklist.id))

    def _pick(self, kind: str, names: Any) -> None:
        if set(names) != set(getattr(self.choices, kind)):
            self.choose(replace(self.choices, **{kind: names}))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        holds_scores = self.opened and not self.opened.dataset.kind.has_features
        if holds_scores and action in ("pick", "set_up", "flip", "tune", "parameters"):
            return False
        return super().check_action(action, parameters)

    def on_key(self, event: Key) -> None:
        for binding in EXPLORER_KEYS:
            if binding.key == event.key and not self.check_action(binding.action.partition("(")[0], ()):
                self.notify("This is a file of scores: there is no model to set up.")

    def action_pick(self, kind: str) -> None:
        dialog = PickMany(kind.capitalize(), OPTIONS[kind], getattr(self.choices, kind))
        dialog.ask(self.app, partial(self._pick, kind))

    def action_every_scaler(self) -> None:
        self._pick("scalers", tuple(SCALERS))

    def action_pick_data(self) -> None:
        data = self.choices.base.data
        PickData(data.data_dir, data.name).ask(self.app, self.open_data)

    def action_open_file(self) -> None:
        PickFile().ask(self.app, self.open_data)

    def action_flip(self, field: str, one: str, other: str) -> None:
        self.change(**{field: other if getattr(self.choices.base, field) == one else one})

    def action_set_up(self) -> None:
        from baserate.engine.pipeline.job import plan
        from baserate.tui.dialogs.forms import SetUp

        def check(base: Experiment) -> None:
            """Here, so that a slip is mended in the form. Other test data must be read first."""
            if self.opened and base.test_on == self.opened.choices.base.test_on:
                plan(base, self.opened.dataset, self.opened.test_dataset)

        SetUp(self.choices.base, self.opened.dataset if self.opened else None, check).ask(
            self.app, lambda base: self.choose(replace(self.choices, base=base))
        )

    def action_parameters(self) -> None:
        from baserate.tui.dialogs.forms import Parameters

        model = self.results.run.experiment.model if self.results.run else None
        if not model or not (find_model(model).params or self.choices.params.get(model)):
            self.notify(f"{model} has no parameters to set." if model else "There is no run yet.")
            return

        def adjusted(chosen: dict[str, Any]) -> None:
            params = {name: values for name, values in (self.choices.params | {model: chosen}).items() if values}
            self.choose(replace(self.choices, params=params))

        Parameters(model, self.choices.base.protocol, self.choices.params.get(model, {})).ask(self.app, adjusted)

    def action_cancel(self) -> None:
        stopped = self.session.cancel()
        if self.results.auditor.cancel() and not stopped:
            self.notify("Cancelled the audit. Press u to go on.")
            return
        self.notify(f"Cancelled {stopped}. Press r to start again." if stopped else "Nothing is running.")

    def action_retry(self) -> None:
        if self.opened and all(run.result is None or run.result.predictions for run in self.session.runs):
            self.notify("No run has failed or been cancelled.")
        else:
            self.choose(self.choices)

    async def action_audit(self) -> None:
        await self.results.show_tab(PANES.index(AuditPane))
        assert isinstance(self.results.pane, AuditPane)
        self.results.pane.run_checks()

    def on_what_if_wanted(self, event: WhatIfWanted) -> None:
        self.change(
            **{name: tuple(value) if isinstance(value, list) else value for name, value in event.changes.items()}
        )

    def action_tune(self) -> None:
        self.change(tune=not self.choices.base.tune)

    def action_history(self) -> None:
        from baserate.tui.screens.history import History

        self.app.push_screen(History(self.results.deployment, self._executor))

    def action_study(self) -> None:
        names = {f"{name:<13} {find_study(name).title}": name for name in STUDIES}
        Pick("Run a published study again", names).ask(self.app, self.open_study)

    def open_study(self, name: str) -> None:
        from baserate.tui.screens.study import StudyScreen

        self.session.cancel()  # a study takes every core
        study, source = find_study(name), self.choices.base.data
        if not (self.opened and self.opened.dataset.kind in study.kinds):
            source = Source("", source.data_dir)
        self.app.push_screen(StudyScreen(study, StudySettings(source, study.defaults), self._executor))
