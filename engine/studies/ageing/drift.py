"""The features that moved most between early and late rows. Each class is compared with itself."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import issparse

from baserate.engine.audit.sampling import sample_of
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.encoding import FeatureEncoder, named_columns
from baserate.engine.pipeline.shift import column_shift
from baserate.engine.pipeline.training_set import encoder_for

_SHOWN = 6  # for each class
MAX_ROWS = 5_000  # of each class and time, for dense features


@dataclass(frozen=True)
class MovedFeature:
    name: str
    is_of_attacks: bool  # or of benign rows
    distance: float  # Kolmogorov-Smirnov; for a flag, the change in its frequency
    early: float  # a flag's frequency, or another feature's median
    late: float
    is_flag: bool
    is_sampled: bool = False


def moved_features(
    split_data: SplitData, encoder: FeatureEncoder | None, early: np.ndarray, late: np.ndarray
) -> list[MovedFeature]:
    """`encoder` must not scale. If it is None, one is made from both sets of rows."""
    encoder = encoder or encoder_for(split_data, np.union1d(early, late), "none")
    compare = _compare_flags if issparse(encoder.matrix(early[:1])) else _compare_columns
    moved = []
    for is_of_attacks in (True, False):
        before, after = (rows[(split_data.labels[rows] > 0) == is_of_attacks] for rows in (early, late))
        if len(before) and len(after):
            moved += compare(encoder, before, after, is_of_attacks)
    return [feature for feature in moved if feature.distance]


def _compare_flags(
    encoder: FeatureEncoder, early: np.ndarray, late: np.ndarray, is_of_attacks: bool
) -> list[MovedFeature]:
    before, after = (encoder.matrix(rows).mean(axis=0) for rows in (early, late))
    distances = np.abs(after - before)
    return [
        MovedFeature(encoder.name(column), is_of_attacks, distances[column], before[column], after[column], True)
        for column in np.argsort(-distances, kind="stable")[:_SHOWN].tolist()
    ]


def _compare_columns(
    encoder: FeatureEncoder, early: np.ndarray, late: np.ndarray, is_of_attacks: bool
) -> list[MovedFeature]:
    rng, is_sampled = np.random.default_rng(0), max(len(early), len(late)) > MAX_ROWS
    before, after = (named_columns(encoder, encoder.matrix(sample_of(rows, MAX_ROWS, rng))) for rows in (early, late))
    moved = []
    for name in before:
        shift = column_shift(name, before[name], after[name])
        is_flag = np.isin(np.r_[before[name], after[name]], (0, 1)).all()
        summary = np.mean if is_flag else np.median
        values = float(summary(before[name])), float(summary(after[name]))
        moved.append(MovedFeature(name, is_of_attacks, shift.distance, *values, bool(is_flag), is_sampled))
    return sorted(moved, key=lambda feature: -feature.distance)[:_SHOWN]
