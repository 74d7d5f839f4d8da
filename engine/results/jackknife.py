"""The luck of the test rows: how every metric changes when one block of the rows is left out.

A block holds rows that depend on each other. Runs and repeats put a row in the same block, so their changes can be
subtracted and averaged.
"""

from functools import cached_property

import numpy as np
from scipy.special import logit

from baserate.engine.core.grouping import indices_by_key
from baserate.engine.metrics.clusters import time_blocks
from baserate.engine.metrics.confusion import ClassCounts
from baserate.engine.metrics.curve import Curve
from baserate.engine.metrics.operating import Counts
from baserate.engine.metrics.rows import ScoredRows
from baserate.engine.metrics.table import METRICS, PRECISION_AT_BASE_RATE
from baserate.engine.results.evaluation import Evaluation

BLOCKS = 30
_BLOCKS_JOINED = 3
_LEVELS = 250  # scores are merged into about this many levels for each class, which changes a variance very little
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def blocks_of(rows: ScoredRows) -> dict[str, np.ndarray]:
    """Return each row's block, for each way in which rows may depend on each other."""
    blocks = {"duplicates": _hashed(rows.groups)}
    if rows.entities is not None:
        blocks["entities"] = _hashed(rows.entities)
    if rows.times is not None:
        blocks["time"] = np.empty(len(rows), np.int64)
        for members in indices_by_key(rows.labels):
            blocks["time"][members] = time_blocks(rows.times[members], BLOCKS)
        blocks["longer time"] = blocks["time"] // _BLOCKS_JOINED  # for bursts that outlast a block
    return blocks


def _hashed(ids: np.ndarray) -> np.ndarray:
    high_bits = (ids.astype(np.uint64) * _HASH_MULTIPLIER >> np.uint64(32)).astype(np.int64)
    return high_bits * BLOCKS >> 32


class Jackknife:
    """One run's metrics on some of its rows: first on them all, and then without each block in turn."""

    def __init__(self, evaluation: Evaluation, rows: ScoredRows, blocks: np.ndarray, base_rate: float) -> None:
        self._evaluation, self._rows, self._blocks, self._base_rate = evaluation, rows, blocks, base_rate
        self.is_filled = np.bincount(blocks, minlength=BLOCKS) > 0
        self._values: dict[str, np.ndarray] = {}

    def values(self, key: str) -> np.ndarray:
        """Return 1 + BLOCKS values of a metric, with NaN where it is undefined."""
        if key not in self._values:
            self._values[key] = np.array(self._compute(key), np.float64)
        return self._values[key]

    def _compute(self, key: str) -> object:
        if key == PRECISION_AT_BASE_RATE.key:
            return [counts.precision_at(self._base_rate) for counts in self._counts]
        if key == "fpr":
            return [counts.fpr for counts in self._counts]
        if METRICS[key].from_curve:
            return [self._evaluation.predictions.score_metric(key, curve) for curve in self._curves]
        return self._decision_metrics[key]

    def _tally(self, cells: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
        """Count the rows in each of `count` cells, with all blocks and then without each."""
        by_block = np.bincount(self._blocks * count + cells, weights, BLOCKS * count).reshape(BLOCKS, count)
        total = by_block.sum(axis=0, dtype=np.float64)
        return np.vstack([total, total - by_block])

    @cached_property
    def _predicted(self) -> np.ndarray:
        return self._evaluation.decisions(self._rows).predicted

    @cached_property
    def _decision_metrics(self) -> dict[str, np.ndarray]:
        truth, classes = self._evaluation.truth(self._rows), len(self._evaluation.names)
        tp = self._tally(truth, classes, truth == self._predicted)
        counts = ClassCounts(tp, self._tally(truth, classes), self._tally(self._predicted, classes))
        return counts.metrics(self._evaluation.binary)

    @cached_property
    def _counts(self) -> list[Counts]:
        cells = self._tally(2 * (self._rows.labels > 0) + (self._predicted > 0), 4).astype(np.int64).tolist()
        return [Counts(tp, tp + fn, fp, fp + tn) for tn, fp, fn, tp in cells]

    @cached_property
    def _curves(self) -> list[Curve]:
        scores, is_attack = self._rows.scores, self._rows.labels > 0
        if not self._evaluation.predictions.has_benign:
            is_attack = np.ones(len(scores), bool)
        edges = self._edges(scores, is_attack)
        # A score on an edge has a level of its own, so that tied scores stay exact.
        ascending = np.searchsorted(edges, scores, "left") + np.searchsorted(edges, scores, "right")
        present, level = np.unique(-ascending, return_inverse=True)
        thresholds = np.bincount(level, np.nan_to_num(scores).clip(-1e30, 1e30)) / np.bincount(level)
        attacks, benign = (self._tally(level, len(present), mask) for mask in (is_attack, ~is_attack))
        tp, fp = attacks.cumsum(axis=1), benign.cumsum(axis=1)
        areas = [(benign * (tp - attacks / 2)).sum(axis=1), (attacks * tp / (tp + fp).clip(1)).sum(axis=1)]
        return [Curve(thresholds, *each) for each in zip(tp, fp, np.transpose(areas), strict=True)]

    def _edges(self, scores: np.ndarray, is_attack: np.ndarray) -> np.ndarray:
        """Return scores to cut at. They are densest among the highest benign scores, where low FPRs are decided."""
        benign, attacks = np.sort(scores[~is_attack])[::-1], np.sort(scores[is_attack])
        probabilities = np.linspace(0.02, 0.98, 49)
        edges = [logit(probabilities) if self._evaluation.predictions.score_kind == "log-odds" else probabilities]
        for ordered in filter(len, (benign, attacks)):
            edges.append(ordered[np.geomspace(1, len(ordered), _LEVELS).astype(np.int64) - 1])
        return np.unique(np.concatenate(edges))


def metric_on(evaluation: Evaluation, rows: ScoredRows, key: str, base_rate: float) -> float:
    """Return a metric on these rows under the evaluation's rule, or NaN if it is undefined."""
    return Jackknife(evaluation, rows, np.zeros(len(rows), np.int64), base_rate).values(key)[0]
