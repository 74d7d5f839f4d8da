"""Finding where errors gather: slices of the rows, each given by one or two conditions.

Among a thousand conditions, some fit any errors by chance. So slices are searched for on half of the distinct rows, and
kept only if the other half confirms them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import bdtrc, xlogy

from baserate.datasets.dataset import Dataset
from baserate.engine.analysis.conditions import Condition
from baserate.engine.analysis.rows import CLASS, WRONG, Rows, tested_rows
from baserate.engine.core.deployment import Rule
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result

SIGNIFICANCE = 0.01  # of one test; before any slice is found, each kind of error gets two
MIN_RATIO = 2  # of the error rate in a slice to that outside it
MIN_ERRORS = 10  # distinct ones, to search at all
_MAX_SLICES = 4
_MIN_SHARE = 0.05  # of the errors
_SEARCHED_ERRORS, _SEARCHED_OTHERS = 1_000, 4_000
_FIRST_OF_PAIR = 24  # the best conditions, each of which is tried with every other
_COMMON_VALUES, _MIN_VALUE_SHARE = 4, 0.05
_QUANTILES = {">=": (0.0, 0.1, 0.3, 0.5), "<=": (0.5, 0.7, 0.9, 1.0)}  # of the errors' values
# Of conditions that fit about equally well, a port or a host says more than a statistic does.
_NAME_BONUS = 1.15


@dataclass(frozen=True)
class Slice:
    conditions: tuple[Condition, ...]
    rows: int
    errors: int


@dataclass(frozen=True)
class ErrorKind:
    """One kind of error, such as misses, among the rows that can have it."""

    name: str
    labels: tuple[int, ...]  # the true classes of those rows
    rows: int
    errors: int
    distinct_errors: int
    slices: list[Slice]


def error_kinds(result: Result, rule: Rule, dataset: Dataset) -> list[ErrorKind]:
    """Search the misses and the false alarms apart, since little else sets them off from each other."""
    test, labels = result.done.test, tuple(range(len(result.done.classes)))
    populations = {"errors": labels}
    if result.done.has_benign:
        populations = {"misses" if result.is_binary else "misclassified attacks": labels[1:]}
        populations["false alarms" if result.has_test_labels else "flagged rows"] = (0,)
    evaluation = evaluate(result, rule)
    is_wrong, kinds = evaluation.predicted != evaluation.truth(test), []
    for name, own_labels in populations.items():
        indices = np.flatnonzero(
            (test.labels >= min(own_labels, default=1)) & (test.labels <= max(own_labels, default=0))
        )
        if len(indices):
            is_error, groups = is_wrong[indices], test.groups[indices]
            slices = find_slices(tested_rows(result, rule, dataset, indices), is_error, groups)
            distinct = len(np.unique(groups[is_error]))
            kinds.append(ErrorKind(name, own_labels, len(indices), int(is_error.sum()), distinct, slices))
    return kinds


def find_slices(rows: Rows, is_error: np.ndarray, groups: np.ndarray) -> list[Slice]:
    """Return the confirmed slices, each found among the rows that the earlier ones leave. Duplicates share a group."""
    rng = np.random.default_rng(0)
    distinct = rng.permutation(unique_first_seen(groups)[0])
    errors, others = distinct[is_error[distinct]], distinct[~is_error[distinct]]
    if min(len(errors), len(others)) < MIN_ERRORS:
        return []
    search = _Search(rows, errors[::2][:_SEARCHED_ERRORS], others[::2][:_SEARCHED_OTHERS])
    is_held_out = np.zeros(len(rows), bool)
    is_held_out[np.r_[errors[1::2], others[1::2]]] = True
    min_errors = _MIN_SHARE * np.count_nonzero(is_error & is_held_out)

    slices = []
    for _ in range(_MAX_SLICES):
        for indices in search.candidates():
            conditions = tuple(search.conditions[index] for index in indices)
            masks = [rows.mask([condition]) for condition in conditions]
            inside = np.logical_and.reduce(masks)
            # Each half of a pair must add to the other, or it is only decoration.
            scopes = [is_held_out & mask for mask in masks] if len(masks) > 1 else [is_held_out]
            is_large = np.count_nonzero(is_error & is_held_out & inside) >= min_errors
            if is_large and all(_is_confirmed(inside[scope], is_error[scope]) for scope in scopes):
                break
        else:
            break
        slices.append(Slice(conditions, int(inside.sum()), int(np.count_nonzero(inside & is_error))))
        search.remove(indices)
        is_held_out &= ~inside
    return sorted(slices, key=lambda each: -each.errors)


def _is_confirmed(inside: np.ndarray, is_error: np.ndarray) -> bool:
    """Whether more errors lie inside than its size explains, by a binomial test, and at a clearly higher rate."""
    size, errors, errors_inside = (int(np.count_nonzero(mask)) for mask in (inside, is_error, inside & is_error))
    if not errors_inside or size == len(inside):
        return False
    is_higher = errors_inside / size >= MIN_RATIO * (errors - errors_inside) / (len(inside) - size)
    return is_higher and bool(bdtrc(errors_inside - 1, errors, size / len(inside)) < SIGNIFICANCE)


class _Search:
    """Every condition's mask on a sample of errors and of other rows, as bits, so that pairs are quick to count."""

    def __init__(self, rows: Rows, errors: np.ndarray, others: np.ndarray) -> None:
        sample, roles = rows.take(np.r_[errors, others]), rows.dataset.roles
        documents = rows.dataset.kind.document_columns
        names = [name for name, own in rows.data_columns.items() if roles[own] != "metadata" and own not in documents]
        self.conditions: list[Condition] = []
        masks, bonuses = [np.ones(len(sample), bool)], []
        for name in [CLASS, *names] if WRONG in rows.verdicts else names:
            values = sample.column(name)
            is_name = not values.dtype.is_numeric() or roles[rows.data_columns[name]] == "identifier"
            for condition in dict.fromkeys(_conditions(values[: len(errors)])):
                self.conditions.append(condition)
                masks.append(condition.mask(values))
                bonuses.append(_NAME_BONUS if is_name and condition.operator == "=" else 1.0)
        self._bonuses, matrix = np.array(bonuses), np.array(masks)
        by_outcome = _as_bits(matrix[:, : len(errors)]), _as_bits(matrix[:, len(errors) :])
        self._left = [bits[0].copy() for bits in by_outcome]  # the rows that no slice holds yet
        self._bits = [bits[1:] for bits in by_outcome]

    def candidates(self) -> Iterator[tuple[int, ...]]:
        """Yield the best pair, if it beats the best single condition, and then that condition."""
        if not self.conditions:
            return
        singles = self._scores(self._left) * self._bonuses
        if singles.max() <= 0:
            return
        firsts = np.argsort(-singles, kind="stable")[:_FIRST_OF_PAIR]
        pairs = self._scores(
            [(bits[firsts] & left)[:, None] for bits, left in zip(self._bits, self._left, strict=True)]
        )
        pairs *= np.sqrt(self._bonuses[firsts, None] * self._bonuses)
        first, second = np.unravel_index(pairs.argmax(), pairs.shape)
        if pairs[first, second] > singles.max() and firsts[first] != second:
            yield int(firsts[first]), int(second)
        yield (int(firsts[0]),)

    def _scores(self, scopes: list[np.ndarray]) -> np.ndarray:
        """Return each condition's log-likelihood ratio within the scopes, or 0 where errors are no more common."""
        errors, others = (_count(bits & scope) for bits, scope in zip(self._bits, scopes, strict=True))
        all_errors, all_others = map(_count, self._left)
        ratio = _log_likelihood(errors, others) + _log_likelihood(all_errors - errors, all_others - others)
        return np.where(errors * all_others > others * all_errors, ratio - _log_likelihood(all_errors, all_others), 0)

    def remove(self, indices: tuple[int, ...]) -> None:
        for bits, left in zip(self._bits, self._left, strict=True):
            left &= ~np.bitwise_and.reduce(bits[list(indices)])


def _as_bits(masks: np.ndarray) -> np.ndarray:
    return np.packbits(np.pad(masks, ((0, 0), (0, -masks.shape[1] % 64))), axis=1).view(np.uint64)


def _count(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits).sum(axis=-1, dtype=np.int64)


def _log_likelihood(errors: np.ndarray, others: np.ndarray) -> np.ndarray:
    return xlogy(errors, errors) + xlogy(others, others) - xlogy(errors + others, errors + others)


def _conditions(errors: pl.Series) -> Iterator[Condition]:
    """Yield the conditions worth trying on a column, given its values among the errors."""
    known = errors.drop_nans().drop_nulls() if errors.dtype.is_float() else errors.drop_nulls()
    if len(known) <= (1 - _MIN_VALUE_SHARE) * len(errors):
        yield Condition(errors.name, "=", None)
    if not len(known):
        return
    values, counts = np.unique(known.to_numpy(), return_counts=True)
    items = values.tolist()
    for index in np.argsort(-counts, kind="stable")[:_COMMON_VALUES]:
        if counts[index] >= max(_MIN_VALUE_SHARE * len(errors), 2):
            yield Condition(errors.name, "=", items[index])
    if errors.dtype != pl.String:
        ranks = np.cumsum(counts)
        for operator, quantiles in _QUANTILES.items():
            for index in np.searchsorted(ranks, np.array(quantiles) * ranks[-1]):
                yield Condition(errors.name, operator, _rounded(items[index], is_upper_end=operator == "<="))


def _rounded(value: Any, *, is_upper_end: bool) -> Any:
    """Round a number outwards to three digits, so that it is easy to read. A port stays as it is."""
    if not isinstance(value, int | float) or not 1e-300 < abs(value) < 1e300:
        return value
    if value == int(value) and abs(value) < 1e5:
        return value
    step = 10.0 ** (math.floor(math.log10(abs(value))) - 2)
    return float(f"{(math.ceil if is_upper_end else math.floor)(value / step) * step:.3g}")
