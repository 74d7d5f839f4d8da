"""What to read and how. Light to import, so that the app can draw before any data is touched."""

from dataclasses import dataclass, replace
from typing import Any, Self

COLUMN_KINDS = ("feature", "category", "identifier", "metadata", "time")
DATE_ORDERS = ("day-first", "month-first")
DECIMAL_MARKS = ("point", "comma")
NO_BENIGN = "(none)"


@dataclass(frozen=True)
class Source:
    """A catalogue name, file or folder. Options left at None are worked out from the data."""

    name: str
    data_dir: str | None = None
    label: str | None = None
    benign: str | None = None
    dates: str | None = None
    decimal: str | None = None
    columns: tuple[tuple[str, str], ...] = ()  # (column, one of COLUMN_KINDS)
    score: str | None = None  # the column of another tool's scores; "" finds it by name
    read_every: int = 1
    more: tuple[str, ...] = ()  # further files, which follow the first
    labels: str | None = None  # a file of labels, for data that holds none
    attack_from: int | None = None  # the index of a capture's first malicious packet

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return replace(cls(**fields), columns=tuple(map(tuple, fields["columns"])), more=tuple(fields["more"]))
