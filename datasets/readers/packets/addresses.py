"""Formatting the addresses of decoded packets as text. Each distinct address is formatted once."""

import socket
import struct

import numpy as np
import polars as pl

from baserate.datasets.common.kernels import kernel
from baserate.datasets.readers.packets.headers import IPV6, NO_NETWORK

_DECIMAL = pl.Series([str(byte) for byte in range(256)])
_HEXADECIMAL = pl.Series([f"{byte:02x}" for byte in range(256)])
_SLOT_BITS = 14
_SLOTS = 1 << _SLOT_BITS


def ip_addresses(records: np.ndarray, side: str) -> pl.Series:
    """Return the "source" or "destination" address of records that have the fields of ENDPOINTS."""
    high, low, network = records[f"{side}_high"], records[f"{side}_low"], records["network"]
    codes, firsts = _factorize(high, low, network)
    high, low, network = high[firsts], low[firsts], network[firsts]
    texts = _join_bytes(low, 4, _DECIMAL, ".").scatter(np.flatnonzero(network == NO_NETWORK), None)
    ipv6 = np.flatnonzero(network == IPV6)
    if len(ipv6):
        halves = zip(high[ipv6].tolist(), low[ipv6].tolist(), strict=True)
        texts = texts.scatter(ipv6, [socket.inet_ntop(socket.AF_INET6, struct.pack(">qq", *each)) for each in halves])
    return texts.gather(codes)


def mac_addresses(packets: np.ndarray, side: str) -> pl.Series:
    numbers = packets[f"{side}_mac"]
    codes, firsts = _factorize(numbers, numbers, packets["network"])
    distinct = numbers[firsts]
    return _join_bytes(distinct, 6, _HEXADECIMAL, ":").scatter(np.flatnonzero(distinct < 0), None).gather(codes)


def _join_bytes(numbers: np.ndarray, count: int, digits: pl.Series, separator: str) -> pl.Series:
    """Format the last `count` bytes of each number."""
    parts = [digits.gather(numbers >> 8 * place & 255) for place in reversed(range(count))]
    return pl.select(pl.concat_str(parts, separator=separator)).to_series()


def _factorize(high: np.ndarray, low: np.ndarray, network: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct addresses. Return each record's number, and the first record with each number."""
    codes, firsts = np.empty((2, len(low)), np.uint32)
    # Copies, because numba would compile the kernel again for a strided array of one element.
    count = _number_distinct(high.copy(), low.copy(), network.copy(), np.full(_SLOTS, -1), codes, firsts)
    return codes, firsts[:count]


@kernel
def _number_distinct(
    high: np.ndarray, low: np.ndarray, network: np.ndarray, seen: np.ndarray, codes: np.ndarray, firsts: np.ndarray
) -> int:
    """`seen` holds one record for each hash. A collision gives an address a second number, which is harmless."""
    count = 0
    for row in range(len(low)):
        slot = (high[row] * 31 + low[row]) * 0x2545F4914F6CDD1D >> (64 - _SLOT_BITS) & (_SLOTS - 1)
        other = seen[slot]
        if other >= 0 and low[other] == low[row] and high[other] == high[row] and network[other] == network[row]:
            codes[row] = codes[other]
        else:
            seen[slot], codes[row], firsts[count] = row, count, row
            count += 1
    return count
