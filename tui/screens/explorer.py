"""The main screen. It turns key presses into choices for the session, and passes the runs to the results panel."""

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
from baserate.engine.core.choices import USUAL_REPEATS, Choices
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import SCALERS, Experiment
from baserate.engine.models.registry import find_model
from baserate.engine.studies.study import STUDIES, StudySettings, find_study
from baserate.engine.workers.executor import Executor
from baserate.tui import resuming
from baserate.tui.dialogs.questions import Pick, PickData, PickFile, PickMany
from baserate.tui.panes.audit import AuditPane
from baserate.tui.panes.base import WhatIfRequested
from baserate.tui.screens.keys import EXPLORER_KEYS
from baserate.tui.screens.results import ResultsScreen
from baserate.tui.session import Opened, OpenFailed, RunsChanged, Session, SessionEvent
from baserate.tui.widgets.header import Header
from baserate.tui.widgets.pickers import CHECKLISTS, OPEN_A_FILE, Checklist, DataTree, Sidebar
lazy from baserate.datasets.common import limits
lazy from baserate.engine.pipeline.job import plan
lazy from baserate.engine.workers.planning import MAX_FITS
lazy from baserate.tui.dialogs.follow_ups import (
    follow_up_for_error,
    follow_up_for_labels,
    follow_up_for_schedule,
    with_flows_toggled,
)
lazy from baserate.tui.dialogs.forms import ParametersForm, SetUpForm
lazy from baserate.tui.screens.comparison import ComparisonScreen
lazy from baserate.tui.screens.history import HistoryScreen
lazy from baserate.tui.screens.prediction import PredictionScreen
lazy from baserate.tui.screens.study import StudyScreen

_SECONDS_BETWEEN_REDRAWS = 0.25


class Explorer(ResultsScreen):
    BINDINGS: ClassVar[list[BindingType]] = list(EXPLORER_KEYS)

    def __init__(self, choices: Choices, deployment: Deployment, executor: Executor, offer_resume: bool) -> None:
        super().__init__(deployment, executor)
        self._executor, self._offer_resume = executor, offer_resume
        self._reported_problems: set[str] = set()
        self.choices = choices  # the latest request; `opened.choices` is what has taken effect
        self.opened: Opened | None = None
        self.is_opening = True
        self.session = Session(self, executor, self._on_session_event)
        self._redraw_scheduled = False
        self._saved_for_resume: object = None

    @property
    def shown_choices(self) -> Choices | None:
        return self.opened.choices if self.opened else None

    def compose(self) -> ComposeResult:
        yield Header()
        with Horizontal():
            yield Sidebar(self.choices)
            yield self.results
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.results.set_notice(f"Reading {self.choices.base.data.name}…", is_loading=True)
        self.call_after_refresh(self._start)

    def _start(self) -> None:
        self.choose(self.choices)
        interrupted = resuming.pop_interrupted() if self._offer_resume else None
        if interrupted:
            self._offer_to_resume(*interrupted)

    def _offer_to_resume(self, choices: Choices, deployment: Deployment) -> None:
        def answered(confirmed: bool) -> None:
            if confirmed:
                self.results.deployment = deployment
                self.choose(choices, reread=True)

        resume = f"Resume {Path(choices.base.data.name).name}: {', '.join(choices.models)}"
        question = "The last session was interrupted. Finished results were kept."
        Pick(question, {resume: True, "Start a new session": False}).ask(self.app, answered)

    def on_redrawn(self) -> None:
        if not self.opened:
            return
        current = (self.opened.choices, self.results.deployment)
        if current != self._saved_for_resume:
            self._saved_for_resume = current
            resuming.save(*current)

    def on_screen_resume(self) -> None:
        if self.opened:
            self.results.draw_pane()  # another screen may have fitted the repeats that it lacks

    def on_unmount(self) -> None:
        self.session.close()

    def choose(self, choices: Choices, *, reread: bool = False) -> None:
        """Apply new choices. With `reread`, load the data again even if it is already in memory."""
        if reread:
            self.app.clear_notifications()
            self.results.set_notice(f"Reading {choices.base.data.name}…", is_loading=True)
        self.choices, self.is_opening = choices, True
        self.session.choose(choices, reread=reread)

    def change_experiment(self, **fields: Any) -> None:
        self.choose(self.choices.with_values(fields))

    def open_data(self, name: str) -> None:
        if name == OPEN_A_FILE:
            self.action_open_file()
            return
        # The split, classes and columns were chosen for the old data, so they are reset.
        old = self.choices.base
        base = Experiment(Source(name, old.data.data_dir), task=old.task, protocol=old.protocol, seed=old.seed)
        # If the models are the old data's defaults, the new data gets its own defaults.
        has_default_models = self.opened and self.choices.models == self.opened.dataset.kind.default_models
        models = () if has_default_models else self.choices.models
        self.choose(replace(self.choices, base=base, models=models, varied={}, scores=()), reread=True)
        self.results.focus_pane()

    def _on_session_event(self, event: SessionEvent) -> None:
        match event:
            case Opened():
                self._on_opened(event)
            case OpenFailed() if event.choices == self.choices:  # otherwise the user has chosen again since
                self._on_open_failed(event)
            case RunsChanged(finished=True):
                self._redraw(finished=True)
            case RunsChanged() if not self._redraw_scheduled:
                self._redraw_scheduled = True
                self.set_timer(_SECONDS_BETWEEN_REDRAWS, self._redraw_progress)

    def _on_opened(self, opened: Opened) -> None:
        is_new_data = not self.opened or self.opened.dataset.fingerprint != opened.dataset.fingerprint
        before = self.opened and (self.opened.choices.repeats, self.opened.choices.rank_by)
        self.opened = opened
        self.is_opening = opened.requested != self.choices  # the user has chosen again in the meantime
        if not self.is_opening:
            self.choices = opened.choices
        self.results.set_data(opened.dataset, opened.test_dataset, opened.choices.scalers)
        self.results.rank_by = opened.choices.rank_by
        self._show_choices()
        self.refresh_bindings()
        self._redraw(finished=True)
        self.results.set_notice("")
        if is_new_data:
            self._on_new_data(opened)
        wanted = opened.choices.repeats, opened.choices.rank_by
        if wanted not in (before, (1, None)) and self.is_active and opened.dataset.kind.has_features:
            self.action_compare()

    def _on_new_data(self, opened: Opened) -> None:
        if follow_up := follow_up_for_labels(opened):
            follow_up.ask(self.app, self.choose)

    def extra_commands(self) -> Iterator[tuple[str, Callable[[], object]]]:
        yield from super().extra_commands()
        yield from ((f"Open the dataset {name}", partial(self.open_data, name)) for name in CATALOGUE)
        yield from ((f"Run the study {name}", partial(self.open_study, name)) for name in STUDIES)

    def _redraw_progress(self) -> None:
        self._redraw_scheduled = False
        self._redraw(finished=False)

    def _redraw(self, *, finished: bool) -> None:
        runs = self.session.runs
        # The runs for a new dataset arrive just before its Opened event. Never draw them with the old dataset.
        if self.opened and all(run.experiment.data in self.opened.choices.sources for run in runs):
            self.results.set_runs(runs, finished=finished)
        problems = {run.result.storage_problem for run in runs if run.result and run.result.storage_problem}
        for problem in problems - self._reported_problems:
            self._reported_problems.add(problem)
            self.notify(problem, severity="warning", timeout=15)

    def _on_open_failed(self, failure: OpenFailed) -> None:
        self.is_opening = False
        if self.opened:
            self.choices = self.opened.choices
            self._show_choices()
            self.results.set_notice("")
        else:
            self.results.set_data(failure.dataset, None, ())
            self.results.set_notice(f"{failure.error}\n\nPress d to choose data, or o to open a file.")
        if follow_up := follow_up_for_error(failure):
            follow_up.ask(self.app, partial(self.choose, reread=True))
        elif self.opened:
            self.notify(str(failure.error), severity="error", timeout=15)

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
            self._set_checklist(checklist.id, checklist.ticked)
        else:
            self.notify(f"Keep at least one of the {checklist.id}.")
            checklist.set_ticked(getattr(self.choices, checklist.id))

    def _set_checklist(self, kind: str, names: Any) -> None:
        if set(names) != set(getattr(self.choices, kind)):
            self.choose(replace(self.choices, **{kind: names}))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_score_file = self.opened and not self.opened.dataset.kind.has_features
        if is_score_file and action in ("pick", "set_up", "toggle_field", "tune", "parameters", "compare", "predict"):
            return False
        return super().check_action(action, parameters)

    def on_key(self, event: Key) -> None:
        """Explain why a key does nothing when `check_action` has disabled it."""
        for binding in EXPLORER_KEYS:
            action_name = binding.action.partition("(")[0]
            if binding.key == event.key and not self.check_action(action_name, ()):
                self.notify("This is a file of scores: there is no model to set up.")

    def action_pick(self, kind: str) -> None:
        dialog = PickMany(kind.capitalize(), CHECKLISTS[kind], getattr(self.choices, kind))
        dialog.ask(self.app, partial(self._set_checklist, kind))

    def action_select_all_scalers(self) -> None:
        self._set_checklist("scalers", tuple(SCALERS))

    def action_pick_data(self) -> None:
        data = self.choices.base.data
        PickData(data.data_dir, data.name).ask(self.app, self.open_data)

    def action_open_file(self) -> None:
        PickFile().ask(self.app, self.open_data)

    def action_toggle_flows(self) -> None:
        if self.choices.base.data.flows or (self.opened and self.opened.dataset.kind.is_stream):
            self.choose(with_flows_toggled(self.choices), reread=True)
        else:
            self.notify("Only a capture can be read as flows. Press o to open one.")

    def action_label_by_schedule(self) -> None:
        follow_up_for_schedule(self.choices).ask(self.app, partial(self.choose, reread=True))

    def action_toggle_field(self, field: str, first: str, second: str) -> None:
        if field == "task" and self.opened and not self.opened.dataset.benign:
            self.notify("This data has no benign class, so its task is always multi-class.")
            return
        current = getattr(self.choices.base, field)
        self.change_experiment(**{field: second if current == first else first})

    def action_set_up(self) -> None:
        def validate(choices: Choices) -> None:
            """Raise InputError while the form is open. New test data is checked later, once it is loaded."""
            limits.check_limit(MAX_FITS, choices.size, "fits in one sweep")
            opened = self.opened
            for variant, _ in choices.variants(self.results.deployment):
                if opened and variant.sources == opened.choices.base.sources:
                    plan(variant, opened.dataset, opened.test_dataset)

        SetUpForm(self.choices, self.opened.dataset if self.opened else None, validate).ask(self.app, self.choose)

    def action_parameters(self) -> None:
        if not self.results.run:
            self.notify("There is no run yet.")
            return
        experiment = self.results.run.experiment
        model = experiment.model
        if not (find_model(model).params or find_model(model).is_external):
            self.notify(f"{model} has no parameters to set.")
            return

        def set_params(chosen: dict[str, Any]) -> None:
            params = {name: values for name, values in (self.choices.params | {model: chosen}).items() if values}
            self.choose(replace(self.choices, params=params))

        ParametersForm(experiment, self.choices.params.get(model, {})).ask(self.app, set_params)

    def action_compare(self) -> None:
        if not (self.opened and self.opened.dataset.kind.has_features):
            self.notify("There is no run to repeat.")
            return
        self.results.restart_work()  # or the same repeats would be fitted twice
        choices = self.opened.choices
        choices = replace(choices, repeats=choices.repeats if choices.repeats > 1 else USUAL_REPEATS)
        screen = ComparisonScreen(choices, self.opened.planned, self.results.deployment, self.session, self._executor)
        self.app.push_screen(screen)

    def action_predict(self) -> None:
        job = self.results.run.job if self.results.run else None
        if not job:
            self.notify("There is no run yet.")
            return

        def predict(name: str) -> None:
            self.app.push_screen(PredictionScreen(job, name, self.results.deployment, self._executor))

        PickFile(f"A table or capture for {job.experiment.model} to score").ask(self.app, predict)

    def action_cancel(self) -> None:
        cancelled_runs = self.session.cancel()
        cancelled_other_work = self.results.cancel()
        self.results.draw_pane()
        if cancelled_runs:
            noun = "run" if cancelled_runs == 1 else "runs"
            self.notify(f"Cancelled {cancelled_runs} {noun}. Press r to start again.")
        elif cancelled_other_work:
            self.notify("Cancelled. Press r to start again, or u to continue an audit.")
        else:
            self.notify("Nothing is running.")

    def action_retry(self) -> None:
        was_stopped = self.results.restart_work(only_stopped=True)
        if not self.opened or any(run.result and not run.result.predictions for run in self.session.runs):
            self.choose(self.choices)
        elif was_stopped:
            self.results.draw_pane()
        else:
            self.notify("No run has failed or been cancelled.")

    async def action_audit(self) -> None:
        await self.results.show_pane(AuditPane)
        assert isinstance(self.results.pane, AuditPane)
        self.results.pane.run_checks()

    def on_what_if_requested(self, event: WhatIfRequested) -> None:
        self.change_experiment(
            **{name: tuple(value) if isinstance(value, list) else value for name, value in event.changes.items()}
        )

    def action_tune(self) -> None:
        self.change_experiment(tune=not self.choices.base.tune)

    def action_history(self) -> None:
        self.app.push_screen(HistoryScreen(self.results.deployment, self._executor))

    def action_study(self) -> None:
        names = {f"{name:<13} {find_study(name).title}": name for name in STUDIES}
        Pick("Reproduce a published study", names).ask(self.app, self.open_study)

    def open_study(self, name: str) -> None:
        self.session.cancel()  # a study uses every core
        self.results.cancel()
        study, source = find_study(name), self.choices.base.data
        if not (self.opened and study.takes(self.opened.dataset)):
            source = Source("", source.data_dir)  # the study's default data
        self.app.push_screen(StudyScreen(study, StudySettings(source, study.defaults), self._executor))
