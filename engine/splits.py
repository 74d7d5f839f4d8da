"""Which rows train, which validate and which test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import listing
from baserate.engine.result import Part

SHARES = np.array([8, 2, 5]) / 15  # a third is test; a fifth of the rest is validation
_LARGE_GROUP = 0.02  # of its class: too large to be placed blindly


@dataclass
class Split:
    parts: np.ndarray
    notes: list[str] = field(default_factory=list)


def strata(keys: np.ndarray) -> Iterator[np.ndarray]:
    """The positions of each key in turn."""
    order = np.argsort(keys, kind="stable")
    if len(order):
        yield from np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def day_and_class(times: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[D]").astype(np.int64) << 16 | labels


def deal_groups(labels: np.ndarray, groups: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whole groups to parts, so that each part gets its share of each class's rows."""
    sizes = np.bincount(groups)
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable")).astype(np.int16)
    rarest = np.full(len(sizes), len(rarity), np.int16)
    np.minimum.at(rarest, groups, rarity[labels])
    present = np.flatnonzero(sizes)
    part_of_group = np.zeros(len(sizes), np.int8)
    for members in strata(rarest[present]):
        shuffled = rng.permutation(present[members])
        part_of_group[shuffled] = _deal(sizes[shuffled], shares)
    return part_of_group[groups]


def _deal(sizes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Large groups go first, each where there is most room; the others fill up in the order given."""
    parts = np.zeros(len(sizes), np.int8)
    room = shares * sizes.sum()
    is_large = sizes > _LARGE_GROUP * sizes.sum()
    for group in sorted(np.flatnonzero(is_large), key=lambda group: -sizes[group]):
        parts[group] = room.argmax()
        room[parts[group]] -= sizes[group]
    if len(small := sizes[~is_large]):
        ends = np.cumsum(room.clip(0))
        parts[~is_large] = np.searchsorted(ends[:-1] / ends[-1] * small.sum(), np.cumsum(small) - small / 2)
    # An empty part takes the smallest group that another can spare; the largest shares come first.
    for part in np.argsort(-shares, kind="stable")[: len(sizes)]:
        counts = np.bincount(parts, minlength=len(shares))
        if not counts[part]:
            spare = np.flatnonzero((counts[parts] > 1) | (shares[parts] < shares[part]))
            parts[spare[sizes[spare].argmin()]] = part
    return parts


def _cut_in_time(times: np.ndarray) -> np.ndarray | None:
    """Earlier rows train and later rows test; None if there are under three distinct times."""
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 3:
        return None
    before = np.cumsum(counts) - counts
    test = np.abs(before - SHARES[:2].sum() * len(times)).argmin().clip(2, len(moments) - 1)
    validation = np.abs(before - SHARES[0] / SHARES[:2].sum() * before[test]).argmin().clip(1, test - 1)
    return np.searchsorted(moments[[validation, test]], times, side="right")


def _by_time(dataset: Dataset, groups: np.ndarray, rng: np.random.Generator) -> Split:
    assert dataset.times is not None
    times, labels = dataset.times, dataset.labels
    parts = np.full(len(dataset), -1, np.int8)
    # Days too thin to cut are pooled and cut together, which keeps the order within each.
    for keys in (day_and_class(times, labels), labels):
        waiting = np.flatnonzero((parts < 0) & ~np.isnat(times))
        for members in strata(keys[waiting]):
            if (cut := _cut_in_time(times[waiting[members]].view(np.int64))) is not None:
                parts[waiting[members]] = cut
    return _rest_grouped(parts, dataset, groups, rng, "no time, or under three distinct times")


def _forward(dataset: Dataset, groups: np.ndarray, rng: np.random.Generator) -> Split:
    assert dataset.times is not None
    times = dataset.times
    parts = np.full(len(dataset), -1, np.int8)
    if (cut := _cut_in_time(times[~np.isnat(times)].view(np.int64))) is not None:
        parts[~np.isnat(times)] = cut
    return _rest_grouped(parts, dataset, groups, rng, "no time, or under three distinct times in all")


def _rest_grouped(parts: np.ndarray, dataset: Dataset, groups: np.ndarray, rng: np.random.Generator, why: str) -> Split:
    rest = np.flatnonzero(parts < 0)
    if not len(rest):
        return Split(parts)
    parts[rest] = deal_groups(dataset.labels[rest], groups[rest], SHARES, rng)
    names = listing(dataset.classes[code] for code in np.unique(dataset.labels[rest]))
    return Split(parts, [f"{len(rest):,} rows of {names} have {why}, so they were split grouped."])


def _grouped(dataset: Dataset, groups: np.ndarray, rng: np.random.Generator) -> Split:
    return Split(deal_groups(dataset.labels, groups, SHARES, rng))


def _random(dataset: Dataset, groups: np.ndarray, rng: np.random.Generator) -> Split:
    return _grouped(dataset, np.arange(len(dataset)), rng)


def _given(dataset: Dataset, groups: np.ndarray, rng: np.random.Generator) -> Split:
    training = ~np.array([file.is_test for file in dataset.files])[dataset.file_of_row]
    parts = np.full(len(dataset), Part.TEST, np.int8)
    parts[training] = deal_groups(dataset.labels[training], groups[training], SHARES[:2] / SHARES[:2].sum(), rng)
    return Split(parts)


SPLITTERS: dict[str, Callable[[Dataset, np.ndarray, np.random.Generator], Split]] = {
    "time": _by_time,
    "forward": _forward,
    "grouped": _grouped,
    "random": _random,
    "given": _given,
}


def sample_rows(labels: np.ndarray, budget: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Positions of `budget` rows with rare classes whole, and weights that restore every class's size."""
    counts = np.bincount(labels)
    assured = np.minimum(counts, max(1, budget // (2 * int(np.count_nonzero(counts)))))
    beyond = np.cumsum(counts - assured)
    quota = assured + np.diff(beyond * (budget - assured.sum()) // beyond[-1], prepend=0)
    picked = [rng.choice(members, quota[labels[members[0]]], replace=False) for members in strata(labels)]
    rows = np.sort(np.concatenate(picked))
    return rows, (counts / np.maximum(quota, 1))[labels[rows]]
