"""Count the n-grams (terms) in documents. Nothing is fitted: terms are identified and ordered by their hashes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from baserate.datasets.common.kernels import kernel
from baserate.engine.core.duplicates import table_row_ids
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.parallel import in_parallel

Tokeniser = Callable[[pl.Series], pl.Series]  # maps texts to lists of tokens; no n-gram spans a null token
_BLOCK_BYTES = 4 << 20
_BYTES_PER_TOKEN = 16  # of a document that is a list


@dataclass(frozen=True, eq=False)
class Terms:
    """The term counts of a collection of documents."""

    documents: pl.Series
    tokenise: Tokeniser
    lengths: tuple[int, ...]  # the n of the n-grams
    keys: np.ndarray  # each term's hash, sorted
    counts: csr_array  # distinct documents x terms
    inverse: np.ndarray  # each document's row in `counts`

    def of(self, rows: np.ndarray) -> csr_array:
        """Return the counts of the given documents, as documents x terms."""
        return self.counts[self.inverse[rows]]

    def occurrences(self, row: int) -> tuple[list[str], list[tuple[slice, int]]]:
        """Return a document's tokens, and for each n-gram in it, its slice of the tokens and its term index."""
        tokens = self.tokenise(self.documents[row : row + 1])[0]
        hashes, found = _hash_tokens(tokens), []
        for length in self.lengths:
            keys = _ngram_keys(hashes, length)
            starts = np.flatnonzero(keys)
            terms = np.searchsorted(self.keys, keys[starts])
            found += [(slice(i, i + length), term) for i, term in zip(starts.tolist(), terms.tolist(), strict=True)]
        return tokens.to_list(), found

    def name(self, term: int) -> str:
        tokens, found = self.occurrences(int(self._example_rows[term]))
        return next(" ".join(tokens[span]) for span, each in found if each == term)

    @cached_property
    def _example_rows(self) -> np.ndarray:
        """For each term, one document that contains it."""
        rows = np.empty(len(self.keys), np.int32)
        rows[self.counts.indices] = np.repeat(
            unique_first_seen(self.inverse)[0].astype(np.int32), np.diff(self.counts.indptr)
        )
        return rows


def count_terms(documents: pl.Series, tokenise: Tokeniser, lengths: Sequence[int] = (1,)) -> Terms:
    first, inverse = unique_first_seen(table_row_ids(documents.to_frame()))
    if documents.dtype == pl.String:
        documents = documents.fill_null("")
        sizes = documents.str.len_bytes().to_numpy()
    else:
        sizes = documents.list.len().to_numpy() * _BYTES_PER_TOKEN
    ends = np.cumsum(sizes[first], dtype=np.int64)

    def count(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lists = tokenise(documents.gather(rows))
        tokens = lists.filter(lists.list.len() > 0).explode()
        token_ends = np.cumsum(lists.list.len().to_numpy(), dtype=np.int64)
        return _count_ngrams(_hash_tokens(tokens), token_ends, np.array(lengths))

    block_starts = np.flatnonzero(np.diff(ends // _BLOCK_BYTES)) + 1
    results = in_parallel(count, np.split(first, block_starts), "counting terms")
    found, counts, sizes = map(np.concatenate, zip(*results, strict=True))
    del results
    keys = pl.Series(found).unique().sort().to_numpy()
    starts = np.r_[0, np.cumsum(sizes)].astype(np.int32 if len(found) < 1 << 31 else np.int64)
    matrix = csr_array((counts, _search_hashes(keys, found), starts), (len(first), len(keys)))
    return Terms(documents, tokenise, tuple(lengths), keys, matrix, inverse)


def _hash_tokens(tokens: pl.Series) -> np.ndarray:
    """Return a non-zero hash for each token, and 0 for a null."""
    return np.where(tokens.is_null().to_numpy(), np.uint64(0), tokens.hash().to_numpy() | np.uint64(1))


@kernel
def _ngram_keys(hashes: np.ndarray, length: int) -> np.ndarray:
    """Return the hash of the n-gram that starts at each token, or 0 if it contains a null."""
    keys = np.zeros(max(len(hashes) - length + 1, 0), np.uint64)
    for start in range(len(keys)):
        key, is_valid = np.uint64(length), True
        for token in hashes[start : start + length]:
            key = (key ^ token) * np.uint64(0xBF58476D1CE4E5B9)
            key ^= key >> np.uint64(29)
            is_valid &= token != 0
        keys[start] = (key | np.uint64(1)) * np.uint64(is_valid)  # branch-free for speed
    return keys


@kernel
def _count_ngrams(
    hashes: np.ndarray, ends: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Count the n-grams in each document. `hashes` holds all tokens, and `ends` the end of each document in it.

    Returns the distinct n-gram hashes of each document, concatenated; their counts; and how many each document has.
    """
    keys, counts = np.empty(len(hashes) * len(lengths), np.uint64), np.zeros(len(hashes) * len(lengths), np.float32)
    sizes = np.zeros(len(ends), np.int64)
    start = filled = 0
    for document, end in enumerate(ends):
        slots = 4
        while slots < 2 * (end - start) * len(lengths):
            slots *= 2
        table = np.full(slots, -1, np.int32)  # a hash table of indices into `keys`, with linear probing
        for length in lengths:
            for key in _ngram_keys(hashes[start:end], length):
                slot = np.int64(key >> np.uint64(20)) & (slots - 1)
                while table[slot] >= 0 and keys[table[slot]] != key:
                    slot = (slot + 1) & (slots - 1)
                if key and table[slot] < 0:
                    table[slot], keys[filled] = filled, key
                    filled += 1
                    sizes[document] += 1
                if key:
                    counts[table[slot]] += 1
        start = end
    return keys[:filled].copy(), counts[:filled].copy(), sizes


@kernel
def _search_hashes(ordered: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Like `np.searchsorted`, but faster: hashes are uniform, so their top 20 bits give nearly the position.

    Every key must be present in `ordered`.
    """
    starts = np.zeros((1 << 20) + 1, np.int32)
    for key in ordered:
        starts[np.int64(key >> np.uint64(44)) + 1] += 1
    for bucket in range(1 << 20):
        starts[bucket + 1] += starts[bucket]
    indices = np.empty(len(keys), np.int32)
    for i, key in enumerate(keys):
        index = starts[key >> np.uint64(44)]
        while ordered[index] != key:
            index += 1
        indices[i] = index
    return indices
