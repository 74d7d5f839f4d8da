"""Locating the packets in a pcap or pcapng file.

The header layouts come from dpkt. Its iterators are not used, because they drop the length on the wire,
round the timestamp, and attribute every packet to the first interface.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import dpkt
import numpy as np
from dpkt import pcap, pcapng

from baserate.datasets.errors import InputError
from baserate.datasets.readers.packets.common import LAST_SECOND, TruncatedCapture
from baserate.datasets.readers.packets.offsets import MIN_PACKET_BLOCK_BYTES, pcap_records, pcapng_packet_blocks

MAX_RECORD_BYTES = 16 << 20  # a longer record means that the file is damaged
_NANOSECOND_MAGICS = (pcap.TCPDUMP_MAGIC_NANO, pcap.PMUDPCT_MAGIC_NANO)
_SECTION = pcapng.PCAPNG_BT_SHB.to_bytes(4)


@dataclass(frozen=True)
class Frames:
    """The packets in `data`, as parallel arrays with one entry per packet."""

    data: bytes
    starts: np.ndarray  # offsets into `data`
    captured: np.ndarray  # bytes stored in the file
    lengths: np.ndarray  # bytes on the wire
    microseconds: np.ndarray
    link_types: np.ndarray


@dataclass(frozen=True)
class _Interface:
    link_type: int
    ticks_per_second: int
    offset_seconds: int

    def microseconds(self, ticks: np.ndarray) -> np.ndarray:
        seconds, rest = np.divmod(ticks, np.uint64(self.ticks_per_second))
        seconds = seconds.astype(np.float64) + self.offset_seconds
        if ((seconds < 0) | (seconds >= LAST_SECOND)).any():
            raise _DamagedError("a packet's time is before 1970 or after 2106")
        return seconds.astype(np.int64) * 10**6 + (rest * 1e6 / self.ticks_per_second).astype(np.int64)


class _DamagedError(Exception):
    pass


def frames_in(name: str, chunks: Iterator[bytes]) -> Iterator[Frames]:
    """Yield the packets of a pcap or pcapng file in batches."""
    first = next(chunks)
    read = _read_pcapng if first.startswith(_SECTION) else _read_pcap
    try:
        yield from read(first, chunks)
    except (_DamagedError, dpkt.UnpackError, UnicodeDecodeError, struct.error) as error:
        raise InputError(f"{name} is damaged: {error}. pcapfix may be able to repair it.") from error


def _parse_headers(data: bytes, starts: np.ndarray, kind: type[dpkt.Packet]) -> np.ndarray:
    """Parse a dpkt header type at each offset in `starts`, into a structured array with dpkt's field names."""
    layout = np.dtype([(name, kind.__hdr_fmt__[0] + code) for name, code, _ in kind.__hdr__])
    at_every_offset = np.ndarray(len(data) - layout.itemsize + 1, f"V{layout.itemsize}", data, strides=(1,))
    return at_every_offset[starts].view(layout)


def _read_pcap(first: bytes, chunks: Iterator[bytes]) -> Iterator[Frames]:
    if len(first) < pcap.FileHdr.__hdr_len__:
        raise TruncatedCapture
    magic = pcap.FileHdr(first[:24]).magic
    record = pcap.MAGIC_TO_PKT_HDR[magic]
    byte_order, size = record.__hdr_fmt__[0], record.__hdr_len__
    header_type = pcap.LEFileHdr if byte_order == "<" else pcap.FileHdr
    link_type = header_type(first[:24]).linktype & 0xFFFF  # the high bits are flags
    data = b""
    for chunk in chain([first[24:]], chunks):
        data += chunk
        starts, position = pcap_records(np.frombuffer(data, np.uint8), size, byte_order == "<")
        if not len(starts):
            continue
        headers = _parse_headers(data, starts, record)
        if ((headers["len"] == 0) | (headers["caplen"] > MAX_RECORD_BYTES)).any():
            raise _DamagedError("a packet has an impossible length")
        if position > len(data):  # the last packet continues in the next chunk
            position, starts, headers = starts[-1], starts[:-1], headers[:-1]
        fractions = headers["tv_usec"] // (1000 if magic in _NANOSECOND_MAGICS else 1)
        times = headers["tv_sec"].astype(np.int64) * 10**6 + fractions
        yield Frames(data, starts + size, headers["caplen"], headers["len"], times, np.full(len(starts), link_type))
        data = data[position:]
    if data:
        raise TruncatedCapture


def _read_pcapng(first: bytes, chunks: Iterator[bytes]) -> Iterator[Frames]:
    byte_order, data = "<", b""
    interfaces: list[_Interface] = []
    for chunk in chain([first], chunks):
        data += chunk
        array, offsets = np.frombuffer(data, np.uint8), np.empty(len(data) // MIN_PACKET_BLOCK_BYTES, np.int64)
        position = count = 0
        while True:
            position, count = pcapng_packet_blocks(array, position, byte_order == "<", offsets, count)
            if position + 12 > len(data):
                break
            kind, size = struct.unpack_from(byte_order + "II", data, position)
            if kind == pcapng.PCAPNG_BT_SHB:  # each section has a byte order and interfaces of its own
                yield from _packet_blocks(data, offsets[:count], byte_order, interfaces)
                magic = int.from_bytes(data[position + 8 : position + 12])
                byte_order = ">" if magic == pcapng.BYTE_ORDER_MAGIC else "<"
                count, interfaces = 0, []
                (size,) = struct.unpack_from(byte_order + "I", data, position + 4)
            min_size = MIN_PACKET_BLOCK_BYTES if kind == pcapng.PCAPNG_BT_EPB else 12
            if size % 4 or not min_size <= size <= MAX_RECORD_BYTES:
                raise _DamagedError("a block has an impossible length")
            if position + size > len(data):
                break
            if kind == pcapng.PCAPNG_BT_IDB:
                interfaces.append(_parse_interface(data[position : position + size], byte_order))
            elif kind in (pcapng.PCAPNG_BT_PB, pcapng.PCAPNG_BT_SPB):
                raise InputError("The capture has simple or obsolete packet blocks. Convert it with `editcap -F pcap`.")
            position += size
        yield from _packet_blocks(data, offsets[:count], byte_order, interfaces)
        data = data[position:]
    if data:
        raise TruncatedCapture


def _parse_interface(block: bytes, byte_order: str) -> _Interface:
    block_type = pcapng.InterfaceDescriptionBlockLE if byte_order == "<" else pcapng.InterfaceDescriptionBlock
    description = block_type(block)
    options = {option.code: option.data for option in description.opts}
    (resolution,) = struct.unpack("B", options.get(pcapng.PCAPNG_OPT_IF_TSRESOL, b"\6"))
    (offset,) = struct.unpack(byte_order + "q", options.get(pcapng.PCAPNG_OPT_IF_TSOFFSET, bytes(8)))
    ticks = 2 ** (resolution & 0x7F) if resolution & 0x80 else 10**resolution
    if ticks >= 2**64:
        raise _DamagedError("an interface has an impossible timestamp resolution")
    return _Interface(description.linktype, ticks, offset)


def _packet_blocks(data: bytes, starts: np.ndarray, byte_order: str, interfaces: list[_Interface]) -> Iterator[Frames]:
    """Yield the enhanced packet blocks at the given offsets as one batch, or nothing if there are none."""
    if not len(starts):
        return
    kind = pcapng.EnhancedPacketBlockLE if byte_order == "<" else pcapng.EnhancedPacketBlock
    headers = _parse_headers(data, starts, kind)
    if headers["iface_id"].max() >= len(interfaces):
        raise _DamagedError("a packet comes from an interface that was never described")
    if (headers["caplen"] > headers["len"] - kind.__hdr_len__).any():
        raise _DamagedError("a packet is longer than its block")
    ticks = headers["ts_high"].astype(np.uint64) << 32 | headers["ts_low"]
    times, link_types = np.empty((2, len(starts)), np.int64)
    for number in np.unique(headers["iface_id"]):
        on_interface = headers["iface_id"] == number
        times[on_interface] = interfaces[number].microseconds(ticks[on_interface])
        link_types[on_interface] = interfaces[number].link_type
    content = starts + kind.__hdr_len__ - 4  # dpkt counts the block's closing length as part of its header
    yield Frames(data, content, headers["caplen"], headers["pkt_len"], times, link_types)
