"""The similarity of each author's programs, by a compiled version of difflib's `SequenceMatcher.ratio`."""

from itertools import combinations

import numpy as np

from baserate.datasets.common.kernels import kernel
from baserate.datasets.dataset import Dataset
from baserate.engine.core.parallel import in_parallel

# The running time is quadratic in both.
MAX_PROGRAMS = 12
MAX_CHARACTERS = 20_000


def similarities(dataset: Dataset) -> list[float]:
    """Return the mean similarity over pairs of programs, for each author with at least two."""
    code = dataset.table["code"].str.head(MAX_CHARACTERS)

    def mean_ratio(rows: np.ndarray) -> float:
        return float(np.mean([ratio(*pair) for pair in combinations(code.gather(rows), 2)]))

    by_author = [np.flatnonzero(dataset.labels == label)[:MAX_PROGRAMS] for label in range(len(dataset.classes))]
    return in_parallel(mean_ratio, [rows for rows in by_author if len(rows) > 1], "comparing programs")


def ratio(first: str, second: str) -> float:
    """Return exactly `SequenceMatcher(None, first, second).ratio()`."""
    characters = np.frombuffer((first + second).encode("utf-32-le"), np.uint32)
    alphabet, codes = np.unique(characters, return_inverse=True)
    a, b = codes[: len(first)], codes[len(first) :]
    counts = np.bincount(b, minlength=len(alphabet))
    starts = np.r_[0, np.cumsum(counts)]
    # In a long text, difflib starts no match from a character that makes up over 1% of it.
    stops = np.where((counts > len(b) // 100 + 1) & (len(b) >= 200), starts[:-1], starts[1:])
    return 2 * _matched(a, b, np.argsort(b, kind="stable"), starts, stops) / len(codes) if len(codes) else 1.0


@kernel
def _matched(a: np.ndarray, b: np.ndarray, positions: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> int:
    """Count the matching characters: take the longest common run, then repeat on either side of it.

    `positions[starts[c] : stops[c]]` are the indices at which character `c` occurs in `b`.
    """
    # For each diagonal: the length of its latest run, and the step at which it last grew.
    run, grown_at = np.zeros(len(a) + len(b), np.int64), np.full(len(a) + len(b), -1)
    matched = step = 0
    pending = [(0, len(a), 0, len(b))]
    while pending:
        a_low, a_high, b_low, b_high = pending.pop()
        a_at, b_at, size = a_low, b_low, 0
        step += 1
        for i in range(a_low, a_high):
            step += 1
            for j in positions[starts[a[i]] : stops[a[i]]]:
                if j >= b_high:
                    break
                if j >= b_low:
                    diagonal = j - i + len(a) - 1
                    run[diagonal] = run[diagonal] + 1 if grown_at[diagonal] == step - 1 else 1
                    grown_at[diagonal] = step
                    if run[diagonal] > size:
                        size = run[diagonal]
                        a_at, b_at = i - size + 1, j - size + 1
        while a_at > a_low and b_at > b_low and a[a_at - 1] == b[b_at - 1]:
            a_at, b_at, size = a_at - 1, b_at - 1, size + 1
        while a_at + size < a_high and b_at + size < b_high and a[a_at + size] == b[b_at + size]:
            size += 1
        if size:
            matched += size
            pending.append((a_low, a_at, b_low, b_at))
            pending.append((a_at + size, a_high, b_at + size, b_high))
    return matched
