"""Which rows train, which validate and which test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import listing
from baserate.engine.experiment import Experiment
from baserate.engine.result import FEWEST_DISTINCT, Part

_LARGE_GROUP = 0.02  # of its class: too large to be placed blindly
_WEEK = 7  # days


@dataclass
class Split:
    parts: np.ndarray
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Cut:
    """All that a split may go by."""

    dataset: Dataset
    experiment: Experiment
    groups: np.ndarray
    rng: np.random.Generator

    @property
    def shares(self) -> np.ndarray:
        """A third is test. Validation is a fifth of the rest, and no more than the test part."""
        test = self.experiment.test_share or 1 / 3
        validation = min((1 - test) / 5, test)
        return np.array([1 - test - validation, validation, test])

    def deal(self, rows: np.ndarray, parts: int = 3) -> np.ndarray:
        shares = self.shares[:parts]
        return deal_groups(self.dataset.labels[rows], self.groups[rows], shares / shares.sum(), self.rng)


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


def _cut_in_time(times: np.ndarray, shares: np.ndarray) -> np.ndarray | None:
    """Earlier rows train and later rows test; None if there are under three distinct times."""
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 3:
        return None
    before = np.cumsum(counts) - counts
    test = np.abs(before - shares[:2].sum() * len(times)).argmin().clip(2, len(moments) - 1)
    validation = np.abs(before - shares[0] / shares[:2].sum() * before[test]).argmin().clip(1, test - 1)
    return np.searchsorted(moments[[validation, test]], times, side="right")


def _in_time(cut: Cut, rows: np.ndarray, keyings: list[np.ndarray], why: str) -> Split:
    """Cut the rows of each key apart. Those too thin to cut fall to the next keying, and last to `grouped`."""
    times, parts = cut.dataset.times, np.where(rows, -1, Part.TEST).astype(np.int8)
    for keys in keyings if times is not None else ():
        assert times is not None
        waiting = np.flatnonzero((parts < 0) & ~np.isnat(times))
        for members in strata(keys[waiting]):
            if (found := _cut_in_time(times[waiting[members]].view(np.int64), cut.shares)) is not None:
                parts[waiting[members]] = found
    if not len(rest := np.flatnonzero(parts < 0)):
        return Split(parts)
    parts[rest] = cut.deal(rest)
    names = listing(cut.dataset.classes[code] for code in np.unique(cut.dataset.labels[rest]))
    return Split(parts, [f"{len(rest):,} rows of {names} have no time, or {why}, so they were split grouped."])


def _by_time(cut: Cut) -> Split:
    times, labels = cut.dataset.times, cut.dataset.labels
    assert times is not None
    # Days too thin to cut are pooled and cut together, which keeps the order within each.
    split = _in_time(cut, labels >= 0, [day_and_class(times, labels), labels], "under three distinct times")
    trained, tested = (
        times[(split.parts == part) & (labels > 0) & ~np.isnat(times)] for part in (Part.TRAIN, Part.TEST)
    )
    if len(trained) and len(tested) and (days := (trained.max() - tested.min()) // np.timedelta64(1, "D")) > _WEEK:
        split.notes.append(f"It trains on attacks up to {days:,} days later than it tests. The forward split does not.")
    return split


def _forward(cut: Cut) -> Split:
    labels = cut.dataset.labels
    return _in_time(cut, labels >= 0, [np.zeros_like(labels)], "under three distinct times in all")


def _prefix(cut: Cut) -> Split:
    labels, wanted = cut.dataset.labels, cut.experiment.train_packets
    clean = labels == 0
    if cut.dataset.content == "packets":  # a later packet's features are tainted by the attack around it
        clean = np.logical_and.accumulate(clean)
    if wanted is None:
        return _in_time(cut, clean, [labels], "under three distinct times")
    validation = min(wanted // 4, (int(clean.sum()) - wanted) // 3)
    return Split(np.searchsorted([wanted, wanted + validation], np.arange(len(labels)), side="right").astype(np.int8))


def _grouped(cut: Cut) -> Split:
    split = Split(cut.deal(np.arange(len(cut.dataset))))
    tested = cut.groups[split.parts == Part.TEST]
    if (count := np.count_nonzero(np.bincount(tested))) < FEWEST_DISTINCT < len(tested) / 2:
        split.notes.append(
            f"The {len(tested):,} test rows are copies of {count}, none seen in training. "
            "If real traffic has so few distinct rows too, use the random split."
        )
    return split


def _random(cut: Cut) -> Split:
    return _grouped(replace(cut, groups=np.arange(len(cut.dataset))))


def _given(cut: Cut) -> Split:
    is_test = np.array([file.is_test for file in cut.dataset.files])[cut.dataset.file_of_row]
    parts = np.full(len(is_test), Part.TEST, np.int8)
    parts[~is_test] = cut.deal(np.flatnonzero(~is_test), parts=2)
    return Split(parts)


def _leave_out(cut: Cut) -> Split:
    names, fold = cut.dataset.group_names, cut.experiment.fold
    column = cut.dataset.table[cut.dataset.group_column or ""]
    test, validation = (column.eq_missing(names[place]).to_numpy() for place in (fold, fold - 1))
    parts = np.select([test, validation & (len(names) > 2)], [Part.TEST, Part.VALIDATION]).astype(np.int8)
    return Split(parts, [f"Tested on {column.name} {names[fold]}: fold {fold}, of 0 to {len(names) - 1}."])


SPLITTERS: dict[str, Callable[[Cut], Split]] = {
    "time": _by_time,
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
