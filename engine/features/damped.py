"""Kitsune's damped statistics of each packet's streams, and the table of streams that holds them.

The paper keeps a weight, a sum and a sum of squares per stream. We keep the equivalent weight, mean and variance, which
avoids floating-point cancellation and means that only the weight has to decay.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from baserate.datasets.common.kernels import kernel
from baserate.datasets.errors import InputError
from baserate.datasets.readers.packets import common
from baserate.engine.core.parallel import blocks
from baserate.engine.features.time_windows import monotonic_times

_FREE = -1


class StreamTable:
    """Maps stream keys to records, which start as zeros. When full, it evicts the least recently used half."""

    def __init__(self, capacity: int, record_shape: tuple[int, ...]) -> None:
        self.records = np.zeros((capacity, *record_shape))
        self.n_evicted = 0  # how many streams have been evicted
        self._keys = np.zeros(capacity, np.uint64)
        self._last_used = np.zeros(capacity, np.int64)
        self._index = np.full(1 << (2 * capacity).bit_length(), _FREE, np.int32)  # open addressing: slot -> record
        self._free = np.arange(capacity)
        self._packets = 0

    def lookup(self, keys: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield consecutive slices of `keys`, each with its keys' indices into `records`.

        The indices are valid only until the next slice is requested, because that may evict streams.
        """
        done = 0
        while True:
            record_ids, n_inserted = _find_or_insert(
                keys[done:], self._index, self._keys, self._last_used, self._free, self._packets
            )
            self._free = self._free[n_inserted:]
            self._packets += len(record_ids)
            yield slice(done, done + len(record_ids)), record_ids
            done += len(record_ids)
            if done == len(keys):
                return
            self._evict()

    def _evict(self) -> None:
        is_idle = self._last_used <= np.median(self._last_used)
        self._free = np.flatnonzero(is_idle)
        self.records[self._free] = 0
        self.n_evicted += len(self._free)
        self._index[:] = _FREE
        _reindex(np.flatnonzero(~is_idle), self._index, self._keys)


@kernel
def _find_slot(key: np.uint64, index: np.ndarray, keys: np.ndarray) -> int:
    """Return the slot of `index` that holds `key`, or the free slot where it belongs."""
    slot = np.int64(key >> np.uint64(32)) & (len(index) - 1)
    while index[slot] != _FREE and keys[index[slot]] != key:
        slot = (slot + 1) & (len(index) - 1)
    return slot  # type: ignore[return-value]


@kernel
def _reindex(record_ids: np.ndarray, index: np.ndarray, keys: np.ndarray) -> None:
    for record in record_ids:
        index[_find_slot(keys[record], index, keys)] = record


@kernel
def _find_or_insert(
    wanted: np.ndarray, index: np.ndarray, keys: np.ndarray, last_used: np.ndarray, free: np.ndarray, packets: int
) -> tuple[np.ndarray, int]:
    """Return the record of each wanted key and the number of new records. Stops early if `free` runs out.

    `keys` and `last_used` hold each record's key and latest packet number, `index` maps hash slots to records, `free`
    lists the unused records, and `packets` counts the packets before this call.
    """
    record_ids, n_inserted = np.empty(len(wanted), np.int64), 0
    for row, key in enumerate(wanted):
        slot = _find_slot(key, index, keys)
        if index[slot] == _FREE:
            if n_inserted == len(free):
                return record_ids[:row], n_inserted
            index[slot], keys[free[n_inserted]] = free[n_inserted], key
            n_inserted += 1
        record_ids[row] = index[slot]
        last_used[index[slot]] = packets + row
    return record_ids, n_inserted


DECAYS = (5.0, 3.0, 1.0, 0.1, 0.01)  # λ: a weight halves this many times per second
MIN_VARIANCE = 1e-4  # in bytes squared; below this, the correlation is reported as 0
MAX_STREAMS = 100_000  # per table: MAC+IP, source, channel and socket
BLOCK_PACKETS = 8192

_ONE_WAY = ("weight", "mean", "spread")
_TWO_WAY = (*_ONE_WAY, "magnitude", "radius", "covariance", "correlation")
_GROUPS = {"MAC+IP": _ONE_WAY, "source": _ONE_WAY, "jitter": _ONE_WAY, "channel": _TWO_WAY, "socket": _TWO_WAY}
NAMES = [f"{group} {name} λ={decay:g}" for group, names in _GROUPS.items() for decay in DECAYS for name in names]
_BY_MAC, _BY_IP, _JITTER, _CHANNEL, _SOCKET = 0, 15, 30, 45, 80  # the first column of each group

# A stream's record has one row per decay rate, with these fields, and a final row of timestamps.
_WEIGHT, _MEAN, _VARIANCE, _RESIDUAL, _GAP_MEAN, _GAP_VARIANCE = range(6)
_DIRECTION_WIDTH = 6  # a two-way stream has these six fields for each direction
_PRODUCTS = 2 * _DIRECTION_WIDTH  # the field after those: the damped sum of products of the residuals
_TIMES = len(DECAYS)  # the row of timestamps
_LAST_SEEN = 2  # in that row, the time of the stream's latest packet; 0 and 1 hold it per direction


class DampedStatistics:
    """Computes the statistics in one pass over a capture.

    Each kind of stream is limited to `max_streams`; beyond that, the least recently used half is evicted.
    """

    def __init__(self, max_streams: int = MAX_STREAMS) -> None:
        widths = (_VARIANCE + 1, _VARIANCE + 1, _PRODUCTS + 1, _PRODUCTS + 1)
        self._tables = [StreamTable(max_streams, (_TIMES + 1, width)) for width in widths]

    @property
    def n_evicted(self) -> int:
        return sum(table.n_evicted for table in self._tables)

    def of(self, packets: pl.DataFrame) -> Iterator[np.ndarray]:
        """Yield the statistics after each packet, in blocks of BLOCK_PACKETS rows."""
        if not set(common.SCHEMA) <= set(packets.columns):
            raise InputError("Damped statistics are computed from packets, so the test data must be a capture too.")
        clock = monotonic_times(packets[common.TIME].to_numpy())
        for block in blocks(len(packets), BLOCK_PACKETS):
            yield self._update(packets[block], clock[block] - clock[0] + 1)  # start at 1, as 0 means "never seen"

    def _update(self, packets: pl.DataFrame, ticks: np.ndarray) -> np.ndarray:
        sizes = packets[common.LENGTH].to_numpy().astype(np.float64)
        out = np.empty((len(packets), len(NAMES)))
        by_mac, by_ip, channels, sockets = self._tables
        mac, host, peer, socket, peer_socket = _endpoint_hashes(packets)
        for table, keys, column in ((by_mac, _combine_hashes(mac, host), _BY_MAC), (by_ip, host, _BY_IP)):
            for rows, ids in table.lookup(keys):
                _update_one_way(table.records, ids, ticks[rows], sizes[rows], out[rows], column)
        two_way = ((channels, host, peer, _CHANNEL), (sockets, socket, peer_socket, _SOCKET))
        for table, source, destination, column in two_way:
            keys = _combine_hashes(np.minimum(source, destination), np.maximum(source, destination))
            directions = source > destination
            for rows, ids in table.lookup(keys):
                _update_two_way(table.records, ids, directions[rows], ticks[rows], sizes[rows], out[rows], column)
        return out


def _combine_hashes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first * np.uint64(0x9E3779B97F4A7C15) + second


def _endpoint_hashes(packets: pl.DataFrame) -> tuple[np.ndarray, ...]:
    """Return 64-bit hashes of the source's MAC, both hosts, and both sockets.

    A host without an IP address is identified by its MAC, and so is a socket in an ARP packet.
    """
    is_arp = (packets[common.PROTOCOL] == "arp").to_numpy()

    def endpoint(mac_column: str, ip_column: str, port_column: str) -> tuple[np.ndarray, ...]:
        mac, ip, port = (packets[name].hash().to_numpy() for name in (mac_column, ip_column, port_column))
        host = np.where(packets[ip_column].is_null().to_numpy(), mac, ip)
        return mac, host, _combine_hashes(np.where(is_arp, mac, host), port)

    mac, host, socket = endpoint(common.SOURCE_MAC, common.SOURCE_IP, common.SOURCE_PORT)
    _, peer, peer_socket = endpoint(common.DESTINATION_MAC, common.DESTINATION_IP, common.DESTINATION_PORT)
    return mac, host, peer, socket, peer_socket


@kernel
def _decay_factors(idle_microseconds: float) -> tuple[float, float, float, float, float]:
    """Return the factor by which a weight decays in this time, for each of DECAYS.

    The factors are computed as powers of the one for the slowest decay, which saves four exponentials.
    """
    hundredth = np.exp2(-DECAYS[-1] * 1e-6 * idle_microseconds)  # for λ = 0.01
    tenth = hundredth**10  # for λ = 0.1
    # A smaller factor would vanish when 1 is added to the weight, and its powers are slow denormals.
    unit = tenth**10 if tenth > 0.03 else 0.0
    return unit**5, unit**3, unit, tenth, hundredth


@kernel
def _update_moments(mean: float, variance: float, fraction: float, value: float) -> tuple[float, float]:
    """Return the mean and variance after adding `value`, which makes up `fraction` of the new total weight."""
    delta = value - mean
    return mean + delta * fraction, (1 - fraction) * (variance + delta * delta * fraction)


@kernel
def _update_one_way(
    records: np.ndarray, record_ids: np.ndarray, ticks: np.ndarray, sizes: np.ndarray, out: np.ndarray, column: int
) -> None:
    """Update each packet's stream in `records`, and write its statistics to `out`, starting at `column`.

    `record_ids`, `ticks` and `sizes` hold each packet's stream, time in microseconds, and length in bytes.
    """
    for row, record in enumerate(record_ids):
        factors = _decay_factors(ticks[row] - records[record, _TIMES, _LAST_SEEN])
        records[record, _TIMES, _LAST_SEEN] = ticks[row]
        for decay in range(_TIMES):
            state, i = records[record, decay], column + 3 * decay
            weight = state[_WEIGHT] * factors[decay] + 1
            mean, variance = _update_moments(state[_MEAN], state[_VARIANCE], 1 / weight, sizes[row])
            state[_WEIGHT], state[_MEAN], state[_VARIANCE] = weight, mean, variance
            out[row, i], out[row, i + 1], out[row, i + 2] = weight, mean, np.sqrt(variance)


@kernel
def _update_two_way(
    records: np.ndarray,
    record_ids: np.ndarray,
    directions: np.ndarray,
    ticks: np.ndarray,
    sizes: np.ndarray,
    out: np.ndarray,
    column: int,
) -> None:
    """Like `_update_one_way`, for streams between two endpoints. `directions` says which of them sent each packet."""
    for row, record in enumerate(record_ids):
        direction, times = np.int64(directions[row]), records[record, _TIMES]
        own, other = direction * _DIRECTION_WIDTH, (1 - direction) * _DIRECTION_WIDTH
        factors = _decay_factors(ticks[row] - times[_LAST_SEEN])
        gap = (ticks[row] - times[direction]) * 1e-6 if times[direction] else 0.0
        times[_LAST_SEEN] = times[direction] = ticks[row]
        for decay in range(_TIMES):
            state, i = records[record, decay], column + 7 * decay
            weight = state[own + _WEIGHT] * factors[decay] + 1
            fraction = 1 / weight
            mean, variance = _update_moments(state[own + _MEAN], state[own + _VARIANCE], fraction, sizes[row])
            state[own + _WEIGHT], state[own + _MEAN], state[own + _VARIANCE] = weight, mean, variance
            state[own + _RESIDUAL] = sizes[row] - mean
            state[other + _WEIGHT] *= factors[decay]
            state[_PRODUCTS] = state[_PRODUCTS] * factors[decay] + state[own + _RESIDUAL] * state[other + _RESIDUAL]
            other_variance = state[other + _VARIANCE]
            covariance = state[_PRODUCTS] / (weight + state[other + _WEIGHT])
            out[row, i], out[row, i + 1], out[row, i + 2] = weight, mean, np.sqrt(variance)
            out[row, i + 3] = np.sqrt(mean**2 + state[other + _MEAN] ** 2)
            out[row, i + 4] = np.sqrt(variance**2 + other_variance**2)
            out[row, i + 5] = covariance
            varies = min(variance, other_variance) > MIN_VARIANCE
            out[row, i + 6] = covariance / np.sqrt(variance * other_variance) if varies else 0.0
            if column == _CHANNEL:  # jitter: the statistics of a channel's inter-arrival times
                mean, variance = _update_moments(state[own + _GAP_MEAN], state[own + _GAP_VARIANCE], fraction, gap)
                state[own + _GAP_MEAN], state[own + _GAP_VARIANCE] = mean, variance
                i = _JITTER + 3 * decay
                out[row, i], out[row, i + 1], out[row, i + 2] = weight, mean, np.sqrt(variance)
