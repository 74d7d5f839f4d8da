"""Addresses, ports and protocol, picked out of many packets at once."""

import socket
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from baserate.datasets.errors import InputError
from baserate.datasets.readers.packets.common import PROTOCOLS, SCHEMA
from baserate.datasets.readers.packets.pcap import Frames

_ETHERNET = 1
# By link type: the header's length, and where it names what follows. With None, IP's own version says.
_LINKS: dict[int, tuple[int, int | None]] = {
    _ETHERNET: (14, 12),
    113: (16, 14),  # Linux cooked, from `tcpdump -i any`
    276: (20, 0),  # its second version
    **dict.fromkeys((0, 108), (4, None)),  # loopback
    **dict.fromkeys((12, 14, 101, 228, 229), (0, None)),  # raw IP
}
_IPV4, _ARP, _IPV6, _VLAN_TAGS = 0x0800, 0x0806, 0x86DD, (0x8100, 0x88A8, 0x9100)
_ICMP, _TCP, _UDP = 1, 6, 17
_FRAGMENT, _EXTENSIONS = 44, (0, 43, 44, 60)  # IPv6's optional headers
_MOST_NESTED = 8  # tags or optional headers; a packet with more counts as "other"


class _Fields:
    """Reads big-endian fields, one a packet. What a field holds past the captured bytes is meaningless."""

    def __init__(self, frames: Frames) -> None:
        self._data = frames.data + bytes(16)
        self.ends = frames.starts + frames.captured

    def __call__(self, at: np.ndarray, kind: str) -> np.ndarray:
        everywhere = np.ndarray(len(self._data) - 15, f">{kind}", self._data, strides=(1,))
        return everywhere[np.minimum(at, len(everywhere) - 1)].astype(kind)


def dissect(name: str, frames: Frames) -> pl.DataFrame:
    field = _Fields(frames)
    kind, at = _network_layer(name, frames, field)
    room = field.ends - at
    is_ipv4, is_ipv6 = (kind == _IPV4) & (room >= 20), (kind == _IPV6) & (room >= 40)
    is_arp = (kind == _ARP) & (room >= 28) & (field(at + 2, "u4") == 0x0800_06_04)  # IPv4 over 6-byte addresses
    has_macs = (frames.link_types == _ETHERNET) & (frames.captured >= 14)
    carried, ports_at = _transport_layer(field, at, is_ipv4, is_ipv6)
    has_ports = ((carried == _TCP) | (carried == _UDP)) & (ports_at + 4 <= field.ends)
    tests = [is_arp, is_ipv4 & (carried == _ICMP), has_ports & (carried == _TCP), has_ports]

    def mac(offset: int) -> pl.Series:
        numbers = field(frames.starts[has_macs] + offset, "u8") >> 16
        return _spelled((has_macs, numbers, lambda number: number.to_bytes(6).hex(":")))

    def ip(in_ipv4: int, in_arp: int, in_ipv6: int) -> pl.Series:
        is_short = is_ipv4 | is_arp
        numbers = field((at + np.where(is_arp, in_arp, in_ipv4))[is_short], "u4")
        return _spelled(
            (is_short, numbers, lambda number: socket.inet_ntoa(number.to_bytes(4))),
            (is_ipv6, field(at[is_ipv6] + in_ipv6, "V16"), partial(socket.inet_ntop, socket.AF_INET6)),
        )

    def port(offset: int) -> np.ndarray:
        return np.where(has_ports, field(ports_at + offset, "u2"), np.float32("nan"))

    protocol = pl.Series(PROTOCOLS).gather(np.select(tests, range(1, len(PROTOCOLS))))
    addresses = mac(6), mac(0), ip(12, 14, 8), ip(16, 24, 24)
    columns = frames.microseconds, frames.lengths.astype(np.int64), *addresses, port(0), port(2), protocol
    return pl.DataFrame(dict(zip(SCHEMA, columns, strict=True))).cast(SCHEMA)


def _network_layer(name: str, frames: Frames, field: _Fields) -> tuple[np.ndarray, np.ndarray]:
    """Each packet's EtherType, and where that protocol's header starts."""
    kind, at = np.zeros(len(frames.starts), np.uint16), frames.starts.copy()
    for link_type in np.flatnonzero(np.bincount(frames.link_types)).tolist():
        if link_type not in _LINKS:
            raise InputError(
                f"{name} has link type {link_type}, which cannot be read. Ethernet, Linux cooked, loopback and "
                "raw IP can. Let tshark print its fields as TSV instead."
            )
        own = frames.link_types == link_type
        size, named_at = _LINKS[link_type]
        if named_at is None:
            version = field(at[own] + size, "u1") >> 4
            kind[own] = np.select([version == 4, version == 6], [_IPV4, _IPV6])
        else:
            kind[own] = field(at[own] + named_at, "u2")
        at[own] += size
    tagged = np.arange(len(at))
    for _ in range(_MOST_NESTED):
        tagged = tagged[np.isin(kind[tagged], _VLAN_TAGS)]
        kind[tagged] = field(at[tagged] + 2, "u2")
        at[tagged] += 4
    return kind, at


def _transport_layer(
    field: _Fields, at: np.ndarray, is_ipv4: np.ndarray, is_ipv6: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The protocol that IP carries, and where its header starts. -1 if there is none, as in a later fragment."""
    is_first = field(at + 6, "u2") & 0x1FFF == 0
    carried = np.where(is_ipv4 & is_first, field(at + 9, "u1").astype(np.int16), -1)
    start = at + np.where(is_ipv6, 40, (field(at, "u1") & 15) * 4)
    chained = np.flatnonzero(is_ipv6)
    carried[chained] = field(at[chained] + 6, "u1")
    for _ in range(_MOST_NESTED):
        chained = chained[np.isin(carried[chained], _EXTENSIONS)]
        header = field(start[chained], "u4").astype(np.int64)
        is_fragment = carried[chained] == _FRAGMENT
        carried[chained] = np.where(is_fragment & (header & 0xFFF8 > 0), -1, header >> 24)
        start[chained] += np.where(is_fragment, 8, 8 + 8 * (header >> 16 & 0xFF))
    return carried, start


def _spelled(*kinds: tuple[np.ndarray, np.ndarray, Callable[[Any], str]]) -> pl.Series:
    """A kind of address is the packets that have one, those addresses, and how to spell one, which is done once."""
    names: list[str | None] = [None]
    codes = np.zeros(len(kinds[0][0]), np.uint32)
    for present, addresses, spell in kinds:
        ordered = np.sort(addresses)
        distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
        codes[present] = len(names) + np.searchsorted(distinct, addresses)
        names += map(spell, distinct.tolist())
    return pl.Series(names, dtype=pl.String).gather(codes)
