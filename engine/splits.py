"""Which rows train, which validate and which test."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import listing
from baserate.engine.experiment import Experiment
from baserate.engine.pipeline.time_cuts import UNPLACED, cut_once, cut_within_attacks, strata
from baserate.engine.result import FEWEST_DISTINCT, Part

_LARGE_GROUP = 0.02  # of its class: too large to be placed blindly


@dataclass
class Split:
    parts: np.ndarray
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Cut:
    """All that a split may go by."""

    dataset: Dataset
    experiment: Experiment
    groups: np.ndarray  # what is dealt out whole: entities under --group, or else equal rows
    rng: np.random.Generator

    @property
    def shares(self) -> np.ndarray:
        return part_fractions(self.experiment.test_share)

    def deal(self, rows: np.ndarray, parts: int = 3) -> np.ndarray:
        shares = self.shares[:parts]
        return deal_groups(self.dataset.labels[rows], self.groups[rows], shares / shares.sum(), self.rng)


def part_fractions(test_share: float | None) -> np.ndarray:
    """A third is test. Validation is a fifth of the rest, and no more than the test part."""
    test = test_share or 1 / 3
    validation = min((1 - test) / 5, test)
    return np.array([1 - test - validation, validation, test])


def rarest_class(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each group, the rank by size of its rarest class. Groups are stratified by this."""
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable")).astype(np.int16)
    rarest = np.full(groups.max() + 1, len(rarity), np.int16)
    np.minimum.at(rarest, groups, rarity[labels])
    return rarest


def deal_groups(labels: np.ndarray, groups: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whole groups to parts, so that each part gets its share of each class's rows."""
    sizes = np.bincount(groups)
    present = np.flatnonzero(sizes)
    part_of_group = np.zeros(len(sizes), np.int8)
    for members in strata(rarest_class(labels, groups)[present]):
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


def _with_rest_grouped(cut: Cut, parts: np.ndarray) -> Split:
    if not len(rest := np.flatnonzero(parts == UNPLACED)):
        return Split(parts)
    parts[rest] = cut.deal(rest)
    names = listing(cut.dataset.classes[code] for code in np.unique(cut.dataset.labels[rest]))
    why = "have no time, or under three distinct times"
    return Split(parts, [f"{len(rest):,} rows of {names} {why}, so they were split grouped."])


def _within_attacks(cut: Cut) -> Split:
    dataset, times = cut.dataset, cut.dataset.times
    assert times is not None
    return _with_rest_grouped(cut, cut_within_attacks(times, dataset.labels, bool(dataset.benign), cut.shares))


def _forward(cut: Cut) -> Split:
    assert cut.dataset.times is not None
    return _with_rest_grouped(cut, cut_once(cut.dataset.times, cut.shares))


def _prefix(cut: Cut) -> Split:
    labels, wanted = cut.dataset.labels, cut.experiment.train_packets
    clean = labels == 0
    if cut.dataset.kind.is_stream:  # a later packet's features are tainted by the attack around it
        clean = np.logical_and.accumulate(clean)
    if wanted is None:
        parts, times = np.full(len(labels), Part.TEST, np.int8), cut.dataset.times
        parts[clean] = UNPLACED if times is None else cut_once(times[clean], cut.shares)
        return _with_rest_grouped(cut, parts)
    validation = min(wanted // 4, (int(clean.sum()) - wanted) // 3)
    return Split(np.searchsorted([wanted, wanted + validation], np.arange(len(labels)), side="right").astype(np.int8))


def _grouped(cut: Cut) -> Split:
    split = Split(cut.deal(np.arange(len(cut.dataset))))
    tested, by_entity = cut.groups[split.parts == Part.TEST], cut.experiment.group_column
    if (count := np.count_nonzero(np.bincount(tested))) < FEWEST_DISTINCT < len(tested) / 2 and not by_entity:
        split.notes.append(
            f"The {len(tested):,} test rows are copies of {count}, none seen in training. "
            "If real traffic has so few distinct rows too, use the random split."
        )
    return split


def _random(cut: Cut) -> Split:
    return _grouped(cut if cut.experiment.group_column else replace(cut, groups=np.arange(len(cut.dataset))))


def _given(cut: Cut) -> Split:
    parts = cut.dataset.given_parts.copy()
    if not (parts == Part.VALIDATION).any():
        training = np.flatnonzero(parts == Part.TRAIN)
        parts[training] = cut.deal(training, parts=2)
    return Split(parts)


def _leave_out(cut: Cut) -> Split:
    name, fold = cut.experiment.group_column or cut.dataset.group_column, cut.experiment.fold
    values, column = cut.dataset.values_of(name), cut.dataset.table[name or ""]
    test, validation = (column.eq_missing(values[place]).to_numpy() for place in (fold, fold - 1))
    parts = np.select([test, validation & (len(values) > 2)], [Part.TEST, Part.VALIDATION]).astype(np.int8)
    return Split(parts, [f"Tested on {name} {values[fold]}: fold {fold}, of 0 to {len(values) - 1}."])


SPLITTERS: dict[str, Callable[[Cut], Split]] = {
    "time": _within_attacks,
    "forward": _forward,
    "grouped": _grouped,
    "random": _random,
    "given": _given,
    "prefix": _prefix,
    "leave-out": _leave_out,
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
