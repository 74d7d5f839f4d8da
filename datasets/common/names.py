"""Matching names of columns and classes, ignoring case, spaces and punctuation."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from baserate.datasets.errors import unknown_name_error


@lru_cache(maxsize=1 << 14)  # each column of a wide table is matched many times
def key(name: str) -> str:
    """Normalise a name for comparison: 'Dst_Port' and ' dst port' both become 'dstport'."""
    return re.sub(r"[\W_]+", "", name.casefold())


def keys(names: str) -> tuple[str, ...]:
    """Normalise each name in a comma-separated list."""
    return tuple(key(name) for name in names.split(","))


def match_name(kind: str, wanted: str, names: Iterable[str]) -> str:
    """Return the exact match for `wanted`, or else its only match after normalising. `kind` is for the error."""
    names = list(names)
    for exact in (wanted, f"{wanted} "):  # `distinct_names` adds a space to some names
        if exact in names:
            return exact
    loose = [name for name in names if key(name) == key(wanted)]
    if len(loose) == 1:
        return loose[0]
    raise unknown_name_error(kind, wanted, names)


def distinct_names(header: list[str]) -> list[str]:
    """Return unique, trimmed column names. Duplicates are numbered and blanks are named as pandas does.

    polars treats `*` and `^x$` as patterns, so such a name gets a trailing space.
    """
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(header):
        name = base = " ".join(cell.split()) or f"Unnamed: {position}"
        while seen[name]:
            name = f"{base}.{seen[base]}"
            if seen[name]:
                seen[base] += 1
        seen[name] += 1
        is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
        names.append(f"{name} " if is_pattern else name)
    return names
