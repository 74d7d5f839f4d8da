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
LAST_SECOND = 2**32  # in 2106, where pcap's own clock ends
SCHEMA = pl.Schema(
    {
        TIME: pl.Datetime("us"),
        LENGTH: pl.Int64(),  # on the wire, however little of it was captured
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


class CutOff(Exception):
    """The file ends in the middle of a packet. Raised once every whole packet has been given."""


def chunks_of(member: InputFile) -> Iterator[bytes]:
    with member.open() as file:
        chunk, done = bytearray(), 0
        try:
            # Unlike `read`, this hands over what was unpacked before a gzip stream breaks off.
            while piece := file.read1(CHUNK_BYTES):  # type: ignore[attr-defined]
                chunk += piece
                if len(chunk) >= CHUNK_BYTES:
                    done += len(chunk)
                    member.report_progress(done)
                    yield bytes(chunk)
                    chunk.clear()
        except EOFError:
            yield bytes(chunk)
            raise CutOff from None
        yield bytes(chunk)
