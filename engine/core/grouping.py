"""Grouping rows by integer keys, in plain NumPy."""

from collections.abc import Iterator

import numpy as np


def unique_first_seen(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like `np.unique` with index and inverse, in first-seen order. `keys` must be small non-negative integers."""
    first = np.full(int(keys.max(initial=0)) + 1, len(keys))
    np.minimum.at(first, keys, np.arange(len(keys)))
    is_first = first[keys] == np.arange(len(keys))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[first[keys]]


def sorted_distinct(keys: np.ndarray) -> np.ndarray:
    """Like `np.unique`, which hashes integers and is ten times slower if most are distinct."""
    keys = np.sort(keys)
    return keys[np.r_[True, keys[1:] != keys[:-1]]] if len(keys) else keys


def indices_by_key(keys: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the indices of the rows with each distinct key, in key order."""
    order = np.argsort(keys, kind="stable")
    if len(order):
        yield from np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
