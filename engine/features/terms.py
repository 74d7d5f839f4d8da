"""Counting the n-grams of documents. Nothing is learnt here: a term's column hangs on its text alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from baserate.engine.core.duplicates import table_row_ids
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.kernels import kernel
from baserate.engine.core.parallel import in_parallel

Tokeniser = Callable[[pl.Series], pl.Series]  # from texts to lists of tokens; no n-gram spans a null
_BLOCK_BYTES = 4 << 20


@dataclass(frozen=True, eq=False)
class Terms:
    documents: pl.Series
    tokenise: Tokeniser
    lengths: tuple[int, ...]
    keys: np.ndarray  # each term's hash, in order
    counts: csr_array  # distinct documents x terms
    place: np.ndarray  # of each document among the distinct ones

    def of(self, rows: np.ndarray) -> csr_array:
        return self.counts[self.place[rows]]

    def occurrences(self, row: int) -> tuple[list[str], list[tuple[slice, int]]]:
        """A document's tokens, and for each n-gram in it the tokens that it covers and its term."""
        tokens = self.tokenise(self.documents[row : row + 1])[0]
        hashes, found = _hashes(tokens), []
        for length in self.lengths:
            keys = _ngram_keys(hashes, length)
            starts = np.flatnonzero(keys)
            terms = np.searchsorted(self.keys, keys[starts])
            found += [(slice(at, at + length), term) for at, term in zip(starts.tolist(), terms.tolist(), strict=True)]
        return tokens.to_list(), found

    def name(self, term: int) -> str:
        tokens, found = self.occurrences(int(self._a_row_with[term]))
        return next(" ".join(tokens[span]) for span, each in found if each == term)

    @cached_property
    def _a_row_with(self) -> np.ndarray:
        rows = np.empty(len(self.keys), np.int32)
        rows[self.counts.indices] = np.repeat(
            unique_first_seen(self.place)[0].astype(np.int32), np.diff(self.counts.indptr)
        )
        return rows


def count_terms(documents: pl.Series, tokenise: Tokeniser, lengths: Sequence[int] = (1,)) -> Terms:
    first, place = unique_first_seen(table_row_ids(documents.to_frame()))
    ends = np.cumsum(documents.str.len_bytes().fill_null(0).to_numpy()[first], dtype=np.int64)

    def count(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lists = tokenise(documents.gather(rows).fill_null(""))
        tokens = lists.filter(lists.list.len() > 0).explode()
        return _count(_hashes(tokens), np.cumsum(lists.list.len().to_numpy(), dtype=np.int64), np.array(lengths))

    pieces = in_parallel(count, np.split(first, np.flatnonzero(np.diff(ends // _BLOCK_BYTES)) + 1), "counting terms")
    found, counts, sizes = map(np.concatenate, zip(*pieces, strict=True))
    del pieces
    keys = pl.Series(found).unique().sort().to_numpy()
    starts = np.r_[0, np.cumsum(sizes)].astype(np.int32 if len(found) < 1 << 31 else np.int64)
    matrix = csr_array((counts, _places(keys, found), starts), (len(first), len(keys)))
    return Terms(documents, tokenise, tuple(lengths), keys, matrix, place)


def _hashes(tokens: pl.Series) -> np.ndarray:
    """0 stands for a null."""
    return (tokens.hash().to_numpy() | np.uint64(1)) * tokens.is_not_null().to_numpy()


@kernel
def _ngram_keys(hashes: np.ndarray, length: int) -> np.ndarray:
    keys = np.zeros(max(len(hashes) - length + 1, 0), np.uint64)
    for start in range(len(keys)):
        key, whole = np.uint64(length), True
        for token in hashes[start : start + length]:
            key = (key ^ token) * np.uint64(0xBF58476D1CE4E5B9)
            key ^= key >> np.uint64(29)
            whole &= token != 0
        keys[start] = (key | np.uint64(1)) * np.uint64(whole)
    return keys


@kernel
def _count(hashes: np.ndarray, ends: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each document's distinct keys, how often each occurs, and how many the document has."""
    keys, counts = np.empty(len(hashes) * len(lengths), np.uint64), np.zeros(len(hashes) * len(lengths), np.float32)
    sizes = np.zeros(len(ends), np.int64)
    start = filled = 0
    for document, end in enumerate(ends):
        slots = 4
        while slots < 2 * (end - start) * len(lengths):
            slots *= 2
        place_of_slot = np.full(slots, -1, np.int32)
        for length in lengths:
            for key in _ngram_keys(hashes[start:end], length):
                slot = np.int64(key >> np.uint64(20)) & (slots - 1)
                while place_of_slot[slot] >= 0 and keys[place_of_slot[slot]] != key:
                    slot = (slot + 1) & (slots - 1)
                if key and place_of_slot[slot] < 0:
                    place_of_slot[slot], keys[filled] = filled, key
                    filled += 1
                    sizes[document] += 1
                if key:
                    counts[place_of_slot[slot]] += 1
        start = end
    return keys[:filled].copy(), counts[:filled].copy(), sizes


@kernel
def _places(ordered: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """As searchsorted. Hashes are spread evenly, so their top bits say nearly where they stand."""
    starts = np.zeros((1 << 20) + 1, np.int32)
    for key in ordered:
        starts[np.int64(key >> np.uint64(44)) + 1] += 1
    for bucket in range(1 << 20):
        starts[bucket + 1] += starts[bucket]
    places = np.empty(len(keys), np.int32)
    for at, key in enumerate(keys):
        place = starts[key >> np.uint64(44)]
        while ordered[place] != key:
            place += 1
        places[at] = place
    return places
