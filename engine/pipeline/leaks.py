"""Remove the leaks that a time split allows: the same entity, or the same row, in both training and test.

`parts` holds each row's `Part`. `groups` and `entities` hold an id for each row.
"""

import numpy as np

from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.parts import MIN_DISTINCT_TEST_ROWS, Part, group_has_part
from baserate.engine.core.stratify import rarest_class

_MIN_UNSEEN_FRACTION = 0.25  # of the distinct test rows


def separate_entities(
    parts: np.ndarray, entities: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return `parts` with each entity confined to one part.

    The entity's rows in other parts become unused instead of being moved, which preserves the time order.
    """
    return np.where(parts == _assign_groups_to_parts(parts, entities, labels, rng), parts, Part.UNUSED).astype(np.int8)


def keep_test_entities(parts: np.ndarray, entities: np.ndarray) -> np.ndarray:
    """Like `separate_entities`, for a predefined split: keep every test row, and drop rows from the earlier parts."""
    parts = parts.copy()
    for part in (Part.TEST, Part.VALIDATION):
        parts[(parts < part) & group_has_part(parts, entities, part)] = Part.UNUSED
    return parts


def mark_repeats(parts: np.ndarray, groups: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `parts` with the validation and test rows that duplicate a training row marked as repeats.

    If that would leave almost no benign rows or no attacks to test on, some of their groups are first removed from
    training.
    """
    parts = parts.copy()
    is_seen = group_has_part(parts, groups, Part.TRAIN)
    for is_class in (labels == 0, labels > 0):
        is_test = is_class & (parts == Part.TEST)
        n_distinct = np.count_nonzero(np.bincount(groups[is_test]))
        n_unseen = np.count_nonzero(np.bincount(groups[is_test & ~is_seen]))
        if n_unseen < min(MIN_DISTINCT_TEST_ROWS, _MIN_UNSEEN_FRACTION * n_distinct):
            is_too_early = parts < _assign_groups_to_parts(parts, groups, labels, rng)
            has_test_row = group_has_part(np.where(is_class, parts, Part.UNUSED), groups, Part.TEST)
            parts[is_too_early & has_test_row] = Part.UNUSED
            is_seen = group_has_part(parts, groups, Part.TRAIN)
    parts[is_seen & (parts == Part.VALIDATION)] = Part.VALIDATION_REPEAT
    parts[is_seen & (parts == Part.TEST)] = Part.REPEAT
    return parts


def _assign_groups_to_parts(
    parts: np.ndarray, groups: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Assign each group to one part, and return that part for each row. A group within one part stays there."""
    used = np.flatnonzero(parts <= Part.TEST)
    rows_by_part = np.zeros((groups.max() + 1, 3))
    np.add.at(rows_by_part, (groups[used], parts[used]), 1)
    sizes = rows_by_part.sum(axis=1)
    present = rng.permutation(np.flatnonzero(sizes))
    mean_part = rows_by_part @ np.arange(3) / sizes.clip(1)
    # Sort the groups that span several parts from earliest to latest, and divide them in the parts' proportions.
    spanning = present[rows_by_part[present].max(axis=1) < sizes[present]]
    spanning = spanning[np.argsort(mean_part[spanning], kind="stable")]
    assigned = mean_part.astype(np.int8)
    for indices in indices_by_key(rarest_class(labels, groups)[spanning]):
        members = spanning[indices]
        ends = np.cumsum(rows_by_part[members].sum(axis=0))
        assigned[members] = np.searchsorted(ends[:-1], np.cumsum(sizes[members]) - sizes[members] / 2, side="right")
    return assigned[groups]
