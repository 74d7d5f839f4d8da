"""What a cut in time lets through: the same entity, or the same row, on both sides."""

import numpy as np

from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.parts import FEWEST_DISTINCT, Part, group_has_part
from baserate.engine.core.stratify import rarest_class

_FEW_NEW = 0.25  # of the distinct test rows


def separate_entities(
    parts: np.ndarray, entities: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The parts with each entity in one of them. Its other rows go unused, so that the order in time still holds."""
    return np.where(parts == _one_part_each(parts, entities, labels, rng), parts, Part.UNUSED).astype(np.int8)


def keep_test_entities(parts: np.ndarray, entities: np.ndarray) -> np.ndarray:
    """Likewise for a given split, whose test rows must all stay."""
    parts = parts.copy()
    for part in (Part.TEST, Part.VALIDATION):
        parts[(parts < part) & group_has_part(parts, entities, part)] = Part.UNUSED
    return parts


def mark_repeats(parts: np.ndarray, groups: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The parts, with the validation and test rows that repeat a training row marked as repeats.

    If that would leave almost no benign rows or attacks to test on, some of their groups are kept out of training.
    """
    parts = parts.copy()
    is_seen = group_has_part(parts, groups, Part.TRAIN)
    for is_side in (labels == 0, labels > 0):
        tested = is_side & (parts == Part.TEST)
        new, distinct = (np.count_nonzero(np.bincount(groups[rows])) for rows in (tested & ~is_seen, tested))
        if new < min(FEWEST_DISTINCT, _FEW_NEW * distinct):
            is_too_early = parts < _one_part_each(parts, groups, labels, rng)
            parts[is_too_early & group_has_part(np.where(is_side, parts, Part.UNUSED), groups, Part.TEST)] = Part.UNUSED
            is_seen = group_has_part(parts, groups, Part.TRAIN)
    parts[is_seen & (parts == Part.VALIDATION)] = Part.VALIDATION_REPEAT
    parts[is_seen & (parts == Part.TEST)] = Part.REPEAT
    return parts


def _one_part_each(parts: np.ndarray, groups: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each row, the one part that its group is given. A group that lies within one part keeps that part."""
    used = np.flatnonzero(parts <= Part.TEST)
    rows_by_part = np.zeros((groups.max() + 1, 3))
    np.add.at(rows_by_part, (groups[used], parts[used]), 1)
    sizes = rows_by_part.sum(axis=1)
    present = rng.permutation(np.flatnonzero(sizes))
    mean_part = rows_by_part @ np.arange(3) / sizes.clip(1)
    # Groups that span parts are lined up from the earliest to the latest, and cut in the parts' proportions.
    spanning = present[rows_by_part[present].max(axis=1) < sizes[present]]
    spanning = spanning[np.argsort(mean_part[spanning], kind="stable")]
    given = mean_part.astype(np.int8)
    for places in indices_by_key(rarest_class(labels, groups)[spanning]):
        members = spanning[places]
        ends = np.cumsum(rows_by_part[members].sum(axis=0))
        given[members] = np.searchsorted(ends[:-1], np.cumsum(sizes[members]) - sizes[members] / 2, side="right")
    return given[groups]
