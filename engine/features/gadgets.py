"""Features of code gadgets: token n-grams, or the sequence of 50 tokens that VulDeePecker's network reads."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.readers.code.tokens import as_written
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
def token_texts(datasets: tuple[Dataset, ...], is_raw: bool) -> pl.Series:
    """Return each gadget's tokens, joined by spaces. If `is_raw`, names and numbers are as written."""
    if not is_raw:
        return _column(datasets, "tokens")
    code = _column(datasets, "code")
    first, inverse = unique_first_seen(table_row_ids(code.to_frame()))
    return pl.Series(as_written(code.gather(first))).gather(inverse)


@lru_cache(maxsize=2)
def _terms(datasets: tuple[Dataset, ...], is_raw: bool) -> Terms:
    return count_terms(token_texts(datasets, is_raw), tokenise, (1, 2, 3))


def ngrams(split_data: SplitData, training: np.ndarray, scaler: str, *, is_raw: bool = False) -> Vocabulary:
    terms = _terms(split_data.datasets, is_raw)
    return Vocabulary(terms, training, split_data.labels, best=split_data.experiment.select)


@dataclass(frozen=True, eq=False)
class Windows:
    """The LENGTH tokens of each gadget that the network sees. Nothing is fitted, so this can cover all rows."""

    words: np.ndarray  # the sorted vocabulary; index 0 is padding
    codes: np.ndarray  # rows x LENGTH: indices into `words`
    starts: np.ndarray  # the token at which each row's window starts; negative if it is padded on the left


@lru_cache(maxsize=2)
def token_windows(datasets: tuple[Dataset, ...], *, is_raw: bool) -> Windows:
    """Truncate or pad each gadget to LENGTH tokens. A forward slice keeps its start, and a backward slice its end.

    Gadgets with the same tokens all use the direction of the first of them.
    """
    texts = token_texts(datasets, is_raw)
    first, inverse = unique_first_seen(table_row_ids(texts.to_frame()))
    lists = tokenise(texts.gather(first))
    tokens, lengths = lists.explode(), lists.list.len().to_numpy().astype(np.int64)
    words = pl.concat([pl.Series([""]), tokens]).unique().sort()
    codes = tokens.cast(pl.Enum(words)).to_physical().to_numpy().astype(np.int32)
    is_forward = _column(datasets, "kind").gather(first).is_in(FORWARD_KINDS).to_numpy()
    starts = np.where(is_forward, 0, lengths - SEQUENCE_LENGTH)
    positions = starts[:, None] + np.arange(SEQUENCE_LENGTH)
    is_token = (positions >= 0) & (positions < lengths[:, None])
    offsets = np.cumsum(lengths) - lengths  # of each gadget in `codes`
    window_codes = np.zeros(positions.shape, codes.dtype)
    window_codes[is_token] = codes[(offsets[:, None] + positions)[is_token]]
    return Windows(words.to_numpy(), window_codes[inverse], starts[inverse])


class Sequences:
    """Encodes gadgets as token ids: 0 for padding, and 1 for a token that is in no training row's window."""

    width = SEQUENCE_LENGTH

    def __init__(self, gadgets: Windows, training: np.ndarray) -> None:
        known = np.bincount(gadgets.codes[training].ravel(), minlength=len(gadgets.words))[1:] > 0
        self._codes, self._ids = gadgets.codes, np.r_[0.0, np.where(known, 1 + np.cumsum(known), 1)]

    def name(self, column: int) -> str:
        return f"token {column + 1}"

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        return self._ids[self._codes[rows]]


def sequence(split_data: SplitData, training: np.ndarray, scaler: str, *, is_raw: bool = False) -> Sequences:
    return Sequences(token_windows(split_data.datasets, is_raw=is_raw), training)


raw_ngrams, raw_sequence = partial(ngrams, is_raw=True), partial(sequence, is_raw=True)
