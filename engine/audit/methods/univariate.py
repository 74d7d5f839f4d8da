"""How well one column alone tells classes apart, on rows that it was not fitted to."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from scipy.sparse import issparse

from baserate.engine.audit.context import AuditContext, some
from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.stratify import assign_groups
from baserate.engine.features.vocabulary import most_informative

_ROWS = 20_000
_RESOLUTIONS = (8, 32, 256)
_TERMS = 100
_HALVES = np.array([0.5, 0.5])
_FEW_GROUPS, _FLAG_VALUES = 100, 4


class Probe:
    """A sample with as many rows of each class as can be had, in two halves that share no equal rows."""

    def __init__(self, rows: np.ndarray, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> None:
        """`labels` and `groups` are those of `rows`."""
        classes = list(indices_by_key(labels))
        picked = np.sort(np.concatenate([some(members, max(_ROWS // len(classes), 50), rng) for members in classes]))
        self.rows, self._labels = rows[picked], np.unique(labels[picked], return_inverse=True)[1]
        self._half = assign_groups(self._labels, groups[picked], _HALVES, rng).astype(np.int64)
        # With few distinct rows, a half may lack one side of a flag; and no flag can learn rows by heart.
        self._half_for_flags = self._half
        if len(np.unique(groups[picked])) < _FEW_GROUPS:
            self._half_for_flags = assign_groups(self._labels, np.arange(len(picked)), _HALVES, rng).astype(np.int64)
        self.classes = len(classes)

    def univariate_score(self, values: pl.Series) -> float:
        """Balanced accuracy of the best guess for each value, or band of values, learnt on the other half."""
        _, codes, counts = np.unique(_comparable(values), return_inverse=True, return_counts=True)
        codings = [
            _bands(counts, bands)[codes] for bands in _RESOLUTIONS
        ]  # text in order groups mal/1.exe and mal/2.exe
        half = self._half_for_flags if len(counts) <= _FLAG_VALUES else self._half
        return max(self._accuracy(each, half) for each in [*codings, *([codes] if values.dtype == pl.String else [])])

    def univariate_scores(self, columns: Iterable[pl.Series]) -> dict[str, float]:
        """The strongest first. The columns hold this probe's rows."""
        return dict(
            sorted(((column.name, self.univariate_score(column)) for column in columns), key=lambda pair: -pair[1])
        )

    def _accuracy(self, codes: np.ndarray, half: np.ndarray) -> float:
        shape = 2, int(codes.max()) + 1, self.classes
        cells = np.ravel_multi_index((half, codes, self._labels), shape)
        counts = np.bincount(cells, minlength=int(np.prod(shape))).reshape(shape)
        guesses = (counts / counts.sum(axis=1, keepdims=True).clip(1)).argmax(axis=2)
        right = guesses[1 - half, codes] == self._labels
        return float((np.bincount(self._labels, right) / np.bincount(self._labels)).mean())

    def model_columns(self, context: AuditContext) -> list[pl.Series]:
        """What the model is given for these rows. Of sparse terms, the likeliest only."""
        if context.experiment.features == "columns":
            return context.split_data.table[self.rows].get_columns()
        matrix = context.encoder.matrix(self.rows)
        columns = np.arange(matrix.shape[1])
        if issparse(matrix):
            columns = most_informative(matrix[self._half == 0], self._labels[self._half == 0], _TERMS)
            matrix = matrix[:, columns].toarray()
        return [
            pl.Series(context.encoder.name(column), values) for column, values in zip(columns, matrix.T, strict=True)
        ]


def label_probe(context: AuditContext) -> Probe:
    rows = np.arange(len(context.dataset))
    return Probe(rows, context.sides, context.split_data.groups[rows], context.rng())


def _comparable(values: pl.Series) -> np.ndarray:
    return (
        values.rank("dense").fill_null(0).to_numpy() if values.dtype == pl.String else values.to_physical().to_numpy()
    )


def _bands(counts: np.ndarray, bands: int) -> np.ndarray:
    """For values in order, bands of about equal weight. A common value, such as port 80, gets its own."""
    share = counts / counts.sum() * bands
    begins = (np.diff(np.floor(np.cumsum(share) - share), prepend=0) > 0) | (share >= 0.5)
    return np.cumsum(begins | np.r_[False, share[:-1] >= 0.5])
