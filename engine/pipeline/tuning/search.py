"""Scoring every point of a grid on every fold."""

from itertools import product
from typing import Any

import numpy as np

from baserate.datasets.common.params import Value
from baserate.engine.core.failures import Unsuitable
from baserate.engine.core.parallel import in_parallel, quietly, report, threads
from baserate.engine.core.split_data import SplitData
from baserate.engine.metrics.confusion import ClassCounts, confusion_matrix
from baserate.engine.metrics.sweep import sweep
from baserate.engine.models.base import ProbabilisticClassifier
from baserate.engine.models.grids import GRIDS
from baserate.engine.pipeline.fitting import FittedModel, ModelOutput, build, fit, read_class_scores
from baserate.engine.pipeline.job import Job
from baserate.engine.pipeline.training_set import targets
from baserate.engine.pipeline.tuning.folds import Fold, fold_scored_rows, fold_training_set, usable_folds
from baserate.engine.pipeline.tuning.param_paths import PARAM_PATHS
from baserate.engine.results.tuning import VOTING_METRICS, Tuning


def tune(job: Job, split_data: SplitData, columns: int) -> Tuning:
    """Search the experiment's grid, or else the model's. Parameters that the experiment sets are held fixed."""
    fixed, grid = dict(job.experiment.params), dict(job.experiment.grid) or GRIDS[job.experiment.model](columns)
    return search(job, split_data, {name: list(values) for name, values in grid.items() if name not in fixed})


def search(job: Job, split_data: SplitData, axes: dict[str, list[Value]]) -> Tuning:
    experiment, fixed = job.experiment, dict(job.experiment.params)
    if job.model.is_detector:
        raise Unsuitable("A detector trains on benign rows only, so its folds have no attacks to be tuned on.")
    kind, folds = usable_folds(job, split_data, "tune")
    # The shortcuts need the values in the order of our own grids.
    param_path = None if experiment.grid else PARAM_PATHS.get(experiment.model)
    separate_axes = {name: values for name, values in axes.items() if not (param_path and name == param_path.param)}
    settings = [fixed | dict(zip(separate_axes, values, strict=True)) for values in product(*separate_axes.values())]
    path_values = axes.get(param_path.param) if param_path else None
    # Many small fits are quickest side by side; a few large ones use the threads themselves.
    at_once = threads() * 4 if len(settings) > 8 and not job.model.is_external else 1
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
        self._job, self._split_data, self._path_values = job, split_data, path_values
        self._training = fold_training_set(job, split_data, fold)
        if job.model.takes_sparse_tables and self._training.is_mostly_zero:
            self._training.matrix_as("sparse_matrix")  # now, or each thread would make its own
        scored, self._weights = fold_scored_rows(split_data, fold)
        self._scored = scored
        self._X: Any = None
        self._y = targets(split_data.labels[scored], job.experiment.task)

    def scores(self, params: dict[str, Value]) -> list[list[float]]:
        """Return the metrics for each value of the path's parameter, which one fit serves. Without a path, for one."""
        if not self._path_values:
            fitted = self._fit(params)
            return [self._metrics(fitted.predict_scores(self._matrix_for(fitted)))]
        param_path = PARAM_PATHS[self._job.experiment.model]

        def fit_at(value: int) -> Any:
            return self._fit(params | {param_path.param: value}).estimator

        fitted = self._fit(params | {param_path.param: max(self._path_values)})
        model, previous = fitted.estimator, None
        rows_of_metrics: list[list[float]] = []
        for class_scores in param_path.class_scores(model, self._matrix_for(fitted), self._path_values, fit_at):
            if class_scores is previous:
                rows_of_metrics.append(rows_of_metrics[-1])
            else:
                output = read_class_scores(class_scores, model.classes_, isinstance(model, ProbabilisticClassifier))
                rows_of_metrics.append(self._metrics(output))
            previous = class_scores
        return rows_of_metrics

    def _matrix_for(self, fitted: FittedModel) -> Any:
        """Encode the scored rows once, as every fit of one job takes the same form."""
        if self._X is None:
            self._X = fitted.encode(self._scored)
        return self._X

    def _fit(self, params: dict[str, Value]) -> FittedModel:
        return fit(self._job, build(self._job, params), self._training)

    def _metrics(self, output: ModelOutput) -> list[float]:
        is_binary = self._job.experiment.task == "binary"
        classes = 2 if is_binary else len(self._split_data.classes)
        pooled = ClassCounts.of_matrix(confusion_matrix(self._y, output.predicted, classes, self._weights)).metrics(
            is_binary
        )
        area = sweep(output.scores, self._y > 0, self._weights).roc_auc if self._split_data.has_benign else None
        # A point that flags nothing has no precision, and must not win on it.
        return [float(np.nan_to_num(pooled[name])) for name in VOTING_METRICS[:-1]] + [area or 0.0]
