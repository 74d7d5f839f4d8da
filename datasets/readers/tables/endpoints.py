"""Finding the columns that say who sent a row's traffic to whom, under the names that the usual tools give them."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from baserate.datasets.common.names import key


class Endpoints(NamedTuple):
    """The names of columns, or None for one that the table lacks."""

    source: str | None
    destination: str | None
    source_port: str | None
    destination_port: str | None


_SOURCE, _DESTINATION = "(s|src|source|orig|client)", "(d|dst|dest|destination|resp|server)"
# Patterns of normalised names. SIDE stands for one of the two patterns above.
_ADDRESS = "(ipv[46])?SIDE(ip|ipv[46])?(ip|ipv[46]|addr|address)|ip(v[46])?SIDE(host)?|idSIDEh"
_HOST = "(?=.{3})SIDE(host)?"  # `source` alone may be anything, so it counts only beside a `destination`
_PORT = "(l4|tcp|udp)?SIDEs?(port|pt)(number)?|idSIDEp"


@cache
def _for_both_sides(pattern: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern.replace("SIDE", side)) for side in (_SOURCE, _DESTINATION)]


def endpoint_columns(columns: Iterable[str]) -> Endpoints:
    keys = {name: key(name) for name in columns}

    def find(pattern: str) -> list[str | None]:
        return [next((name for name in keys if each.fullmatch(keys[name])), None) for each in _for_both_sides(pattern)]

    addresses, hosts = find(_ADDRESS), find(_HOST)
    source, destination = hosts if all(hosts) and not any(addresses) else addresses
    return Endpoints(source, destination, *find(_PORT))
