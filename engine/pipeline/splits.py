"""Which rows train, which validate and which test."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import join_names
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.parts import FEWEST_DISTINCT, Part
from baserate.engine.core.stratify import assign_groups, part_fractions
from baserate.engine.pipeline.time_splits import UNASSIGNED, split_by_time, split_within_attacks


@dataclass
class Split:
    parts: np.ndarray
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SplitContext:
    """All that a split may go by."""

    dataset: Dataset
    experiment: Experiment
    groups: np.ndarray  # what is dealt out whole: entities under --group, or else equal rows
    rng: np.random.Generator

    @property
    def fractions(self) -> np.ndarray:
        return part_fractions(self.experiment.test_share)

    def deal(self, rows: np.ndarray, parts: int = 3) -> np.ndarray:
        fractions = self.fractions[:parts]
        return assign_groups(self.dataset.labels[rows], self.groups[rows], fractions / fractions.sum(), self.rng)


def _with_rest_grouped(context: SplitContext, parts: np.ndarray) -> Split:
    if not len(rest := np.flatnonzero(parts == UNASSIGNED)):
        return Split(parts)
    parts[rest] = context.deal(rest)
    names = join_names(context.dataset.classes[code] for code in np.unique(context.dataset.labels[rest]))
    why = "have no time, or under three distinct times"
    return Split(parts, [f"{len(rest):,} rows of {names} {why}, so they were split grouped."])


def _within_attacks(context: SplitContext) -> Split:
    dataset, times = context.dataset, context.dataset.times
    assert times is not None
    return _with_rest_grouped(
        context, split_within_attacks(times, dataset.labels, bool(dataset.benign), context.fractions)
    )


def _forward(context: SplitContext) -> Split:
    assert context.dataset.times is not None
    return _with_rest_grouped(context, split_by_time(context.dataset.times, context.fractions))


def _prefix(context: SplitContext) -> Split:
    labels, wanted = context.dataset.labels, context.experiment.train_packets
    clean = labels == 0
    if context.dataset.kind.is_stream:  # a later packet's features are tainted by the attack around it
        clean = np.logical_and.accumulate(clean)
    if wanted is None:
        parts, times = np.full(len(labels), Part.TEST, np.int8), context.dataset.times
        parts[clean] = UNASSIGNED if times is None else split_by_time(times[clean], context.fractions)
        return _with_rest_grouped(context, parts)
    validation = min(wanted // 4, (int(clean.sum()) - wanted) // 3)
    return Split(np.searchsorted([wanted, wanted + validation], np.arange(len(labels)), side="right").astype(np.int8))


def _grouped(context: SplitContext) -> Split:
    split = Split(context.deal(np.arange(len(context.dataset))))
    tested, by_entity = context.groups[split.parts == Part.TEST], context.experiment.group_column
    if (count := np.count_nonzero(np.bincount(tested))) < FEWEST_DISTINCT < len(tested) / 2 and not by_entity:
        split.notes.append(
            f"The {len(tested):,} test rows are copies of {count}, none seen in training. "
            "If real traffic has so few distinct rows too, use the random split."
        )
    return split


def _random(context: SplitContext) -> Split:
    return _grouped(
        context if context.experiment.group_column else replace(context, groups=np.arange(len(context.dataset)))
    )


def _given(context: SplitContext) -> Split:
    parts = context.dataset.given_parts.copy()
    if not (parts == Part.VALIDATION).any():
        training = np.flatnonzero(parts == Part.TRAIN)
        parts[training] = context.deal(training, parts=2)
    return Split(parts)


def _leave_out(context: SplitContext) -> Split:
    name, fold = context.experiment.group_column or context.dataset.group_column, context.experiment.fold
    values, column = context.dataset.values_of(name), context.dataset.table[name or ""]
    test, validation = (column.eq_missing(values[place]).to_numpy() for place in (fold, fold - 1))
    parts = np.select([test, validation & (len(values) > 2)], [Part.TEST, Part.VALIDATION]).astype(np.int8)
    return Split(parts, [f"Tested on {name} {values[fold]}: fold {fold}, of 0 to {len(values) - 1}."])


SPLITTERS: dict[str, Callable[[SplitContext], Split]] = {
    "time": _within_attacks,
    "forward": _forward,
    "grouped": _grouped,
    "random": _random,
    "given": _given,
    "prefix": _prefix,
    "leave-out": _leave_out,
}
