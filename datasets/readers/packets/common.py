"""What the readers of captures share: the columns of a packet, and reading a file in chunks."""

from collections.abc import Iterator

import polars as pl

from baserate.datasets.dataset import Role
from baserate.datasets.readers.files import InputFile

TIME, LENGTH, PROTOCOL = "Time", "Length", "Protocol"
SOURCE_MAC, DESTINATION_MAC = "Source MAC", "Destination MAC"
SOURCE_IP, DESTINATION_IP = "Source IP", "Destination IP"  # for ARP, the sender's and the target's
SOURCE_PORT, DESTINATION_PORT = "Source Port", "Destination Port"  # NaN unless TCP or UDP

PROTOCOLS = ("other", "arp", "icmp", "tcp", "udp")
LAST_SECOND = 2**32  # in the year 2106, where pcap's 32-bit timestamp overflows
SCHEMA = pl.Schema(
    {
        TIME: pl.Datetime("us"),
        LENGTH: pl.Int64(),  # the length on the wire, even if fewer bytes were captured
        SOURCE_MAC: pl.String(),
        DESTINATION_MAC: pl.String(),
        SOURCE_IP: pl.String(),
        DESTINATION_IP: pl.String(),
        SOURCE_PORT: pl.Float32(),
        DESTINATION_PORT: pl.Float32(),
        PROTOCOL: pl.String(),
    }
)
ROLES: dict[str, Role] = {name: "feature" if name in (LENGTH, PROTOCOL) else "identifier" for name in SCHEMA}


CHUNK_BYTES = 8 << 20


class TruncatedCapture(Exception):
    """The file ends in the middle of a packet. Raised after every complete packet has been yielded."""


def read_chunks(file: InputFile, size: int | None = None) -> Iterator[bytes]:
    size = size or CHUNK_BYTES
    with file.open() as stream:
        pieces: list[bytes] = []
        bytes_read = bytes_yielded = 0
        try:
            # Unlike `read`, `read1` returns the data decompressed before a truncated gzip stream fails.
            while data := stream.read1(size):  # type: ignore[attr-defined]
                pieces.append(data)
                bytes_read += len(data)
                if bytes_read - bytes_yielded >= size:
                    file.report_progress(bytes_read)
                    yield b"".join(pieces)  # one piece is not copied
                    pieces, bytes_yielded = [], bytes_read
        except EOFError:
            yield b"".join(pieces)
            raise TruncatedCapture from None
        yield b"".join(pieces)
