"""Matching names of columns and classes however they were typed."""

import re
from collections.abc import Iterable

from baserate.datasets.errors import unknown_name_error


def key(name: str) -> str:
    """'Dst_Port' and ' dst port' have the same key."""
    return re.sub(r"[\W_]+", "", name.casefold())


def keys(names: str) -> tuple[str, ...]:
    return tuple(key(name) for name in names.split(","))


def match_name(kind: str, wanted: str, names: Iterable[str]) -> str:
    """The name that the user means: an exact match, or else the only loose one."""
    names = list(names)
    for exact in (wanted, f"{wanted} "):  # see `distinct_names`
        if exact in names:
            return exact
    loose = [name for name in names if key(name) == key(wanted)]
    if len(loose) == 1:
        return loose[0]
    raise unknown_name_error(kind, wanted, names)
