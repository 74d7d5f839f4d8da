"""Reading the output of `tshark -T fields -E header=y`."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import polars as pl

from baserate.datasets.common.names import distinct_names
from baserate.datasets.errors import InputError
from baserate.datasets.readers.detection import as_utf8
from baserate.datasets.readers.packets.common import CHUNK_BYTES, LAST_SECOND, SCHEMA, TruncatedCapture

_TIME, _LENGTH = "frame.time_epoch", "frame.len"
_MACS = ("eth.src", "eth.dst")
_IPS = (("ip.src", "ipv6.src", "arp.src.proto_ipv4"), ("ip.dst", "ipv6.dst", "arp.dst.proto_ipv4"))
_PORTS = (("tcp.srcport", "udp.srcport"), ("tcp.dstport", "udp.dstport"))
_PROTOCOL_OF_FIELD = {  # the first of these fields that is filled gives the protocol
    "arp.opcode": "arp",
    "arp.src.proto_ipv4": "arp",
    "icmp.type": "icmp",
    "icmpv6.type": "other",
    "tcp.srcport": "tcp",
    "udp.srcport": "udp",
}
_FIELDS = dict.fromkeys((_TIME, _LENGTH, *_MACS, *chain(*_IPS, *_PORTS), *_PROTOCOL_OF_FIELD))
_HEADER = re.compile(rb"(?im)^.*frame\.(time_epoch|len).*$")


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    line: int


def find_header(head: bytes) -> Header | None:
    """Find the line that names tshark's fields in the start of a file."""
    text = _with_newlines(head)
    match = _HEADER.search(text)
    if not match:
        return None
    line = match[0].decode().lower()
    separator = max("\t,;|", key=line.count)
    names = distinct_names([name.strip().strip('"') for name in line.split(separator)])
    if _TIME not in names and _LENGTH not in names:
        return None
    return Header(names, separator, text.count(b"\n", 0, match.start()) + 1)


def read_fields(name: str, header: Header, chunks: Iterator[bytes], skipped: Counter[str]) -> Iterator[pl.DataFrame]:
    """Yield the packets as tables, one per chunk. Empty lines and repeated headers are counted in `skipped`."""
    for field in (_TIME, _LENGTH):
        if field not in header.names:
            raise InputError(
                f"{name} has no {field} column. Run tshark again with -e {field}; or, if it is a table with labels of "
                "its own, name their column with --label."
            )
    line = 1
    for text in _complete_lines(name, header, chunks):
        lines = text.count(b"\n")
        skip_lines = max(0, header.line + 1 - line)
        if lines > skip_lines:
            yield _to_packets(name, _parse_cells(name, header, text, skip_lines), line + skip_lines, skipped)
        line += lines


def _with_newlines(text: bytes) -> bytes:
    return text if b"\n" in text else text.replace(b"\r", b"\n")


def _complete_lines(name: str, header: Header, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the content as UTF-8, in chunks that end at a line end."""
    first, rest = next(chunks), b""
    if b"\0" in first[:64]:  # UTF-16, as PowerShell's > writes; its chunks cannot be decoded separately
        first = as_utf8(first + b"".join(chunks))
    for chunk in chain([first], chunks):
        text, newline, rest = _with_newlines(rest + chunk).rpartition(b"\n")
        if len(rest) > CHUNK_BYTES:
            raise InputError(f"{name} has a line of over {CHUNK_BYTES >> 20} MB, which is too long for a packet.")
        yield as_utf8(text + newline)
    if rest.count(header.separator.encode()) >= len(header.names) - 1:
        yield as_utf8(rest + b"\n")
    elif rest.strip():
        raise TruncatedCapture


def _parse_cells(name: str, header: Header, text: bytes, skip_lines: int) -> pl.DataFrame:
    """Parse a chunk as text, with a column for each field that we use."""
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
        raise InputError(
            f"{name} cannot be read: a line has more cells than the header, or an unclosed quote."
        ) from error
    cells = cells.select(pl.col(field) if field in cells else pl.lit(None, pl.String).alias(field) for field in _FIELDS)
    if b" " in text:
        cells = cells.select(pl.all().str.strip_chars().replace("", None))
    if b'"' in text or (header.separator != "," and b"," in text):
        # A field that occurs twice in a packet, as in an ICMP error, is a list. Keep the first, outer value.
        cells = cells.with_columns(pl.exclude(_TIME).str.replace(",.*", ""), pl.col(_TIME).str.replace(",", "."))
    return cells


def _to_packets(name: str, cells: pl.DataFrame, first_line: int, skipped: Counter[str]) -> pl.DataFrame:
    """Convert text cells to the columns of SCHEMA, checking the range of each number."""
    is_empty, is_header = pl.all_horizontal(pl.all().is_null()), pl.col(_TIME).eq_missing(_TIME)
    skipped.update(cells.select(empty=is_empty.sum(), header=is_header.sum()).row(0, named=True))
    is_packet = cells.select(~is_empty & ~is_header).to_series()

    def number(field: str, dtype: pl.DataType, below: int, required: bool = False) -> pl.Series:
        numbers = cells[field].cast(dtype, strict=False)
        in_range = ((numbers >= 0) & (numbers < below)).fill_null(False)
        is_invalid = is_packet & ~in_range & (cells[field].is_not_null() | required)
        if is_invalid.any():
            row = int(is_invalid.arg_true()[0])
            value = (cells[field][row] or "")[:40]
            raise InputError(f"{name}, line {first_line + row:,}: {value!r} is not a valid {field}.")
        return numbers

    # Parse as a decimal, because a float of seconds since 1970 is off by up to a tenth of a microsecond.
    time = number(_TIME, pl.Decimal(20, 9), LAST_SECOND, required=True).to_physical().cast(pl.Int64) // 1000
    length = number(_LENGTH, pl.Float64(), 2**32, required=True)
    protocols = (
        pl.when(pl.col(field).is_not_null()).then(pl.lit(protocol)) for field, protocol in _PROTOCOL_OF_FIELD.items()
    )
    protocol = cells.select(pl.coalesce(*protocols, pl.lit("other"))).to_series()
    has_ports = protocol.is_in(["tcp", "udp"])  # tshark also prints the ports quoted inside an ICMP error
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
