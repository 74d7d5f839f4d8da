"""Vectorised extraction of addresses, ports and protocol from packet headers."""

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
# By link type: the header's length and the offset of its EtherType. With None, the IP version field is used.
_LINKS: dict[int, tuple[int, int | None]] = {
    _ETHERNET: (14, 12),
    113: (16, 14),  # Linux cooked, from `tcpdump -i any`
    276: (20, 0),  # Linux cooked v2
    **dict.fromkeys((0, 108), (4, None)),  # loopback
    **dict.fromkeys((12, 14, 101, 228, 229), (0, None)),  # raw IP
}
_IPV4, _ARP, _IPV6, _VLAN_TAGS = 0x0800, 0x0806, 0x86DD, (0x8100, 0x88A8, 0x9100)
_ARP_FOR_IPV4 = 0x0800_06_04  # protocol type IPv4, 6-byte hardware addresses, 4-byte protocol addresses
_ICMP, _TCP, _UDP = 1, 6, 17
_FRAGMENT, _EXTENSIONS = 44, (0, 43, 44, 60)  # IPv6 extension headers
_MAX_NESTED = 8  # VLAN tags or extension headers; a packet with more counts as "other"


class _FieldReader:
    """Reads one big-endian field from each packet. A value beyond a packet's captured bytes is meaningless."""

    def __init__(self, frames: Frames) -> None:
        self._data = frames.data + bytes(16)
        self.ends = frames.starts + frames.captured

    def __call__(self, offsets: np.ndarray, dtype: str) -> np.ndarray:
        at_every_offset = np.ndarray(len(self._data) - 15, f">{dtype}", self._data, strides=(1,))
        return at_every_offset[np.minimum(offsets, len(at_every_offset) - 1)].astype(dtype)


def dissect(name: str, frames: Frames) -> pl.DataFrame:
    """Return a table with one row per packet and the columns of SCHEMA."""
    field = _FieldReader(frames)
    ether_type, network_at = _network_layer(name, frames, field)
    available = field.ends - network_at
    is_ipv4, is_ipv6 = (ether_type == _IPV4) & (available >= 20), (ether_type == _IPV6) & (available >= 40)
    is_arp = (ether_type == _ARP) & (available >= 28) & (field(network_at + 2, "u4") == _ARP_FOR_IPV4)
    has_macs = (frames.link_types == _ETHERNET) & (frames.captured >= 14)
    ip_protocol, ports_at = _transport_layer(field, network_at, is_ipv4, is_ipv6)
    has_ports = ((ip_protocol == _TCP) | (ip_protocol == _UDP)) & (ports_at + 4 <= field.ends)
    # In the order of PROTOCOLS[1:]; the first match wins.
    protocol_masks = [is_arp, is_ipv4 & (ip_protocol == _ICMP), has_ports & (ip_protocol == _TCP), has_ports]

    def mac(offset: int) -> pl.Series:
        numbers = field(frames.starts[has_macs] + offset, "u8") >> 16
        return _format_addresses((has_macs, numbers, lambda number: number.to_bytes(6).hex(":")))

    def ip(ipv4_offset: int, arp_offset: int, ipv6_offset: int) -> pl.Series:
        has_ipv4_address = is_ipv4 | is_arp
        numbers = field((network_at + np.where(is_arp, arp_offset, ipv4_offset))[has_ipv4_address], "u4")
        return _format_addresses(
            (has_ipv4_address, numbers, lambda number: socket.inet_ntoa(number.to_bytes(4))),
            (is_ipv6, field(network_at[is_ipv6] + ipv6_offset, "V16"), partial(socket.inet_ntop, socket.AF_INET6)),
        )

    def port(offset: int) -> np.ndarray:
        return np.where(has_ports, field(ports_at + offset, "u2"), np.float32("nan"))

    protocol = pl.Series(PROTOCOLS).gather(np.select(protocol_masks, range(1, len(PROTOCOLS))))
    addresses = mac(6), mac(0), ip(12, 14, 8), ip(16, 24, 24)
    columns = frames.microseconds, frames.lengths.astype(np.int64), *addresses, port(0), port(2), protocol
    return pl.DataFrame(dict(zip(SCHEMA, columns, strict=True))).cast(SCHEMA)


def _network_layer(name: str, frames: Frames, field: _FieldReader) -> tuple[np.ndarray, np.ndarray]:
    """Return each packet's EtherType and the offset of that protocol's header."""
    ether_type, network_at = np.zeros(len(frames.starts), np.uint16), frames.starts.copy()
    for link_type in np.flatnonzero(np.bincount(frames.link_types)).tolist():
        if link_type not in _LINKS:
            raise InputError(
                f"{name} has link type {link_type}, but only Ethernet, Linux cooked, loopback and raw IP are "
                "supported. Export its fields as TSV with tshark instead."
            )
        on_link = frames.link_types == link_type
        size, ether_type_offset = _LINKS[link_type]
        if ether_type_offset is None:
            version = field(network_at[on_link] + size, "u1") >> 4
            ether_type[on_link] = np.select([version == 4, version == 6], [_IPV4, _IPV6])
        else:
            ether_type[on_link] = field(network_at[on_link] + ether_type_offset, "u2")
        network_at[on_link] += size
    tagged = np.arange(len(network_at))
    for _ in range(_MAX_NESTED):
        tagged = tagged[np.isin(ether_type[tagged], _VLAN_TAGS)]
        ether_type[tagged] = field(network_at[tagged] + 2, "u2")
        network_at[tagged] += 4
    return ether_type, network_at


def _transport_layer(
    field: _FieldReader, network_at: np.ndarray, is_ipv4: np.ndarray, is_ipv6: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each packet's IP protocol number and the offset of that protocol's header.

    The number is -1 if the packet has no such header, as in any fragment but the first.
    """
    is_first_fragment = field(network_at + 6, "u2") & 0x1FFF == 0
    ip_protocol = np.where(is_ipv4 & is_first_fragment, field(network_at + 9, "u1").astype(np.int16), -1)
    transport_at = network_at + np.where(is_ipv6, 40, (field(network_at, "u1") & 15) * 4)
    chained = np.flatnonzero(is_ipv6)
    ip_protocol[chained] = field(network_at[chained] + 6, "u1")
    for _ in range(_MAX_NESTED):
        chained = chained[np.isin(ip_protocol[chained], _EXTENSIONS)]
        header = field(transport_at[chained], "u4").astype(np.int64)
        is_fragment = ip_protocol[chained] == _FRAGMENT
        ip_protocol[chained] = np.where(is_fragment & (header & 0xFFF8 > 0), -1, header >> 24)
        transport_at[chained] += np.where(is_fragment, 8, 8 + 8 * (header >> 16 & 0xFF))
    return ip_protocol, transport_at


def _format_addresses(*families: tuple[np.ndarray, np.ndarray, Callable[[Any], str]]) -> pl.Series:
    """Format addresses as one text column, formatting each distinct address only once.

    Each family is (a mask of the packets that have such an address, those addresses, a function that formats one).
    """
    names: list[str | None] = [None]
    codes = np.zeros(len(families[0][0]), np.uint32)
    for present, addresses, to_text in families:
        ordered = np.sort(addresses)
        distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
        codes[present] = len(names) + np.searchsorted(distinct, addresses)
        names += map(to_text, distinct.tolist())
    return pl.Series(names, dtype=pl.String).gather(codes)
