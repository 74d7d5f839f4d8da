"""Where each packet lies in a pcap or pcapng file.

dpkt knows the containers' structures. Its own iterators are not used: they drop the length on the wire,
round the time, and take every packet for the first interface's.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import dpkt
import numpy as np
from dpkt import pcap, pcapng

from baserate.datasets.errors import InputError
from baserate.datasets.readers.packets.common import LAST_SECOND, CutOff

MAX_RECORD_BYTES = 16 << 20  # anything longer is damage, not a packet
_NANOSECOND_MAGICS = (pcap.TCPDUMP_MAGIC_NANO, pcap.PMUDPCT_MAGIC_NANO)
_SECTION = pcapng.PCAPNG_BT_SHB.to_bytes(4)


@dataclass(frozen=True)
class Frames:
    """Packets within `data`, with an entry for each in every array."""

    data: bytes
    starts: np.ndarray
    captured: np.ndarray
    lengths: np.ndarray
    microseconds: np.ndarray
    link_types: np.ndarray


@dataclass(frozen=True)
class _Interface:
    link_type: int
    ticks_a_second: int
    offset_seconds: int

    def microseconds(self, ticks: np.ndarray) -> np.ndarray:
        seconds, rest = np.divmod(ticks, np.uint64(self.ticks_a_second))
        seconds = seconds.astype(np.float64) + self.offset_seconds
        if ((seconds < 0) | (seconds >= LAST_SECOND)).any():
            raise _Damaged("a packet's time is before 1970 or after 2106")
        return seconds.astype(np.int64) * 10**6 + (rest * 1e6 / self.ticks_a_second).astype(np.int64)


class _Damaged(Exception):
    pass


def frames_in(name: str, chunks: Iterator[bytes]) -> Iterator[Frames]:
    first = next(chunks)
    try:
        yield from (_pcapng if first.startswith(_SECTION) else _pcap)(first, chunks)
    except (_Damaged, dpkt.UnpackError, UnicodeDecodeError, struct.error) as error:
        raise InputError(f"{name} is damaged: {error}. pcapfix may mend it.") from error


def _headers(data: bytes, starts: np.ndarray, kind: type[dpkt.Packet]) -> np.ndarray:
    """Many headers of one of dpkt's kinds at once, as an array with its fields."""
    layout = np.dtype([(name, kind.__hdr_fmt__[0] + code) for name, code, _ in kind.__hdr__])
    everywhere = np.ndarray(len(data) - layout.itemsize + 1, f"V{layout.itemsize}", data, strides=(1,))
    return everywhere[starts].view(layout)


def _pcap(first: bytes, chunks: Iterator[bytes]) -> Iterator[Frames]:
    if len(first) < pcap.FileHdr.__hdr_len__:
        raise CutOff
    magic = pcap.FileHdr(first[:24]).magic
    record = pcap.MAGIC_TO_PKT_HDR[magic]
    order, size = record.__hdr_fmt__[0], record.__hdr_len__
    link_type = (pcap.LEFileHdr if order == "<" else pcap.FileHdr)(first[:24]).linktype & 0xFFFF  # the rest is flags
    captured_at = struct.Struct(order + "8xI").unpack_from
    data = b""
    for chunk in chain([first[24:]], chunks):
        data += chunk
        found, at, last = [], 0, len(data) - size
        while at <= last:
            found.append(at)
            at += size + captured_at(data, at)[0]
        if not found:
            continue
        starts = np.array(found)
        headers = _headers(data, starts, record)
        if ((headers["len"] == 0) | (headers["caplen"] > MAX_RECORD_BYTES)).any():
            raise _Damaged("a packet has an impossible length")
        if at > len(data):  # the last one goes on in the next chunk
            at, starts, headers = found[-1], starts[:-1], headers[:-1]
        fractions = headers["tv_usec"] // (1000 if magic in _NANOSECOND_MAGICS else 1)
        times = headers["tv_sec"].astype(np.int64) * 10**6 + fractions
        yield Frames(data, starts + size, headers["caplen"], headers["len"], times, np.full(len(starts), link_type))
        data = data[at:]
    if data:
        raise CutOff


def _pcapng(first: bytes, chunks: Iterator[bytes]) -> Iterator[Frames]:
    order, data = "<", b""
    interfaces: list[_Interface] = []
    for chunk in chain([first], chunks):
        data += chunk
        found: list[int] = []
        at, end, block_at = 0, len(data), struct.Struct(order + "II").unpack_from
        while at + 12 <= end:
            kind, size = block_at(data, at)
            if kind == pcapng.PCAPNG_BT_SHB:  # each section has a byte order and interfaces of its own
                yield from _packet_blocks(data, found, order, interfaces)
                order = ">" if int.from_bytes(data[at + 8 : at + 12]) == pcapng.BYTE_ORDER_MAGIC else "<"
                found, interfaces, block_at = [], [], struct.Struct(order + "II").unpack_from
                size = block_at(data, at)[1]
            if size % 4 or not (32 if kind == pcapng.PCAPNG_BT_EPB else 12) <= size <= MAX_RECORD_BYTES:
                raise _Damaged("a block has an impossible length")
            if at + size > end:
                break
            if kind == pcapng.PCAPNG_BT_EPB:
                found.append(at)
            elif kind == pcapng.PCAPNG_BT_IDB:
                interfaces.append(_interface(data[at : at + size], order))
            elif kind in (pcapng.PCAPNG_BT_PB, pcapng.PCAPNG_BT_SPB):
                raise InputError("The capture has simple or obsolete packet blocks. Convert it with `editcap -F pcap`.")
            at += size
        yield from _packet_blocks(data, found, order, interfaces)
        data = data[at:]
    if data:
        raise CutOff


def _interface(block: bytes, order: str) -> _Interface:
    described = (pcapng.InterfaceDescriptionBlockLE if order == "<" else pcapng.InterfaceDescriptionBlock)(block)
    options = {option.code: option.data for option in described.opts}
    (resolution,) = struct.unpack("B", options.get(pcapng.PCAPNG_OPT_IF_TSRESOL, b"\6"))
    (offset,) = struct.unpack(order + "q", options.get(pcapng.PCAPNG_OPT_IF_TSOFFSET, bytes(8)))
    ticks = 2 ** (resolution & 0x7F) if resolution & 0x80 else 10**resolution
    if ticks >= 2**64:
        raise _Damaged("an interface has an impossible clock")
    return _Interface(described.linktype, ticks, offset)


def _packet_blocks(data: bytes, found: list[int], order: str, interfaces: list[_Interface]) -> Iterator[Frames]:
    if not found:
        return
    starts = np.array(found)
    kind = pcapng.EnhancedPacketBlockLE if order == "<" else pcapng.EnhancedPacketBlock
    headers = _headers(data, starts, kind)
    if headers["iface_id"].max() >= len(interfaces):
        raise _Damaged("a packet comes from an interface that was never described")
    if (headers["caplen"] > headers["len"] - kind.__hdr_len__).any():
        raise _Damaged("a packet is longer than its block")
    ticks = headers["ts_high"].astype(np.uint64) << 32 | headers["ts_low"]
    times, link_types = np.empty((2, len(starts)), np.int64)
    for number in np.unique(headers["iface_id"]):
        own = headers["iface_id"] == number
        times[own], link_types[own] = interfaces[number].microseconds(ticks[own]), interfaces[number].link_type
    content = starts + kind.__hdr_len__ - 4  # dpkt counts the block's closing length as part of its header
    yield Frames(data, content, headers["caplen"], headers["pkt_len"], times, link_types)
