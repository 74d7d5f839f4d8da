"""A record for each stream of packets, in bounded memory."""

from collections.abc import Iterator

import numpy as np

from baserate.engine.kernels import kernel

_FREE = -1


class StreamTable:
    """A new stream's record is all zeros. When every record is taken, the half that were used longest ago are freed."""

    def __init__(self, capacity: int, record_shape: tuple[int, ...]) -> None:
        self.records = np.zeros((capacity, *record_shape))
        self.forgotten = 0
        self._keys = np.zeros(capacity, np.uint64)
        self._used_at = np.zeros(capacity, np.int64)
        self._index = np.full(1 << (2 * capacity).bit_length(), _FREE, np.int32)  # open addressing
        self._free = np.arange(capacity)
        self._packets = 0

    def places(self, keys: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of these keys, with each key's place in `records`. Places hold until the next run is asked for."""
        done = 0
        while True:
            places, taken = _look_up(keys[done:], self._index, self._keys, self._used_at, self._free, self._packets)
            self._free = self._free[taken:]
            self._packets += len(places)
            yield slice(done, done + len(places)), places
            done += len(places)
            if done == len(keys):
                return
            self._forget_idlest()

    def _forget_idlest(self) -> None:
        is_idle = self._used_at <= np.median(self._used_at)
        self._free = np.flatnonzero(is_idle)
        self.records[self._free] = 0
        self.forgotten += len(self._free)
        self._index[:] = _FREE
        _enter(np.flatnonzero(~is_idle), self._index, self._keys)


@kernel
def _slot(key: np.uint64, index: np.ndarray, keys: np.ndarray) -> int:
    slot = np.int64(key >> np.uint64(32)) & (len(index) - 1)
    while index[slot] != _FREE and keys[index[slot]] != key:
        slot = (slot + 1) & (len(index) - 1)
    return slot  # type: ignore[return-value]


@kernel
def _enter(places: np.ndarray, index: np.ndarray, keys: np.ndarray) -> None:
    for place in places:
        index[_slot(keys[place], index, keys)] = place


@kernel
def _look_up(
    wanted: np.ndarray, index: np.ndarray, keys: np.ndarray, used_at: np.ndarray, free: np.ndarray, packets: int
) -> tuple[np.ndarray, int]:
    """The places of as many keys as there is room for, and how many free places that took."""
    places, taken = np.empty(len(wanted), np.int64), 0
    for row, key in enumerate(wanted):
        slot = _slot(key, index, keys)
        if index[slot] == _FREE:
            if taken == len(free):
                return places[:row], taken
            index[slot], keys[free[taken]] = free[taken], key
            taken += 1
        places[row] = index[slot]
        used_at[index[slot]] = packets + row
    return places, taken
