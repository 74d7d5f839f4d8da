"""Testing a model period by period, and retraining it in between. The ageing study and the audit both use this.

The order is that of TESSERACT (Pendlebury et al., 2019): a period is scored before any of its labels is used.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from baserate.engine.core.split_data import SplitData
from baserate.engine.metrics.rows import ScoredRows
from baserate.engine.pipeline.fitting import FittedModel

Trainer = Callable[[np.ndarray], FittedModel]  # fits the model on these rows, which are in ascending order


class Period(NamedTuple):
    number: int  # on the calendar, so a period without rows leaves a gap
    name: str
    rows: np.ndarray


@dataclass(frozen=True)
class Retraining:
    """Which rows of each period are labelled and added to the training rows."""

    strategy: str = "never"  # or "all"; or `budget` rows, drawn at "random" or the most "uncertain"
    budget: int = 0
    delay: int = 0  # periods until the labels arrive; at 0, they are there for the next period
    seed: int = 0


@dataclass(frozen=True)
class ScoredPeriod:
    period: Period
    rows: ScoredRows  # `seen` refers to the training rows of the model that scored them
    is_new_class: np.ndarray  # for each row, whether that model had no training row of its class
    training_rows: int


def score_over_time(
    split_data: SplitData, training: np.ndarray, periods: Sequence[Period], train: Trainer, retraining: Retraining
) -> Iterator[ScoredPeriod]:
    """Fit on the `training` rows and score each period in turn, refitting whenever new labels have arrived."""
    rng = np.random.default_rng(retraining.seed)
    is_training = np.zeros(len(split_data.labels), bool)
    is_trained_group = np.zeros(split_data.model_groups.max() + 1, bool)
    is_trained_class = np.zeros(len(split_data.classes), bool)
    on_order = deque([(periods[0].number, training)])  # rows, by the first period in which their labels can be used
    for period in periods:
        arrived = []
        while on_order and on_order[0][0] <= period.number:
            arrived.append(on_order.popleft()[1])
        if arrived:
            added = np.concatenate(arrived)
            is_training[added] = True
            is_trained_group[split_data.model_groups[added]] = True
            is_trained_class[split_data.labels[added]] = True
            training = np.flatnonzero(is_training)
            model = train(training)

        scored = _scored_rows(model, split_data, period.rows, is_trained_group)
        yield ScoredPeriod(period, scored, ~is_trained_class[scored.labels], len(training))

        if retraining.strategy != "never":
            chosen = _rows_to_label(scored.scores, model, retraining, rng)
            on_order.append((period.number + 1 + retraining.delay, period.rows[chosen]))


def _scored_rows(
    model: FittedModel, split_data: SplitData, rows: np.ndarray, is_trained_group: np.ndarray
) -> ScoredRows:
    output = model.predict_rows(rows, split_data.duplicate_ids)
    assert split_data.times is not None
    return ScoredRows(
        labels=split_data.labels[rows],
        scores=output.scores,
        predicted=np.minimum(output.predicted, 1),
        top_attack=output.top_attack,
        groups=split_data.copies[rows],
        seen=is_trained_group[split_data.model_groups[rows]],
        times=split_data.times[rows],
        entities=None if split_data.entities is None else split_data.entities[rows],
        pairs=None,
    )


def _rows_to_label(
    scores: np.ndarray, model: FittedModel, retraining: Retraining, rng: np.random.Generator
) -> np.ndarray:
    """Return indices into a period's rows. The choice sees their scores, and never their labels."""
    if retraining.strategy == "all":
        return np.arange(len(scores))
    order = rng.permutation(len(scores))  # it also breaks ties, since a file's order may follow the labels
    if retraining.strategy == "uncertain":
        boundary = 0.5 if model.score_kind == "probability" else 0.0
        order = order[np.argsort(np.abs(scores[order] - boundary), kind="stable")]
    return order[: retraining.budget]
