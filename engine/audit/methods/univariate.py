"""Univariate scores: how well a single column predicts the class, on held-out rows."""

import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import polars as pl
from scipy.sparse import issparse

from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.sampling import sample_of
from baserate.engine.audit.tables import sorted_by_value
from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.stratify import assign_groups
from baserate.engine.features.vocabulary import most_informative

_SAMPLE_ROWS = 20_000
_MIN_ROWS_PER_CLASS = 50
_BIN_COUNTS = (8, 32, 256)
_MAX_TERMS = 100
MARGIN = 0.02  # a score that is this close under a threshold is borderline
_MAX_GIVEAWAYS = 3
_STAND_OUT_FACTOR = 4  # a giveaway column makes at most a quarter of the errors of the best ordinary column
_HALVES = np.array([0.5, 0.5])
_MIN_GROUPS = 100  # to keep duplicates in one half even for flags
_MAX_FLAG_VALUES = 4  # a column with no more distinct values counts as a flag


class UnivariateScorer:
    """Scores single columns by two-fold cross-validation on a class-balanced sample. Duplicates stay in one half.

    `rows` is the sample. A column to be scored must hold the values of exactly those rows.
    """

    def __init__(self, rows: np.ndarray, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> None:
        """Sample from `rows`. `labels` and `groups` have one entry for each of them."""
        classes = list(indices_by_key(labels))
        rows_per_class = max(_SAMPLE_ROWS // len(classes), _MIN_ROWS_PER_CLASS)
        picked = np.sort(np.concatenate([sample_of(members, rows_per_class, rng) for members in classes]))
        self.rows = rows[picked]
        self._class_count = len(classes)
        self.labels = np.unique(labels[picked], return_inverse=True)[1]
        self.half = assign_groups(self.labels, groups[picked], _HALVES, rng).astype(np.int64)
        # With few distinct rows, one half may never see one of a flag's values. A flag has too few values to
        # memorise rows, so it is then safe to put duplicates in both halves.
        self._half_for_flags = self.half
        if len(np.unique(groups[picked])) < _MIN_GROUPS:
            self._half_for_flags = assign_groups(self.labels, np.arange(len(picked)), _HALVES, rng).astype(np.int64)

    def score(self, column: pl.Series) -> float:
        """Return the balanced accuracy of predicting the class from the column, under the best of several binnings."""
        return max(map(_balanced_accuracy, self._bin_counts(column)))

    def score_by_class(self, column: pl.Series) -> np.ndarray:
        """Return, for each class, the balanced accuracy of telling it from all the others."""
        return np.max([_balanced_accuracy_by_class(counts) for counts in self._bin_counts(column)], axis=0)

    def _bin_counts(self, column: pl.Series) -> Iterator[np.ndarray]:
        """Yield, for each binning of the column, the number of rows by half, bin and class."""
        _, codes, counts = np.unique(_as_numbers(column), return_inverse=True, return_counts=True)
        # Text is binned too: in sorted order, mal/1.exe and mal/2.exe fall in one bin.
        binnings = [_quantile_bins(counts, bin_count)[codes] for bin_count in _BIN_COUNTS]
        if column.dtype == pl.String:
            binnings.append(codes)
        half = self._half_for_flags if len(counts) <= _MAX_FLAG_VALUES else self.half
        for bins in binnings:
            shape = 2, int(bins.max()) + 1, self._class_count
            cells = (half * shape[1] + bins) * shape[2] + self.labels
            yield np.bincount(cells, minlength=math.prod(shape)).reshape(shape)

    def scores(self, columns: Iterable[pl.Series]) -> dict[str, float]:
        """Return each column's score by name, highest first."""
        return sorted_by_value({column.name: self.score(column) for column in columns})

    def model_columns(self, context: AuditContext) -> list[pl.Series]:
        """Return the model's input columns for the sample. Of sparse terms, return only the most informative."""
        if context.experiment.features == "columns":
            return context.split_data.table[self.rows].get_columns()
        matrix = context.encoder.matrix(self.rows)
        columns = np.arange(matrix.shape[1])
        if issparse(matrix):
            columns = most_informative(matrix[self.half == 0], self.labels[self.half == 0], _MAX_TERMS)
            matrix = matrix[:, columns].toarray()
        return [
            pl.Series(context.encoder.name(column), values) for column, values in zip(columns, matrix.T, strict=True)
        ]


def label_scorer(context: AuditContext) -> UnivariateScorer:
    """Return a scorer for predicting benign or attack (or the class, if none is benign) over the whole dataset."""
    rows = np.arange(len(context.dataset))
    labels, groups = context.coarse_labels, context.split_data.groups[rows]
    return context.shared("label scorer", lambda: UnivariateScorer(rows, labels, groups, context.rng()))


def standing_out(scores: Mapping[str, float], threshold: float) -> list[str]:
    """Return the few columns that reach the threshold while all others are far behind. `scores` must be sorted.

    Where many columns each separate the classes, the classes simply differ, and no column is suspect.
    """
    errors = [1 - score for score in scores.values()]
    for count in range(1, min(_MAX_GIVEAWAYS, len(errors) // 2) + 1):
        if errors[count - 1] > 1 - threshold:
            break
        if errors[count] > max(_STAND_OUT_FACTOR * errors[count - 1], 1 - threshold):
            return list(scores)[:count]
    return []


def _balanced_accuracy(counts: np.ndarray) -> float:
    """Learn each bin's likeliest class on one half, and test it on the other, in both directions."""
    predicted = (counts / counts.sum(axis=1, keepdims=True).clip(1)).argmax(axis=2)
    is_correct = predicted[::-1, :, None] == np.arange(counts.shape[2])
    return float(((counts * is_correct).sum(axis=(0, 1)) / counts.sum(axis=(0, 1))).mean())


def _balanced_accuracy_by_class(counts: np.ndarray) -> np.ndarray:
    """Like `_balanced_accuracy`, for each class against all the others."""
    others = counts.sum(axis=2, keepdims=True) - counts
    own_fraction, other_fraction = (each / each.sum(axis=1, keepdims=True).clip(1) for each in (counts, others))
    is_predicted = (own_fraction > other_fraction)[::-1]
    recall, fpr = ((each * is_predicted).sum(axis=(0, 1)) / each.sum(axis=(0, 1)).clip(1) for each in (counts, others))
    return np.asarray((recall + 1 - fpr) / 2)


def _as_numbers(column: pl.Series) -> np.ndarray:
    """Return numbers that sort as the column's values do."""
    if column.dtype == pl.String:
        return column.rank("dense").fill_null(0).to_numpy()
    return column.to_physical().to_numpy()


def _quantile_bins(counts: np.ndarray, bin_count: int) -> np.ndarray:
    """Return a bin for each distinct value, given their counts in sorted order, so that bins hold about equal counts.

    A common value, such as port 80, gets a bin of its own.
    """
    widths = counts / counts.sum() * bin_count  # in bins
    is_common = widths >= 0.5
    crosses_boundary = np.diff(np.floor(np.cumsum(widths) - widths), prepend=0) > 0
    follows_common = np.r_[False, is_common[:-1]]
    return np.cumsum(crosses_boundary | is_common | follows_common)
