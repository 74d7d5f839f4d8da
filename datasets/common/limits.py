"""Size limits on input, and checks against the available memory."""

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
PARSING_BYTES_PER_BYTE = 7  # peak memory per byte of input, when every cell is first held as text


def check_limit(limit: int, count: int, what: str, advice: str = "") -> None:
    """Raise InputError if `count` exceeds `limit`. `what` names the things counted, such as "columns in a.csv"."""
    if count > limit:
        raise InputError(f"Too many {what}: {count:,}; the limit is {limit:,}. {advice}".strip())


def check_memory(needed: float, name: str, read_every: int | None) -> None:
    """Raise InputError if `needed` bytes are not free. `read_every` is None for a format that cannot be sampled."""
    free = free_memory()
    if needed <= free:
        return
    advice = "Save it as CSV or Parquet, then read a sample with --read-every."
    if read_every:
        every = math.ceil(read_every * needed / max(free, 1))
        advice = f"Read one row in {every} with --read-every {every}."
    raise InputError(
        f"Reading {name} may take {format_size(needed)} of memory, and {format_size(free)} is free. {advice}"
    )


def format_size(size: float) -> str:
    """Format a number of bytes as GB, MB or kB. Only a size of zero is shown as 0 kB."""
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    if size >= 1e6:
        return f"{size / 1e6:.0f} MB"
    return f"{max(size / 1e3, 1):.0f} kB" if size > 0 else "0 kB"


def free_memory() -> int:
    """Return the bytes of memory available, allowing for a container's or batch job's limit."""
    return min([psutil.virtual_memory().available, *_cgroup_headroom()])


def _cgroup_headroom(
    root: Path = Path("/sys/fs/cgroup"), membership_file: Path = Path("/proc/self/cgroup")
) -> list[int]:
    """Return the unused bytes under each memory limit of this process's cgroup and its ancestors."""
    try:
        group = Path(membership_file.read_text().splitlines()[-1].partition("::")[2].lstrip("/"))
    except OSError, IndexError:
        return []
    headroom = []
    for folder in (group, *group.parents):
        try:
            usage = dict(line.split() for line in (root / folder / "memory.stat").read_text().splitlines())
            # The page cache counts towards the limit too, but the kernel evicts it first.
            headroom.append(int((root / folder / "memory.max").read_text()) - int(usage["anon"]))
        except OSError, ValueError, KeyError:
            continue  # no limit at this level
    return headroom
