"""Counted terms to a matrix, by a vocabulary, weights and a selection that training rows alone decide."""

from typing import Literal

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from baserate.engine.features.terms import Terms

Weighting = Literal["presence", "tf-idf"]


def mutual_information(matrix: csr_array, labels: np.ndarray) -> np.ndarray:
    """For each column, the mutual information between its presence and the label, in nats."""
    rows, sizes = len(labels), np.bincount(labels).astype(np.float64)
    present = csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
    cells = (csr_array((np.ones(rows), (labels, np.arange(rows)))) @ present).tocoo()
    with_term, whole = cells.data, sizes[cells.row]
    # Only classes that hold the term differ from a column that is all zeros.
    changes = xlogy(with_term, with_term) + xlogy(whole - with_term, whole - with_term) - xlogy(whole, whole)
    joint, total = (np.bincount(cells.col, values, matrix.shape[1]) for values in (changes, with_term))
    return (joint - xlogy(total, total) - xlogy(rows - total, rows - total) + xlogy(rows, rows)) / rows


def most_informative(matrix: csr_array, labels: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argsort(-mutual_information(matrix, labels).round(12), kind="stable")[:count])


class Vocabulary:
    """Sparse, unless only the `best` terms are kept. A term must occur in `least` training documents."""

    def __init__(
        self,
        terms: Terms,
        training: np.ndarray,
        labels: np.ndarray,
        weighting: Weighting = "presence",
        best: int | None = None,
        least: int = 1,
    ) -> None:
        self.terms, self._weighting = terms, weighting
        repeats = np.bincount(terms.place[training], minlength=terms.counts.shape[0])
        documents = np.bincount(terms.counts.indices, np.repeat(repeats, np.diff(terms.counts.indptr)), len(terms.keys))
        self._known = np.flatnonzero(documents >= least)
        self._idf = 1 + np.log((1 + len(training)) / (1 + documents[self._known]))
        self._best = most_informative(terms.of(training)[:, self._known], labels[training], best) if best else None
        self.term_of_column = self._known if self._best is None else self._known[self._best]
        self.width = len(self.term_of_column)

    def name(self, column: int) -> str:
        return self.terms.name(int(self.term_of_column[column]))

    def matrix(self, rows: np.ndarray) -> csr_array | np.ndarray:
        counts = self.terms.of(rows)[:, self._known]
        values = np.ones(counts.nnz)
        if self._weighting == "tf-idf":
            row = np.repeat(np.arange(len(rows)), np.diff(counts.indptr))
            values = counts.data * self._idf[counts.indices]
            values /= np.sqrt(np.bincount(row, values**2))[row]
        matrix = csr_array((values, counts.indices, counts.indptr), counts.shape)
        return matrix if self._best is None else matrix[:, self._best].toarray()
