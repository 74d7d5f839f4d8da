"""A run's model applied to new rows that need no labels."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.binding import BindingType

from baserate.datasets.common.options import command_arguments
from baserate.datasets.dataset import Dataset
from baserate.datasets.summary import reading_remarks
from baserate.engine.core.deployment import Deployment
from baserate.engine.pipeline.job import Job
from baserate.engine.reports.export import ROW_ENDINGS, write_rows
from baserate.engine.reports.prediction_summary import prediction_rows
from baserate.engine.results.prediction import NewScores, Prediction
from baserate.engine.views.alerts import MAX_LISTED
from baserate.engine.views.prediction import alert_views, prediction_summary, prediction_views, shift_table
from baserate.engine.views.reproduce import CommandContext, repeat_command
from baserate.engine.views.rows import PAGE_ROWS, new_row_list
from baserate.engine.views.values import Prose
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.predicting import new_source, read_new, score_new
from baserate.engine.workers.protocol import Progress, StopRequest
from baserate.tui.background import run_in_background
from baserate.tui.dialogs.export import DestinationForm, open_copy_dialog, open_export_dialog
from baserate.tui.dialogs.rows import RowsScreen
from baserate.tui.screens.alerts import AlertListScreen
from baserate.tui.screens.keys import key
from baserate.tui.widgets.views import Grid


class PredictionScreen(AlertListScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("s", "save", "save rows", "save every row with its score"),
        key("w", "switch_view", "shift", "switch between the alerts and how the rows differ from the training rows"),
        key("b", "toggle_benign", "all benign", "say that these rows hold no attack, or take that back"),
    ]

    def __init__(self, job: Job, name: str, deployment: Deployment, executor: Executor) -> None:
        super().__init__(None, deployment)
        self._job, self._source, self._executor = job, new_source(job.experiment.data, name), executor
        self._status, self._stop = f"Reading {name}…", StopRequest()
        self._new: Dataset | None = None
        self.prediction: Prediction | None = None

    def on_mount(self) -> None:
        self._stop = run_in_background(self, self._predict, self._on_item, self._on_end)

    def on_unmount(self) -> None:
        self._stop.now.set()

    def _predict(self, stop: StopRequest) -> Iterator[Dataset | Progress | NewScores]:
        new = read_new(self._job, self._source)
        yield new
        yield from score_new(self._job, new, self._executor, stop)

    def _on_item(self, item: Dataset | Progress | NewScores) -> None:
        if isinstance(item, NewScores):
            self.result, self.prediction = item.result, Prediction(item, self.deployment)
        elif isinstance(item, Dataset):
            self._new, self._status = item, "Fitting…"
        else:
            self._status = f"{str(item).capitalize()}…"
        self.draw()

    def _on_end(self, problem: str) -> None:
        self._status = problem
        self.draw()

    def set_deployment(self, deployment: Deployment) -> None:
        self.prediction = self.prediction and replace(self.prediction, asked=deployment)
        super().set_deployment(deployment)

    @property
    def deployment_in_use(self) -> Deployment:
        return self.prediction.deployment if self.prediction else self.deployment

    def draw(self) -> None:
        if not (self.prediction and self._new):
            self.show(Prose("Predictions", [self._status]), None, None, 0)
            return
        summary, views = prediction_summary(self.prediction), alert_views(self.prediction)
        if views and not self.switched:
            summary = replace(summary, notes=[*summary.notes, *views.summary().notes])
            table = views.alert_table(self.first_listed, PAGE_ROWS)
            self.show(summary, views.timeline(self.size.width - 2), table, len(views.alerts))
        else:
            summary = replace(summary, notes=[*summary.notes, *reading_remarks(self._new, with_labels=False)])
            self.show(summary, None, shift_table(self.prediction), 0)

    def action_toggle_benign(self) -> None:
        if self.prediction:
            self.prediction = replace(self.prediction, is_all_benign=not self.prediction.is_all_benign)
            self.draw()

    def on_data_table_row_selected(self) -> None:
        index = self.query_one(Grid).key
        if self.prediction and self.prediction.alerts and self._new and isinstance(index, int):
            rows = self.prediction.alerts.groups.rows_of(index)
            self.app.push_screen(
                RowsScreen(
                    new_row_list(self.prediction, self._new, rows), self._export_context(self.prediction).sources
                )
            )

    def _export_context(self, prediction: Prediction) -> CommandContext:
        words = shlex.split(repeat_command([prediction.new.result], Deployment(), "predict"))[1:]
        words += [f"--on={self._source.name}", *(["--all-benign"] if prediction.is_all_benign else [])]
        words += command_arguments(self.deployment, skip=("base_rate", "flows_per_day"))
        return CommandContext(words, [*self._job.experiment.sources, self._source])

    def action_save(self) -> None:
        if not (self.prediction and self._new):
            return
        prediction, new = self.prediction, self._new

        def save(path: Path, stop: StopRequest) -> Iterator[str]:
            write_rows(prediction_rows(prediction, new), path)
            yield f"Wrote {path.resolve()}"

        form = DestinationForm("Save every row", "scores.csv", ROW_ENDINGS, self._export_context(prediction).sources)
        form.ask(self.app, lambda path: run_in_background(self.app, partial(save, path), self.app.notify))

    def action_export(self) -> None:
        if self.prediction:
            views = prediction_views(self.prediction, 100, MAX_LISTED)
            # No command writes these tables, so the export names none.
            open_export_dialog(self.app, views, lambda: views, replace(self._export_context(self.prediction), words=()))

    def action_copy(self) -> None:
        if self.prediction:
            command = self._export_context(self.prediction).command(None)
            open_copy_dialog(self.app, prediction_views(self.prediction), command)
