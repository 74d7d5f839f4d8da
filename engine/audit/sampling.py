"""Copies of a split with other rows or labels, for the audit's refits."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.core.stratify import sample_rows

REPEAT_PARTS = (Part.REPEAT, Part.VALIDATION_REPEAT)
_MAX_SCORED_ROWS = {Part.VALIDATION: 8_000, Part.TEST: 20_000}


def with_training_rows(split_data: SplitData, rows: np.ndarray, weights: np.ndarray | None = None) -> SplitData:
    """Return a copy that trains only on `rows`. They keep their weights unless `weights` is given."""
    parts = np.where(split_data.parts == Part.TRAIN, Part.SPARE, split_data.parts).astype(np.int8)
    parts[rows] = Part.TRAIN
    if weights is None:
        weights = split_data.weights[np.searchsorted(split_data.rows(Part.TRAIN), rows)]
    return replace(split_data, parts=parts, weights=weights)


def with_labels(split_data: SplitData, rows: np.ndarray, labels: np.ndarray | int) -> SplitData:
    """Return a copy in which `rows` have these labels."""
    changed = split_data.labels.copy()
    changed[rows] = labels
    return replace(split_data, labels=changed)


def sample_of(rows: np.ndarray, max_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Return `rows`, or a sorted random sample of them if there are more than `max_rows`."""
    return rows if len(rows) <= max_rows else np.sort(rng.choice(rows, max_rows, replace=False))


def with_sampled_training(split_data: SplitData, max_rows: int, rng: np.random.Generator) -> SplitData:
    """Return a copy with at most `max_rows` training rows, sampled by class and weighted back to each class's size."""
    rows = split_data.rows(Part.TRAIN)
    if len(rows) <= max_rows:
        return split_data
    picked, weights = sample_rows(split_data.labels[rows], max_rows, rng)
    return with_training_rows(split_data, rows[picked], weights * split_data.weights[picked])


def with_mean_weight_one(split_data: SplitData) -> SplitData:
    """Return a copy whose weights keep the class proportions, but no longer stand for the rows left out.

    LightGBM repeats heavy rows, so a small sample with full weights would take as long to fit as a large one.
    """
    return replace(split_data, weights=split_data.weights / split_data.weights.mean())


def with_sampled_scoring(split_data: SplitData, rng_for: Callable[[int], np.random.Generator]) -> SplitData:
    """Return a copy that scores a uniform sample of its validation and test rows, and no repeats."""
    parts = np.where(np.isin(split_data.parts, REPEAT_PARTS), Part.UNUSED, split_data.parts).astype(np.int8)
    for part, limit in _MAX_SCORED_ROWS.items():
        scored = split_data.rows(part)
        parts[scored] = Part.UNUSED
        parts[sample_of(scored, limit, rng_for(part))] = part
    return replace(split_data, parts=parts)
