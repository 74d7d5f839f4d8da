"""Turn term counts into a feature matrix. The vocabulary, weights and selection use training rows only."""

from typing import Literal

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from baserate.engine.features.terms import Terms

Weighting = Literal["presence", "tf-idf"]


def mutual_information(matrix: csr_array, labels: np.ndarray) -> np.ndarray:
    """Return the mutual information, in nats, between the label and each column's presence."""
    n_rows, class_sizes = len(labels), np.bincount(labels).astype(np.float64)
    present = csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
    cells = (csr_array((np.ones(n_rows), (labels, np.arange(n_rows)))) @ present).tocoo()
    with_term, class_size = cells.data, class_sizes[cells.row]
    # Sum the differences from an all-zero column. Only the classes in which the term occurs contribute.
    without_term = class_size - with_term
    changes = xlogy(with_term, with_term) + xlogy(without_term, without_term) - xlogy(class_size, class_size)
    joint, total = (np.bincount(cells.col, values, matrix.shape[1]) for values in (changes, with_term))
    return (joint - xlogy(total, total) - xlogy(n_rows - total, n_rows - total) + xlogy(n_rows, n_rows)) / n_rows


def most_informative(matrix: csr_array, labels: np.ndarray, count: int) -> np.ndarray:
    """Return the sorted indices of the `count` columns with the highest mutual information."""
    return np.sort(np.argsort(-mutual_information(matrix, labels).round(12), kind="stable")[:count])


class Vocabulary:
    """Encodes documents by the terms that occur in at least `min_df` training documents.

    The matrix is sparse. If `best` is given, it is dense and has only that many of the most informative terms.
    """

    def __init__(
        self,
        terms: Terms,
        training: np.ndarray,
        labels: np.ndarray,
        weighting: Weighting = "presence",
        best: int | None = None,
        min_df: int = 1,
    ) -> None:
        self.terms, self._weighting = terms, weighting
        repeats = np.bincount(terms.inverse[training], minlength=terms.counts.shape[0])
        entry_weights = np.repeat(repeats, np.diff(terms.counts.indptr))
        document_frequency = np.bincount(terms.counts.indices, entry_weights, len(terms.keys))
        del entry_weights  # as large as all the counts
        self._known = np.flatnonzero(document_frequency >= min_df)
        self._idf = 1 + np.log((1 + len(training)) / (1 + document_frequency[self._known]))
        self._best = most_informative(terms.of(training)[:, self._known], labels[training], best) if best else None
        self.term_of_column = self._known if self._best is None else self._known[self._best]
        self.width = len(self.term_of_column)

    def name(self, column: int) -> str:
        return self.terms.name(int(self.term_of_column[column]))

    def matrix(self, rows: np.ndarray) -> csr_array | np.ndarray:
        counts = self.terms.of(rows)
        if len(self._known) < counts.shape[1]:
            counts = counts[:, self._known]
        values = np.ones(counts.nnz)
        if self._weighting == "tf-idf":
            row = np.repeat(np.arange(len(rows)), np.diff(counts.indptr))
            values = counts.data * self._idf[counts.indices]
            values /= np.sqrt(np.bincount(row, values**2))[row]
        matrix = csr_array((values, counts.indices, counts.indptr), counts.shape)
        return matrix if self._best is None else matrix[:, self._best].toarray()
