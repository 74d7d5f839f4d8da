"""The feature sets of two methods of code authorship attribution."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from xxhash import xxh3_128_digest

from baserate.engine.core.parallel import report
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.cpp.style import style_terms, words
from baserate.engine.features.encoding import FeatureEncoder
from baserate.engine.features.terms import Terms, count_terms
from baserate.engine.features.vocabulary import Vocabulary, most_informative

N_SELECTED_TERMS = 800
MIN_PROGRAMS = 2  # a term found in only one program says nothing about any other


@dataclass(frozen=True)
class _Programs:
    """A cache key that compares by the programs' text, so that all folds of a dataset reuse the same term counts."""

    key: bytes
    code: pl.Series = field(compare=False)

    @classmethod
    def of(cls, split_data: SplitData) -> _Programs:
        code = split_data.table["code"]
        return cls(xxh3_128_digest(code.hash().to_numpy().tobytes()), code)


def abuhamad(split_data: SplitData, training: np.ndarray, scaler: str) -> FeatureEncoder:
    """Fit the features of Abuhamad et al. (2018): tf-idf of word 1- to 3-grams."""
    best = split_data.experiment.select or N_SELECTED_TERMS
    return Vocabulary(_ngrams(_Programs.of(split_data)), training, split_data.labels, "tf-idf", best, MIN_PROGRAMS)


def caliskan(split_data: SplitData, training: np.ndarray, scaler: str) -> FeatureEncoder:
    """Fit the features of Caliskan et al. (2015): layout, word frequencies and the syntax tree."""
    names, values = _style_matrix(_Programs.of(split_data))
    return StyleFeatures(names, values, training, split_data.labels, split_data.experiment.select or N_SELECTED_TERMS)


@lru_cache(maxsize=2)
def _ngrams(programs: _Programs) -> Terms:
    def tokenise(code: pl.Series) -> pl.Series:
        return pl.Series([words(text) for text in code], dtype=pl.List(pl.String))

    return count_terms(programs.code, tokenise, (1, 2, 3))


@lru_cache(maxsize=2)
def _style_matrix(programs: _Programs) -> tuple[list[str], csr_array]:
    """Return the sorted names of all style terms, and the programs x terms matrix of their values."""
    row_of = dict.fromkeys(programs.code, 0)
    names: list[str] = []
    values: list[float] = []
    starts = [0]
    for row, code in enumerate(row_of):
        if row % 50 == 0:
            report("parsing", row / len(row_of))
        terms = style_terms(code)
        names += terms
        values += terms.values()
        starts.append(len(names))
        row_of[code] = row
    found = pl.Series(names, dtype=pl.String)
    known = found.unique().sort()
    columns = found.cast(pl.Enum(known)).to_physical().to_numpy().astype(np.int32)
    matrix = csr_array((np.array(values), columns, np.array(starts, np.int32)), (len(row_of), len(known)))
    return known.to_list(), matrix[[row_of[code] for code in programs.code]]


def above_median(values: csr_array) -> csr_array:
    """Return `values` with only the entries above their column's median.

    For most terms this is the same as presence. It matters for layout terms and common syntax nodes, which every
    program has.
    """
    medians = np.zeros(values.shape[1])
    common = np.flatnonzero(2 * np.bincount(values.indices) >= values.shape[0])
    medians[common] = np.median(values[:, common].toarray(), axis=0)
    above = csr_array(values, copy=True)
    above.data[above.data <= medians[above.indices]] = 0
    above.eliminate_zeros()
    return above


class StyleFeatures:
    """Keeps the `best` style terms, by the mutual information between the author and being above the median."""

    def __init__(self, names: list[str], values: csr_array, training: np.ndarray, labels: np.ndarray, best: int):
        training_values = values[training]
        known = np.flatnonzero(np.bincount(training_values.indices) >= MIN_PROGRAMS)
        self._columns = known[most_informative(above_median(training_values[:, known]), labels[training], best)]
        self._names, self._values, self.width = names, values, len(self._columns)

    def name(self, column: int) -> str:
        return self._names[self._columns[column]]

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        return self._values[rows][:, self._columns].toarray()
