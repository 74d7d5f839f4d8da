"""Kernels that find where each packet's record starts. Each record gives the offset of the next, so this is a loop."""

import numpy as np

from baserate.datasets.common.kernels import kernel

MIN_PACKET_BLOCK_BYTES = 32
_PACKET_BLOCK = 6  # pcapng's enhanced packet block


@kernel
def _uint32(data: np.ndarray, at: int, is_little_endian: bool) -> int:
    value = 0
    for index in range(4):
        value = value << 8 | data[at + 3 - index if is_little_endian else at + index]
    return value


@kernel
def pcap_records(data: np.ndarray, header_bytes: int, is_little_endian: bool) -> tuple[np.ndarray, int]:
    """Return the offsets of the records whose header is in `data`, and the offset after the last of them."""
    offsets = np.empty(len(data) // header_bytes, np.int64)
    position = count = 0
    while position + header_bytes <= len(data):
        offsets[count] = position
        count += 1
        position += header_bytes + _uint32(data, position + 8, is_little_endian)
    return offsets[:count], position


@kernel
def pcapng_packet_blocks(
    data: np.ndarray, position: int, is_little_endian: bool, offsets: np.ndarray, count: int
) -> tuple[int, int]:
    """Append to `offsets[:count]` the complete packet blocks from `position` on, up to a block of any other kind.

    Returns the new position and count.
    """
    while position + 8 <= len(data) and _uint32(data, position, is_little_endian) == _PACKET_BLOCK:
        size = _uint32(data, position + 4, is_little_endian)
        if size % 4 or not MIN_PACKET_BLOCK_BYTES <= size <= len(data) - position:
            break
        offsets[count] = position
        count += 1
        position += size
    return position, count
