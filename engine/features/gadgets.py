"""Code gadgets as n-grams of their tokens, or as the 50 tokens that VulDeePecker's network reads."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.engine.core.duplicates import table_row_ids
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.terms import Terms, count_terms
from baserate.engine.features.vocabulary import Vocabulary

SEQUENCE_LENGTH = 50
# In the published file, gadgets of these kinds start at a call that takes input. The others lead up to a call.
FORWARD_KINDS = ("inputfunc", "Buffer_Overflow_Indexes", "Buffer_Overflow_unbounded")


def tokenise(texts: pl.Series) -> pl.Series:
    return texts.str.split(" ")


def _column(datasets: tuple[Dataset, ...], name: str) -> pl.Series:
    return pl.concat([dataset.table[name] for dataset in datasets])


@lru_cache(maxsize=2)
def _terms(datasets: tuple[Dataset, ...]) -> Terms:
    return count_terms(_column(datasets, "tokens"), tokenise, (1, 2, 3))


def ngrams(split_data: SplitData, training: np.ndarray, scaler: str) -> Vocabulary:
    return Vocabulary(_terms(split_data.datasets), training, split_data.labels, best=split_data.experiment.select)


@dataclass(frozen=True, eq=False)
class Windows:
    """The part of each gadget that the network sees. Nothing is learnt here."""

    words: np.ndarray  # in order; the first stands for padding
    codes: np.ndarray  # rows x LENGTH, into `words`
    starts: np.ndarray  # the token that a row's window starts at; below 0 where padding comes first


@lru_cache(maxsize=2)
def token_windows(datasets: tuple[Dataset, ...]) -> Windows:
    """A forward slice keeps its start and a backward slice its end. Equal gadgets are cut as the first of them."""
    texts = _column(datasets, "tokens")
    first, place = unique_first_seen(table_row_ids(texts.to_frame()))
    lists = tokenise(texts.gather(first))
    tokens, lengths = lists.explode(), lists.list.len().to_numpy().astype(np.int64)
    words = pl.concat([pl.Series([""]), tokens]).unique().sort()
    codes = tokens.cast(pl.Enum(words)).to_physical().to_numpy().astype(np.int32)
    starts = np.where(
        _column(datasets, "kind").gather(first).is_in(FORWARD_KINDS).to_numpy(), 0, lengths - SEQUENCE_LENGTH
    )
    at = starts[:, None] + np.arange(SEQUENCE_LENGTH)
    inside = (at >= 0) & (at < lengths[:, None])
    cut = codes[((np.cumsum(lengths) - lengths)[:, None] + at) * inside] * inside
    return Windows(words.to_numpy(), cut[place], starts[place])


class Sequences:
    """Token ids: 0 for padding, and 1 for a token that no training row shows the network."""

    width = SEQUENCE_LENGTH

    def __init__(self, cut: Windows, training: np.ndarray) -> None:
        known = np.bincount(cut.codes[training].ravel(), minlength=len(cut.words))[1:] > 0
        self._codes, self._ids = cut.codes, np.r_[0.0, np.where(known, 1 + np.cumsum(known), 1)]

    def name(self, column: int) -> str:
        return f"token {column + 1}"

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        return self._ids[self._codes[rows]]


def sequence(split_data: SplitData, training: np.ndarray, scaler: str) -> Sequences:
    return Sequences(token_windows(split_data.datasets), training)
