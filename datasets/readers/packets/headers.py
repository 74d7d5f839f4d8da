"""Decoding the link, network and transport headers of packets, for the table of packets and for the flow meter."""

from typing import Any

import numpy as np

from baserate.datasets.common.kernels import kernel
from baserate.datasets.errors import InputError
from baserate.datasets.readers.packets.pcap import Frames

# An IPv6 address fills both halves. An IPv4 address is in the low half.
ENDPOINTS = [
    ("source_high", "i8"),
    ("source_low", "i8"),
    ("destination_high", "i8"),
    ("destination_low", "i8"),
    ("source_port", "u2"),
    ("destination_port", "u2"),
    ("network", "u1"),  # NO_NETWORK, ARP, IPV4 or IPV6
    ("protocol", "u1"),  # TCP, UDP, ICMP or ICMPV6; 0 for any other, and for any fragment but the first
]
HEADERS = np.dtype(
    [
        *ENDPOINTS,
        ("time", "i8"),  # microseconds since 1970
        ("source_mac", "i8"),  # -1 without an Ethernet header
        ("destination_mac", "i8"),
        ("size", "u4"),  # bytes of TCP or UDP payload on the wire, even if fewer were captured
        ("window", "u2"),
        ("icmp_code", "i2"),  # -1 unless ICMP
        ("icmp_type", "i2"),
        ("header_size", "u1"),  # of the TCP or UDP header
        ("flags", "u1"),
        ("has_ports", "?"),
        ("status", "u1"),
    ],
    align=True,
)
NO_NETWORK, ARP, IPV4, IPV6 = range(4)
ICMP, TCP, UDP, ICMPV6 = 1, 6, 17, 58
COMPLETE, NOT_IP, CUT_SHORT, MALFORMED = range(4)  # statuses

_ETHERNET = 1
# By link type: the header's length and the offset of its EtherType. With -1, the IP version field is used.
_LINKS = {
    _ETHERNET: (14, 12),
    113: (16, 14),  # Linux cooked, from `tcpdump -i any`
    276: (20, 0),  # Linux cooked v2
    **dict.fromkeys((0, 108), (4, -1)),  # loopback
    **dict.fromkeys((12, 14, 101, 228, 229), (0, -1)),  # raw IP
}
_LINK_TABLE = np.array([_LINKS.get(link_type, (0, 0)) for link_type in range(max(_LINKS) + 1)])
_IPV4_TYPE, _ARP_TYPE, _IPV6_TYPE, _PPPOE_TYPE, _VLAN_TYPES = 0x0800, 0x0806, 0x86DD, 0x8864, (0x8100, 0x88A8, 0x9100)
_PPP_IPV4, _PPP_IPV6 = 0x21, 0x57
_ARP_FOR_IPV4 = 0x0800_06_04  # protocol type IPv4, 6-byte hardware addresses, 4-byte protocol addresses
_FRAGMENT, _EXTENSIONS = 44, (0, 43, 44, 60)  # IPv6 extension headers


def decode(name: str, frames: Frames) -> np.ndarray:
    """Return one record of HEADERS for each frame. `name` is the file's, for errors."""
    for link_type in np.flatnonzero(np.bincount(frames.link_types)).tolist():
        if link_type not in _LINKS:
            raise InputError(
                f"{name} has link type {link_type}, but only Ethernet, Linux cooked, loopback and raw IP are "
                "supported. Export its fields as TSV with tshark instead."
            )
    packets = np.zeros(len(frames.starts), HEADERS)
    packets["time"] = frames.microseconds
    ends, wire_ends = frames.starts + frames.captured, frames.starts + np.maximum(frames.lengths, frames.captured)
    _decode(np.frombuffer(frames.data, np.uint8), frames.starts, ends, wire_ends, frames.link_types, packets)
    return packets


# In these kernels `at` is the offset of a header in `data`, and `end` is where the frame's captured bytes end.
# `wire_end` is where they would end if the whole frame had been captured.


@kernel
def _decode(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    wire_ends: np.ndarray,
    link_types: np.ndarray,
    packets: np.ndarray,
) -> None:
    for index in range(len(packets)):
        packet, start, end = packets[index], starts[index], ends[index]
        packet.icmp_code = packet.icmp_type = packet.source_mac = packet.destination_mac = -1
        if link_types[index] == _ETHERNET and start + 14 <= end:
            packet.destination_mac = _uint16(data, start) << 32 | _uint32(data, start + 2)
            packet.source_mac = _uint16(data, start + 6) << 32 | _uint32(data, start + 8)
        ether_type, at = _link_layer(data, start, end, link_types[index])
        if ether_type == _IPV4_TYPE:
            packet.status = _ipv4(data, at, end, wire_ends[index], packet)
        elif ether_type == _IPV6_TYPE:
            packet.status = _ipv6(data, at, end, wire_ends[index], packet)
        else:
            packet.status = CUT_SHORT if at > end else NOT_IP
            if ether_type == _ARP_TYPE and at + 28 <= end and _uint32(data, at + 2) == _ARP_FOR_IPV4:
                packet.network = ARP
                packet.source_low, packet.destination_low = _uint32(data, at + 14), _uint32(data, at + 24)


@kernel
def _uint8(data: np.ndarray, at: int) -> Any:
    return np.int64(data[at])  # numba would turn a mix of signed and unsigned integers into a float


@kernel
def _uint16(data: np.ndarray, at: int) -> int:
    return _uint8(data, at) << 8 | _uint8(data, at + 1)


@kernel
def _uint32(data: np.ndarray, at: int) -> int:
    return _uint16(data, at) << 16 | _uint16(data, at + 2)


@kernel
def _int64(data: np.ndarray, at: int) -> int:
    return _uint32(data, at) << 32 | _uint32(data, at + 4)


@kernel
def _link_layer(data: np.ndarray, start: int, end: int, link_type: int) -> tuple[int, int]:
    """Return the EtherType inside any VLAN tags and PPPoE header (0 if unknown), and that protocol's offset."""
    at, type_offset = start + _LINK_TABLE[link_type, 0], _LINK_TABLE[link_type, 1]
    if at >= end:
        return 0, end + 1
    if type_offset < 0:
        version = data[at] >> 4
        return _IPV4_TYPE if version == 4 else _IPV6_TYPE if version == 6 else 0, at
    ether_type = _uint16(data, start + type_offset)
    while ether_type in _VLAN_TYPES:
        at += 4
        ether_type = _uint16(data, at - 2) if at <= end else 0
    if ether_type == _PPPOE_TYPE:
        at += 8
        inner = _uint16(data, at - 2) if at <= end else 0
        ether_type = _IPV4_TYPE if inner == _PPP_IPV4 else _IPV6_TYPE if inner == _PPP_IPV6 else 0
    return ether_type, at


@kernel
def _ipv4(data: np.ndarray, at: int, end: int, wire_end: int, packet: Any) -> int:
    if at + 20 > end:
        return CUT_SHORT
    packet.network = IPV4
    packet.source_low, packet.destination_low = _uint32(data, at + 12), _uint32(data, at + 16)
    first_byte, length = _uint8(data, at), _uint16(data, at + 2)
    if first_byte >> 4 != 4 or first_byte & 15 < 5:
        return MALFORMED
    if _uint16(data, at + 6) & 0x1FFF:  # a later fragment has no transport header
        return COMPLETE
    # The length is 0 where the network card splits the segment. Otherwise it tells the payload from Ethernet's padding.
    payload_end = min(at + length, wire_end) if length else wire_end
    return _transport(data, at + (first_byte & 15) * 4, end, payload_end, _uint8(data, at + 9), packet)


@kernel
def _ipv6(data: np.ndarray, at: int, end: int, wire_end: int, packet: Any) -> int:
    if at + 40 > end:
        return CUT_SHORT
    packet.network = IPV6
    packet.source_high, packet.source_low = _int64(data, at + 8), _int64(data, at + 16)
    packet.destination_high, packet.destination_low = _int64(data, at + 24), _int64(data, at + 32)
    if data[at] >> 4 != 6:
        return MALFORMED
    length, protocol = _uint16(data, at + 4), _uint8(data, at + 6)
    at += 40
    payload_end = min(at + length, wire_end) if length else wire_end
    while protocol in _EXTENSIONS:
        if at + 4 > end:
            return CUT_SHORT
        if protocol == _FRAGMENT and _uint16(data, at + 2) & 0xFFF8:
            return COMPLETE
        size = 8 if protocol == _FRAGMENT else 8 + 8 * _uint8(data, at + 1)
        protocol = _uint8(data, at)
        at += size
    return _transport(data, at, end, payload_end, protocol, packet)


@kernel
def _transport(data: np.ndarray, at: int, end: int, payload_end: int, protocol: int, packet: Any) -> int:
    if protocol == (ICMP if packet.network == IPV4 else ICMPV6):
        packet.protocol = protocol
        if at + 2 > end:
            return CUT_SHORT
        packet.icmp_type, packet.icmp_code = data[at], data[at + 1]
        return COMPLETE
    if protocol != TCP and protocol != UDP:
        return COMPLETE
    if at + 4 > end:
        return CUT_SHORT
    packet.protocol, packet.has_ports = protocol, True
    packet.source_port, packet.destination_port = _uint16(data, at), _uint16(data, at + 2)
    packet.header_size = 8
    if protocol == TCP:
        if at + 16 > end:  # nothing after the window is needed
            return CUT_SHORT
        packet.header_size, packet.flags = (data[at + 12] >> 4) * 4, data[at + 13]
        packet.window = _uint16(data, at + 14)
        if packet.header_size < 20:
            return MALFORMED
    if at + packet.header_size > payload_end:
        return MALFORMED
    packet.size = payload_end - at - packet.header_size
    return COMPLETE
