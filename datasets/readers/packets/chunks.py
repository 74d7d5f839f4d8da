"""A file a few megabytes at a time, as far as it goes."""

from collections.abc import Iterator

from baserate.datasets.readers.files import Member

CHUNK_BYTES = 8 << 20


class CutOff(Exception):
    """The file ends in the middle of a packet. Raised once every whole packet has been given."""


def chunks_of(member: Member) -> Iterator[bytes]:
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
