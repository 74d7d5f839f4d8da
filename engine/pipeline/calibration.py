"""Calibration: mapping a model's scores to the probability of an attack, learnt on folds of the training rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit
lazy from sklearn.isotonic import IsotonicRegression
lazy from sklearn.linear_model import LogisticRegression

from baserate.datasets.common.params import Value
from baserate.engine.core.parallel import stage
from baserate.engine.core.split_data import SplitData
from baserate.engine.pipeline.fitting import FittedModel, ModelOutput, build, fit
from baserate.engine.pipeline.job import Job
from baserate.engine.pipeline.tuning.folds import fold_scored_rows, fold_training_set, usable_folds

_SMALLEST_PROBABILITY = 1e-15
_TIE_BREAK_WEIGHT = 1e-6


def calibrated(fitted: FittedModel, job: Job, params: dict[str, Value], split_data: SplitData) -> FittedModel:
    """Return the model with calibrated scores. In a binary task it then flags a row from probability 0.5."""
    kind, folds = usable_folds(job, split_data, "calibrate")
    scores, is_attack, weights = [], [], []
    for index, fold in enumerate(folds):
        with stage("calibrating", index / len(folds)):
            model = fit(job, build(job, params), fold_training_set(job, split_data, fold))
            rows, row_weights = fold_scored_rows(split_data, fold)
            scores.append(model.predict_rows(rows, split_data.duplicate_ids).scores)
        is_attack.append(split_data.labels[rows] > 0)
        weights.append(row_weights)
    method, is_binary = job.experiment.calibrate, job.experiment.task == "binary"
    probability_of = fit_calibration(
        method, *map(np.concatenate, (scores, is_attack, weights)), is_probability=fitted.score_kind == "probability"
    )

    def calibrate(output: ModelOutput) -> ModelOutput:
        probabilities = probability_of(output.scores)
        predicted = (probabilities >= 0.5).astype(np.int16) if is_binary else output.predicted
        return ModelOutput(probabilities, predicted, output.top_attack)

    note = f"Calibrated ({method}) on {len(folds)} {kind} folds of the training rows, at their share of attacks."
    return replace(fitted, calibrated=calibrate, notes=(*fitted.notes, note))


def fit_calibration(
    method: str, scores: np.ndarray, is_attack: np.ndarray, weights: np.ndarray, *, is_probability: bool
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from scores to probabilities."""

    def as_margins(values: np.ndarray) -> np.ndarray:
        if is_probability:
            return logit(values.clip(_SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY))
        return np.nan_to_num(values).clip(-1e30, 1e30)

    margins = as_margins(scores)
    centre = np.median(margins)
    spread = np.median(np.abs(margins - centre)) or margins.std() or 1.0
    if method == "isotonic":
        curve = IsotonicRegression(y_min=0, y_max=1, out_of_bounds="clip").fit(margins, is_attack, weights).predict
    else:
        curve = _fit_sigmoid(margins, is_attack, weights, is_probability)

    def probability_of(values: np.ndarray) -> np.ndarray:
        # Either curve gives many rows one value. A tiny term keeps their order, which a low FPR depends on.
        order = 0.5 + np.arctan((as_margins(values) - centre) / spread) / np.pi
        return (1 - _TIE_BREAK_WEIGHT) * curve(as_margins(values)) + _TIE_BREAK_WEIGHT * order

    return probability_of


def _fit_sigmoid(
    margins: np.ndarray, is_attack: np.ndarray, weights: np.ndarray, is_probability: bool
) -> Callable[[np.ndarray], np.ndarray]:
    """Platt scaling. A few extreme margins must not decide the slope, so all are clipped to the usual range."""
    low, high = np.quantile(margins[~is_attack], 0.01), np.quantile(margins[is_attack], 0.99)
    low, high = min(low, np.quantile(margins, 0.01)), max(high, np.quantile(margins, 0.99))
    if is_probability:  # a forest's vote of exactly 0 or 1 is only a little surer than the next vote
        inner = margins[np.abs(margins) < logit(1 - _SMALLEST_PROBABILITY) - 1]
        low, high = max(low, inner.min(initial=0) - 1), min(high, inner.max(initial=0) + 1)
    centre, spread = margins.clip(low, high).mean(), margins.clip(low, high).std() or 1.0

    def standardised(values: np.ndarray) -> np.ndarray:
        return ((values.clip(low, high) - centre) / spread)[:, None]

    regression = LogisticRegression(C=100).fit(standardised(margins), is_attack, weights)
    return lambda values: expit(regression.decision_function(standardised(values)))
