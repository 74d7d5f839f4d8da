"""Dividing and sampling rows so that every class keeps its proportion."""

import numpy as np

from baserate.engine.core.grouping import indices_by_key

_LARGE_GROUP = 0.02  # a group with more than this fraction of its class would skew a part if placed at random


def part_fractions(test_share: float | None) -> np.ndarray:
    """Return the fractions for training, validation and test. Validation is a fifth of the non-test rows at most."""
    test = test_share or 1 / 3
    validation = min((1 - test) / 5, test)
    return np.array([1 - test - validation, validation, test])


def rarest_class(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return, for each group, the rank by size of its rarest class. Groups are stratified by this."""
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable")).astype(np.int16)
    rarest = np.full(groups.max() + 1, len(rarity), np.int16)
    np.minimum.at(rarest, groups, rarity[labels])
    return rarest


def assign_groups(
    labels: np.ndarray, groups: np.ndarray, fractions: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return each row's part. Groups stay whole, and each part gets its fraction of each class's rows."""
    sizes = np.bincount(groups)
    present = np.flatnonzero(sizes)
    part_of_group = np.zeros(len(sizes), np.int8)
    for members in indices_by_key(rarest_class(labels, groups)[present]):
        shuffled = rng.permutation(present[members])
        part_of_group[shuffled] = _assign(sizes[shuffled], fractions)
    return part_of_group[groups]


def _assign(sizes: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Return each group's part. Large groups go to the part with most room; small ones then fill up in order."""
    parts = np.zeros(len(sizes), np.int8)
    room = fractions * sizes.sum()
    is_large = sizes > _LARGE_GROUP * sizes.sum()
    for group in sorted(np.flatnonzero(is_large), key=lambda group: -sizes[group]):
        parts[group] = room.argmax()
        room[parts[group]] -= sizes[group]
    small = sizes[~is_large]
    if len(small):
        ends = np.cumsum(room.clip(0))
        parts[~is_large] = np.searchsorted(ends[:-1] / ends[-1] * small.sum(), np.cumsum(small) - small / 2)
    # An empty part takes the smallest group that another can spare. The larger parts choose first.
    for part in np.argsort(-fractions, kind="stable")[: len(sizes)]:
        counts = np.bincount(parts, minlength=len(fractions))
        if not counts[part]:
            spare = np.flatnonzero((counts[parts] > 1) | (fractions[parts] < fractions[part]))
            parts[spare[sizes[spare].argmin()]] = part
    return parts


def sample_rows(labels: np.ndarray, budget: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Sample `budget` rows, keeping rare classes whole. Return their indices, and weights that undo the sampling."""
    counts = np.bincount(labels)
    # Half of the budget is divided equally among the classes, and the rest in proportion to their remaining rows.
    guaranteed = np.minimum(counts, max(1, budget // (2 * int(np.count_nonzero(counts)))))
    remaining = np.cumsum(counts - guaranteed)
    quota = guaranteed + np.diff(remaining * (budget - guaranteed.sum()) // remaining[-1], prepend=0)
    picked = [rng.choice(members, quota[labels[members[0]]], replace=False) for members in indices_by_key(labels)]
    rows = np.sort(np.concatenate(picked))
    return rows, (counts / np.maximum(quota, 1))[labels[rows]]
