"""Scoring every point of a grid on every fold."""

from itertools import product
from typing import Any

import numpy as np

from baserate.datasets.common.params import Value
from baserate.engine.core.failures import Unsuitable
from baserate.engine.core.parallel import in_parallel, quietly, report, threads
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.metrics.confusion import ClassCounts, confusion_matrix
from baserate.engine.metrics.sweep import sweep
from baserate.engine.models.base import ProbabilisticClassifier
from baserate.engine.models.grids import GRIDS
from baserate.engine.pipeline.fitting import TrainingSet, build, fit, read_class_scores, targets
from baserate.engine.pipeline.job import Job
from baserate.engine.pipeline.tuning.folds import Fold, make_folds
from baserate.engine.pipeline.tuning.param_paths import PARAM_PATHS
from baserate.engine.results.tuning import VOTING_METRICS, Tuning


def tune(job: Job, split_data: SplitData, columns: int) -> Tuning:
    """Search the model's grid. Parameters that the experiment sets are held fixed."""
    fixed, grid = dict(job.experiment.params), GRIDS[job.experiment.model](columns)
    return search(job, split_data, {name: list(values) for name, values in grid.items() if name not in fixed})


def search(job: Job, split_data: SplitData, axes: dict[str, list[Value]]) -> Tuning:
    experiment, fixed = job.experiment, dict(job.experiment.params)
    kind, folds = make_folds(job, split_data)
    y = targets(split_data.labels[split_data.rows(Part.TRAIN)], experiment.task)
    folds = [fold for fold in folds if all(len(np.unique(y[side])) > 1 for side in fold)]
    if not folds:
        raise Unsuitable("Too few rows to tune on: no fold has two classes on both sides.")

    param_path = PARAM_PATHS.get(experiment.model)
    separate_axes = {name: values for name, values in axes.items() if not (param_path and name == param_path.param)}
    settings = [fixed | dict(zip(separate_axes, values, strict=True)) for values in product(*separate_axes.values())]
    path_values = axes.get(param_path.param) if param_path else None
    # Many small fits are quickest side by side; a few large ones use the threads themselves.
    at_once = threads() * 4 if len(settings) > 8 else 1
    scores = []
    for index, fold in enumerate(folds):
        scorer = _FoldScorer(job, split_data, fold, path_values)
        for start in range(0, len(settings), at_once):
            report("tuning", (index + start / len(settings)) / len(folds))
            with quietly():
                scores += in_parallel(scorer.scores, settings[start : start + at_once])
    by_fold = np.array(scores).reshape(len(folds), -1, len(VOTING_METRICS))
    return Tuning(axes, f"{len(folds)} {kind} folds", by_fold.swapaxes(0, 1))


class _FoldScorer:
    def __init__(self, job: Job, split_data: SplitData, fold: Fold, path_values: list[Any] | None) -> None:
        self._job, self._prepare, self._path_values = job, split_data, path_values
        rows, (fitted_on, scored_on) = split_data.rows(Part.TRAIN), fold
        self._training = TrainingSet(
            split_data, rows[fitted_on], split_data.weights[fitted_on], job.scaler, collapse=True
        )
        scored, self._weights = split_data.collapsed(rows[scored_on], split_data.weights[scored_on])
        self._X, self._y = (
            self._training.encoder.matrix(scored),
            targets(split_data.labels[scored], job.experiment.task),
        )

    def scores(self, params: dict[str, Value]) -> list[list[float]]:
        """Return the metrics for each value of the path's parameter, which one fit serves. Without a path, for one."""
        if not self._path_values:
            model = self._fit(params)
            return [self._metrics(model, model.class_scores(self._X))]
        param_path = PARAM_PATHS[self._job.experiment.model]

        def fit_at(value: int) -> Any:
            return self._fit(params | {param_path.param: value})

        model, rows_of_metrics, previous = fit_at(max(self._path_values)), [], None
        for class_scores in param_path.class_scores(model, self._X, self._path_values, fit_at):
            rows_of_metrics.append(
                rows_of_metrics[-1] if class_scores is previous else self._metrics(model, class_scores)
            )
            previous = class_scores
        return rows_of_metrics

    def _fit(self, params: dict[str, Value]) -> Any:
        experiment = self._job.experiment
        return fit(build(self._job.model, params, experiment.fit_seed), self._training, experiment.task)

    def _metrics(self, model: Any, class_scores: np.ndarray) -> list[float]:
        is_binary = self._job.experiment.task == "binary"
        output = read_class_scores(class_scores, model.classes_, isinstance(model, ProbabilisticClassifier))
        classes = 2 if is_binary else len(self._prepare.classes)
        pooled = ClassCounts.of_matrix(confusion_matrix(self._y, output.predicted, classes, self._weights)).metrics(
            is_binary
        )
        area = sweep(output.scores, self._y > 0, self._weights).roc_auc if self._prepare.has_benign else None
        # A point that flags nothing has no precision, and must not win on it.
        return [float(np.nan_to_num(pooled[name])) for name in VOTING_METRICS[:-1]] + [area or 0.0]
