"""What to read and how. Light to import, so that the app can draw before any data is touched."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from baserate.datasets.catalogue import lookup
from baserate.datasets.errors import InputError

COLUMN_KINDS = ("feature", "category", "identifier", "metadata", "time")
DATE_ORDERS = ("day-first", "month-first")
DECIMAL_MARKS = ("point", "comma")
NO_BENIGN = "(none)"
_OPTIONS = {
    "more": "a second path",
    "label": "--label",
    "benign": "--benign",
    "unlabelled": "--unlabelled",
    "columns": "--column",
    "score": "a column of scores",
    "lower_is_attack": "--lower-is-attack or --higher-is-attack",
    "read_every": "--read-every",
    "labels": "--labels",
    "attack_from": "--attack-from",
}
Patterns = str | tuple[str, ...] | None  # names of classes, in which * and ? match anything


def _patterns(given: Patterns) -> tuple[str, ...]:
    if given is None:
        return ()
    return tuple(map(str, given)) if isinstance(given, tuple | list) else (str(given),)


@dataclass(frozen=True)
class Source:
    """A catalogue name, file or folder. Options left at None are worked out from the data."""

    name: str
    data_dir: str | None = None
    label: str | None = None
    benign: Patterns = None
    dates: str | None = None
    decimal: str | None = None
    columns: tuple[tuple[str, str], ...] = ()  # (column, one of COLUMN_KINDS)
    score: str | None = None  # the column of another tool's scores; "" finds it by name
    read_every: int = 1
    more: tuple[str, ...] = ()  # further files, which follow the first
    labels: str | None = None  # a file of labels, for data that holds none
    attack_from: int | None = None  # the index of a capture's first malicious packet
    lower_is_attack: bool | None = None  # of another tool's scores. None takes higher, but refuses reversed scores
    unlabelled: Patterns = None  # classes that mean "no label"

    def __post_init__(self) -> None:
        for name in ("benign", "unlabelled"):  # one spelling, so that equal choices have one fingerprint
            patterns = tuple(dict.fromkeys(_patterns(getattr(self, name))))
            if NO_BENIGN in patterns and len(patterns) > 1:
                raise InputError(f"--{name} takes classes or {NO_BENIGN}, not both.")
            object.__setattr__(self, name, patterns[0] if len(patterns) == 1 else patterns or None)

    @property
    def benign_patterns(self) -> tuple[str, ...]:
        return _patterns(self.benign)

    @property
    def unlabelled_patterns(self) -> tuple[str, ...]:
        return _patterns(self.unlabelled)

    def absolute(self) -> Self:
        """The same data, from any working folder."""

        def resolved(name: str) -> str:
            return str(Path(name).expanduser().resolve()) if Path(name).expanduser().exists() else name

        return replace(
            self,
            name=self.name if lookup(self.name) else resolved(self.name),
            more=tuple(map(resolved, self.more)),
            data_dir=self.data_dir and resolved(self.data_dir),
            labels=self.labels and resolved(self.labels),
        )

    def refuse_all_but(self, options: Collection[str], kind: str) -> None:
        """An option that was passed over in silence would leave the user with other data than they asked for."""
        for field, given_as in _OPTIONS.items():
            if field not in options and getattr(self, field) != getattr(Source, field):
                raise InputError(f"{self.name} is {kind}, so it does not take {given_as}.")

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "data_dir": self.data_dir,
            "label": self.label,
            "benign": self.benign,
            "dates": self.dates,
            "decimal": self.decimal,
            "columns": self.columns,
            "score": self.score,
            "read_every": self.read_every,
            "more": self.more,
            "labels": self.labels,
            "attack_from": self.attack_from,
            "lower_is_attack": self.lower_is_attack,
            "unlabelled": self.unlabelled,
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return replace(cls(**fields), columns=tuple(map(tuple, fields["columns"])), more=tuple(fields["more"]))
