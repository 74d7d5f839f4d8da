"""The sizes past which input is refused, and the memory that is left to use."""

import math
from pathlib import Path

import psutil

from baserate.datasets.errors import InputError

MAX_COLUMNS = 10_000
MAX_CLASSES = 1_000
MAX_CATEGORIES = 10_000
MAX_FILES = 10_000
MAX_UNPACKED_BYTES = 32 * 10**9
MAX_NESTING = 20
PARSING_BYTES_PER_BYTE = 7  # the worst case: a file whose every cell is first held as text


def refuse_past(limit: int, count: int, what: str, way_out: str = "") -> None:
    if count > limit:
        raise InputError(f"{what}: {count:,}, and the limit is {limit:,}. {way_out}".strip())


def check_memory(needed: float, name: str, read_every: int | None) -> None:
    """`read_every` is None for a format that can only be read whole."""
    if needed > (free := free_memory()):
        way_out = "Save it as CSV or Parquet, of which --read-every can read a part."
        if read_every:
            every = math.ceil(read_every * needed / max(free, 1))
            way_out = f"Read one row in {every} with --read-every {every}."
        raise InputError(
            f"Reading {name} may take {format_size(needed)} of memory, and {format_size(free)} is free. {way_out}"
        )


def format_size(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{max(size / 1e3, size > 0):.0f} kB"


def free_memory() -> int:
    """Bytes that can be taken without being killed, within a container's or batch job's limit."""
    return min([psutil.virtual_memory().available, *_cgroup_headroom()])


def _cgroup_headroom(root: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")) -> list[int]:
    try:
        group = Path(own.read_text().splitlines()[-1].partition("::")[2].lstrip("/"))
    except (OSError, IndexError):
        return []
    headroom = []
    for folder in (group, *group.parents):
        try:
            usage = dict(line.split() for line in (root / folder / "memory.stat").read_text().splitlines())
            # Cached files count towards the limit too, but the kernel drops them first.
            headroom.append(int((root / folder / "memory.max").read_text()) - int(usage["anon"]))
        except (OSError, ValueError, KeyError):
            continue  # no limit at this level
    return headroom
