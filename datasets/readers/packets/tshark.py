"""The table that `tshark -T fields -E header=y` prints."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import polars as pl

from baserate.datasets.errors import InputError
from baserate.datasets.readers.detection import as_utf8
from baserate.datasets.readers.packets.common import CHUNK_BYTES, LAST_SECOND, SCHEMA, CutOff
from baserate.datasets.readers.tables.raw_table import distinct_names

_TIME, _LENGTH = "frame.time_epoch", "frame.len"
_MACS = ("eth.src", "eth.dst")
_IPS = (("ip.src", "ipv6.src", "arp.src.proto_ipv4"), ("ip.dst", "ipv6.dst", "arp.dst.proto_ipv4"))
_PORTS = (("tcp.srcport", "udp.srcport"), ("tcp.dstport", "udp.dstport"))
_SIGNS = {  # the first of these fields that is filled gives the protocol
    "arp.opcode": "arp",
    "arp.src.proto_ipv4": "arp",
    "icmp.type": "icmp",
    "icmpv6.type": "other",
    "tcp.srcport": "tcp",
    "udp.srcport": "udp",
}
_FIELDS = dict.fromkeys((_TIME, _LENGTH, *_MACS, *chain(*_IPS, *_PORTS), *_SIGNS))
_HEADER = re.compile(rb"(?im)^.*frame\.(time_epoch|len).*$")


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    line: int


def header_in(head: bytes) -> Header | None:
    text = _with_newlines(head)
    if not (match := _HEADER.search(text)):
        return None
    line = match[0].decode().lower()
    separator = max("\t,;|", key=line.count)
    names = distinct_names([name.strip().strip('"') for name in line.split(separator)])
    return Header(names, separator, text.count(b"\n", 0, match.start()) + 1) if {_TIME, _LENGTH} & set(names) else None


def read_fields(name: str, header: Header, chunks: Iterator[bytes], skipped: Counter[str]) -> Iterator[pl.DataFrame]:
    for field in (_TIME, _LENGTH):
        if field not in header.names:
            raise InputError(
                f"{name} has no {field} column. Run tshark again with -e {field}; or, if it is a table with labels of "
                "its own, name their column with --label."
            )
    line = 1
    for text in _whole_lines(name, header, chunks):
        lines = text.count(b"\n")
        above = max(0, header.line + 1 - line)
        if lines > above:
            yield _packets(name, _cells(name, header, text, above), line + above, skipped)
        line += lines


def _with_newlines(text: bytes) -> bytes:
    return text if b"\n" in text else text.replace(b"\r", b"\n")


def _whole_lines(name: str, header: Header, chunks: Iterator[bytes]) -> Iterator[bytes]:
    first, rest = next(chunks), b""
    if b"\0" in first[:64]:  # UTF-16, as PowerShell redirects: its pieces cannot be decoded apart
        first = as_utf8(first + b"".join(chunks))
    for chunk in chain([first], chunks):
        text, newline, rest = _with_newlines(rest + chunk).rpartition(b"\n")
        if len(rest) > CHUNK_BYTES:
            raise InputError(f"{name} has a line of over {CHUNK_BYTES >> 20} MB, which is no packet's.")
        yield as_utf8(text + newline)
    if rest.count(header.separator.encode()) >= len(header.names) - 1:
        yield as_utf8(rest + b"\n")
    elif rest.strip():
        raise CutOff


def _cells(name: str, header: Header, text: bytes, skip_lines: int) -> pl.DataFrame:
    try:
        cells = pl.read_csv(
            text,
            has_header=False,
            separator=header.separator,
            skip_lines=skip_lines,
            schema=dict.fromkeys(header.names, pl.String),
            missing_columns="insert",
            null_values=[""],
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{name} cannot be read: a line has more cells than the header, or an open quote.") from error
    cells = cells.select(pl.col(field) if field in cells else pl.lit(None, pl.String).alias(field) for field in _FIELDS)
    if b" " in text:
        cells = cells.select(pl.all().str.strip_chars().replace("", None))
    if b'"' in text or (header.separator != "," and b"," in text):
        # A field that a packet has twice, as in an ICMP error, comes as a list with the outer one first.
        cells = cells.with_columns(pl.exclude(_TIME).str.replace(",.*", ""), pl.col(_TIME).str.replace(",", "."))
    return cells


def _packets(name: str, cells: pl.DataFrame, first_line: int, skipped: Counter[str]) -> pl.DataFrame:
    is_empty, is_header = pl.all_horizontal(pl.all().is_null()), pl.col(_TIME).eq_missing(_TIME)
    skipped.update(cells.select(empty=is_empty.sum(), header=is_header.sum()).row(0, named=True))
    is_packet = cells.select(~is_empty & ~is_header).to_series()

    def number(field: str, kind: pl.DataType, below: int, required: bool = False) -> pl.Series:
        numbers = cells[field].cast(kind, strict=False)
        fits = ((numbers >= 0) & (numbers < below)).fill_null(False)
        if (wrong := is_packet & ~fits & (cells[field].is_not_null() | required)).any():
            row = int(wrong.arg_true()[0])
            value = (cells[field][row] or "")[:40]
            raise InputError(f"{name}, line {first_line + row:,}: {value!r} is not a value of {field}.")
        return numbers

    # As a decimal, since a float of seconds since 1970 is off by up to a tenth of a microsecond.
    time = number(_TIME, pl.Decimal(20, 9), LAST_SECOND, required=True).to_physical().cast(pl.Int64) // 1000
    length = number(_LENGTH, pl.Float64(), 2**32, required=True)
    signs = (pl.when(pl.col(field).is_not_null()).then(pl.lit(protocol)) for field, protocol in _SIGNS.items())
    protocol = cells.select(pl.coalesce(*signs, pl.lit("other"))).to_series()
    has_ports = protocol.is_in(["tcp", "udp"])  # tshark also prints those of the packet that an ICMP error quotes
    ports = (pl.coalesce(number(field, pl.Float32(), 2**16) for field in fields) for fields in _PORTS)
    columns = (
        pl.lit(time),
        pl.lit(length),
        *map(pl.col, _MACS),
        *map(pl.coalesce, _IPS),
        *(pl.when(has_ports).then(port).fill_null(float("nan")) for port in ports),
        pl.lit(protocol),
    )
    return cells.select(**dict(zip(SCHEMA, columns, strict=True))).filter(is_packet).cast(SCHEMA)
