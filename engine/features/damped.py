"""Kitsune's damped statistics of each packet's streams, and the table of streams that holds them.

The paper keeps a weight, a sum and a sum of squares for each stream. A weight, a mean and a variance say the
same, lose no digits to cancellation, and only the weight decays.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from baserate.datasets.errors import InputError
from baserate.datasets.readers.packets import common
from baserate.engine.core.kernels import kernel
from baserate.engine.core.parallel import blocks
from baserate.engine.features.time_windows import monotonic_times

_FREE = -1


class StreamTable:
    """A new stream's record is all zeros. When every record is taken, the half that were used longest ago are freed."""

    def __init__(self, capacity: int, record_shape: tuple[int, ...]) -> None:
        self.records = np.zeros((capacity, *record_shape))
        self.n_evicted = 0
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
        self.n_evicted += len(self._free)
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


DECAYS = (5.0, 3.0, 1.0, 0.1, 0.01)  # halvings a second
STEADY = 1e-4  # bytes squared: sizes that vary less correlate with nothing
MAX_STREAMS = 100_000  # of each kind
BLOCK_PACKETS = 8192

_ONE_WAY = ("weight", "mean", "spread")
_TWO_WAY = (*_ONE_WAY, "magnitude", "radius", "covariance", "correlation")
_GROUPS = {"MAC+IP": _ONE_WAY, "source": _ONE_WAY, "jitter": _ONE_WAY, "channel": _TWO_WAY, "socket": _TWO_WAY}
NAMES = [f"{group} {name} λ={decay:g}" for group, names in _GROUPS.items() for decay in DECAYS for name in names]
_BY_MAC, _BY_IP, _JITTER, _CHANNEL, _SOCKET = 0, 15, 30, 45, 80  # where each group starts

# A stream's record has a row for each decay, and a last one for its times.
_WEIGHT, _MEAN, _VARIANCE, _RESIDUAL, _GAP_MEAN, _GAP_VARIANCE = range(6)
_SIDE = 6  # a conversation has those for each direction,
_PRODUCTS = 2 * _SIDE  # and the damped sum of the products of their residuals
_TIMES = len(DECAYS)
_LAST = 2  # the stream's latest packet; 0 and 1 are each direction's


class DampedStatistics:
    """Goes through a capture once. When a kind of stream outgrows `most_streams`, its idlest half is forgotten."""

    def __init__(self, most_streams: int = MAX_STREAMS) -> None:
        widths = (_VARIANCE + 1, _VARIANCE + 1, _PRODUCTS + 1, _PRODUCTS + 1)
        self._tables = [StreamTable(most_streams, (_TIMES + 1, width)) for width in widths]

    @property
    def n_evicted(self) -> int:
        return sum(table.n_evicted for table in self._tables)

    def of(self, packets: pl.DataFrame) -> Iterator[np.ndarray]:
        """The statistics as each packet left them, in blocks of BLOCK_PACKETS rows."""
        if not set(common.SCHEMA) <= set(packets.columns):
            raise InputError("Damped statistics are those of packets, so the test data must be a capture too.")
        clock = monotonic_times(packets[common.TIME].to_numpy())
        for block in blocks(len(packets), BLOCK_PACKETS):
            yield self._feed(packets[block], clock[block] - clock[0] + 1)  # 0 stands for never

    def _feed(self, packets: pl.DataFrame, ticks: np.ndarray) -> np.ndarray:
        sizes = packets[common.LENGTH].to_numpy().astype(np.float64)
        out = np.empty((len(packets), len(NAMES)))
        by_mac, by_ip, channels, sockets = self._tables
        mac, host, peer, socket, peer_socket = _identities(packets)
        for table, keys, column in ((by_mac, _joined(mac, host), _BY_MAC), (by_ip, host, _BY_IP)):
            for run, places in table.places(keys):
                _senders(table.records, places, ticks[run], sizes[run], out[run], column)
        for table, own, other, column in ((channels, host, peer, _CHANNEL), (sockets, socket, peer_socket, _SOCKET)):
            for run, places in table.places(_joined(np.minimum(own, other), np.maximum(own, other))):
                _conversations(table.records, places, (own > other)[run], ticks[run], sizes[run], out[run], column)
        return out


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first * np.uint64(0x9E3779B97F4A7C15) + second


def _identities(packets: pl.DataFrame) -> tuple[np.ndarray, ...]:
    """64-bit hashes. A host without an IP address goes by its MAC, and so does a socket in ARP."""
    is_arp = (packets[common.PROTOCOL] == "arp").to_numpy()

    def end(mac_column: str, ip_column: str, port_column: str) -> tuple[np.ndarray, ...]:
        mac, ip, port = (packets[name].hash().to_numpy() for name in (mac_column, ip_column, port_column))
        host = np.where(packets[ip_column].is_null().to_numpy(), mac, ip)
        return mac, host, _joined(np.where(is_arp, mac, host), port)

    mac, host, socket = end(common.SOURCE_MAC, common.SOURCE_IP, common.SOURCE_PORT)
    _, peer, peer_socket = end(common.DESTINATION_MAC, common.DESTINATION_IP, common.DESTINATION_PORT)
    return mac, host, peer, socket, peer_socket


@kernel
def _fading(idle_microseconds: float) -> tuple[float, float, float, float, float]:
    """What remains of a weight under each of DECAYS. They are powers of the slowest, which saves four exponentials."""
    slowest = np.exp2(-DECAYS[-1] * 1e-6 * idle_microseconds)
    tenth = slowest**10
    whole = tenth**10 if tenth > 0.03 else 0.0  # below this it is lost in the next weight, and slow to multiply
    return whole**5, whole**3, whole, tenth, slowest


@kernel
def _blended(mean: float, variance: float, share: float, value: float) -> tuple[float, float]:
    """The mean and variance once `value` makes up `share` of the weight."""
    step = value - mean
    return mean + step * share, (1 - share) * (variance + step * step * share)


@kernel
def _senders(
    records: np.ndarray, places: np.ndarray, ticks: np.ndarray, sizes: np.ndarray, out: np.ndarray, column: int
) -> None:
    for row, place in enumerate(places):
        fading = _fading(ticks[row] - records[place, _TIMES, _LAST])
        records[place, _TIMES, _LAST] = ticks[row]
        for decay in range(_TIMES):
            state, at = records[place, decay], column + 3 * decay
            weight = state[_WEIGHT] * fading[decay] + 1
            mean, variance = _blended(state[_MEAN], state[_VARIANCE], 1 / weight, sizes[row])
            state[_WEIGHT], state[_MEAN], state[_VARIANCE] = weight, mean, variance
            out[row, at], out[row, at + 1], out[row, at + 2] = weight, mean, np.sqrt(variance)


@kernel
def _conversations(
    records: np.ndarray,
    places: np.ndarray,
    sides: np.ndarray,
    ticks: np.ndarray,
    sizes: np.ndarray,
    out: np.ndarray,
    column: int,
) -> None:
    for row, place in enumerate(places):
        side, times = np.int64(sides[row]), records[place, _TIMES]
        own, other = side * _SIDE, (1 - side) * _SIDE
        fading = _fading(ticks[row] - times[_LAST])
        gap = (ticks[row] - times[side]) * 1e-6 if times[side] else 0.0
        times[_LAST] = times[side] = ticks[row]
        for decay in range(_TIMES):
            state, at = records[place, decay], column + 7 * decay
            weight = state[own + _WEIGHT] * fading[decay] + 1
            share = 1 / weight
            mean, variance = _blended(state[own + _MEAN], state[own + _VARIANCE], share, sizes[row])
            state[own + _WEIGHT], state[own + _MEAN], state[own + _VARIANCE] = weight, mean, variance
            state[own + _RESIDUAL] = sizes[row] - mean
            state[other + _WEIGHT] *= fading[decay]
            state[_PRODUCTS] = state[_PRODUCTS] * fading[decay] + state[own + _RESIDUAL] * state[other + _RESIDUAL]
            other_variance = state[other + _VARIANCE]
            covariance = state[_PRODUCTS] / (weight + state[other + _WEIGHT])
            out[row, at], out[row, at + 1], out[row, at + 2] = weight, mean, np.sqrt(variance)
            out[row, at + 3] = np.sqrt(mean**2 + state[other + _MEAN] ** 2)
            out[row, at + 4] = np.sqrt(variance**2 + other_variance**2)
            out[row, at + 5] = covariance
            varies = min(variance, other_variance) > STEADY
            out[row, at + 6] = covariance / np.sqrt(variance * other_variance) if varies else 0.0
            if column == _CHANNEL:
                mean, variance = _blended(state[own + _GAP_MEAN], state[own + _GAP_VARIANCE], share, gap)
                state[own + _GAP_MEAN], state[own + _GAP_VARIANCE] = mean, variance
                at = _JITTER + 3 * decay
                out[row, at], out[row, at + 1], out[row, at + 2] = weight, mean, np.sqrt(variance)
