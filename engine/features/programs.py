"""The features of two methods that name a program's author."""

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
MIN_PROGRAMS = 2  # a term that one program alone has can tell nothing about another


@dataclass(frozen=True)
class _Programs:
    """Equal when the texts are, so that all the folds of a dataset share one count."""

    key: bytes
    code: pl.Series = field(compare=False)

    @classmethod
    def of(cls, split_data: SplitData) -> "_Programs":
        code = split_data.table["code"]
        return cls(xxh3_128_digest(code.hash().to_numpy().tobytes()), code)


def abuhamad(split_data: SplitData, training: np.ndarray, scaler: str) -> FeatureEncoder:
    """After Abuhamad et al. (2018): tf-idf of word 1- to 3-grams."""
    best = split_data.experiment.select or N_SELECTED_TERMS
    return Vocabulary(_ngrams(_Programs.of(split_data)), training, split_data.labels, "tf-idf", best, MIN_PROGRAMS)


def caliskan(split_data: SplitData, training: np.ndarray, scaler: str) -> FeatureEncoder:
    names, values = _styles(_Programs.of(split_data))
    return Style(names, values, training, split_data.labels, split_data.experiment.select or N_SELECTED_TERMS)


@lru_cache(maxsize=2)
def _ngrams(programs: _Programs) -> Terms:
    def tokenise(code: pl.Series) -> pl.Series:
        return pl.Series([words(text) for text in code], dtype=pl.List(pl.String))

    return count_terms(programs.code, tokenise, (1, 2, 3))


@lru_cache(maxsize=2)
def _styles(programs: _Programs) -> tuple[list[str], csr_array]:
    """Every program's terms, in columns that are in the order of their names."""
    distinct = dict.fromkeys(programs.code, 0)
    names: list[str] = []
    values: list[float] = []
    starts = [0]
    for place, code in enumerate(distinct):
        if place % 50 == 0:
            report("parsing", place / len(distinct))
        terms = style_terms(code)
        names += terms
        values += terms.values()
        starts.append(len(names))
        distinct[code] = place
    found = pl.Series(names, dtype=pl.String)
    known = found.unique().sort()
    columns = found.cast(pl.Enum(known)).to_physical().to_numpy().astype(np.int32)
    matrix = csr_array((np.array(values), columns, np.array(starts, np.int32)), (len(distinct), len(known)))
    return known.to_list(), matrix[[distinct[code] for code in programs.code]]


def above_median(values: csr_array) -> csr_array:
    """For most terms this is their presence, but layout and common nodes are in every program."""
    medians = np.zeros(values.shape[1])
    common = np.flatnonzero(2 * np.bincount(values.indices) >= values.shape[0])
    medians[common] = np.median(values[:, common].toarray(), axis=0)
    above = csr_array(values, copy=True)
    above.data *= above.data > medians[above.indices]
    above.eliminate_zeros()
    return above


class Style:
    """The `best` terms, by what it tells of the author that a program lies above their median."""

    def __init__(self, names: list[str], values: csr_array, training: np.ndarray, labels: np.ndarray, best: int):
        trained = values[training]
        known = np.flatnonzero(np.bincount(trained.indices) >= MIN_PROGRAMS)
        self._columns = known[most_informative(above_median(trained[:, known]), labels[training], best)]
        self._names, self._values, self.width = names, values, len(self._columns)

    def name(self, column: int) -> str:
        return self._names[self._columns[column]]

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        return self._values[rows][:, self._columns].toarray()
