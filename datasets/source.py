"""What to read and how. Light to import, so that the app can draw before any data is touched."""

import os
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from baserate.datasets.catalogue.entries import lookup
from baserate.datasets.common.options import checked, fields_from_json, option, options_of, refuse_unknown, values_of
from baserate.datasets.common.params import (
    ChoiceParam,
    ColumnKindsParam,
    FlagParam,
    IntParam,
    NamesParam,
    PathParam,
    TextParam,
)
from baserate.datasets.errors import InputError

COLUMN_KINDS = ("feature", "category", "identifier", "metadata", "time")
DATE_ORDERS = ("day-first", "month-first")
DECIMAL_MARKS = ("point", "comma")
NO_BENIGN = "(none)"
_ACCEPTED_BY_ALL_READERS = ("data_dir", "dates", "decimal")
_SWITCHES = ("may_lack_labels", "ignores_labels", "shares_schedule")
_MAX_ROWS = 2**31

Patterns = str | tuple[str, ...] | None  # names of classes, in which * and ? are wildcards


@dataclass(frozen=True)
class Source:
    """A catalogue name, a file or a folder, and the options for reading it. Those left out are inferred.

    For example, `Source("my.csv", label="kind", benign="web")`.
    """

    name: str
    data_dir: str | None = option(
        "data_dir", PathParam(None), "Where named datasets are.", metavar="DIR", default_text="BASERATE_DATA"
    )
    label: str | None = option("label", TextParam(None), "The column of classes.", metavar="COL")
    benign: Patterns = option(
        "benign", NamesParam(None), f"A benign class, such as '*Normal*'; or '{NO_BENIGN}'.", metavar="PATTERN"
    )
    dates: str | None = option("dates", ChoiceParam(None, choices=DATE_ORDERS), "How to read 6/7/2017.")
    decimal: str | None = option("decimal", ChoiceParam(None, choices=DECIMAL_MARKS), "The decimal mark.")
    columns: tuple[tuple[str, str], ...] = option(
        "columns",
        ColumnKindsParam((), kinds=COLUMN_KINDS),
        f"KIND: {', '.join(COLUMN_KINDS)}.",
        metavar="COL=KIND",
        flag_name="column",
    )
    # "" finds the column by its name.
    score: str | None = option("score", TextParam(None), "The column of another tool's scores.", metavar="COL")
    read_every: int = option("read_every", IntParam(1, maximum=_MAX_ROWS), "Read one row in N.", metavar="N")
    more: tuple[str, ...] = ()  # further files, whose rows follow those of the first
    labels: str | None = option("labels", PathParam(None), "The labels of packets, apps or rows.", metavar="FILE")
    attack_from: int | None = option(
        "attack_from", IntParam(None, minimum=0, maximum=_MAX_ROWS), "The first malicious packet, from 0.", metavar="N"
    )
    # None takes higher, but refuses scores that are clearly reversed.
    lower_is_attack: bool | None = option(
        "lower_is_attack", FlagParam(None, opposite="--higher-is-attack"), "Which way another tool's scores point."
    )
    unlabelled: Patterns = option(
        "unlabelled", NamesParam(None), "A label that means no label, such as -1.", metavar="VALUE"
    )
    attacks: str | None = option("attacks", PathParam(None), "Label rows by a schedule of attacks.", metavar="FILE")
    flows: bool = option("flows", FlagParam(False), "Read a capture as flows, not as packets.")
    # Set by code, not by users.
    may_lack_labels: bool = False  # a table without labels opens too, as a Dataset whose `has_labels` is false
    ignores_labels: bool = False  # a table's rows are all kept, and its label column is only a column
    shares_schedule: bool = False  # --attacks labels other data too, so a line need not match a row of this

    def __new__(cls, *_: Any, **options: Any) -> Self:
        refuse_unknown(options, [field.name for field in fields(cls)])  # an InputError, where Python gives a TypeError
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name in ("benign", "unlabelled"):  # one spelling, so that equal choices have one fingerprint
            patterns = tuple(dict.fromkeys(NamesParam(None).check(name, getattr(self, name)) or ()))
            if NO_BENIGN in patterns and len(patterns) > 1:
                raise InputError(f"--{name} takes classes or {NO_BENIGN}, not both.")
            object.__setattr__(self, name, patterns[0] if len(patterns) == 1 else patterns or None)

    @property
    def benign_patterns(self) -> tuple[str, ...]:
        return _as_tuple(self.benign)

    @property
    def unlabelled_patterns(self) -> tuple[str, ...]:
        return _as_tuple(self.unlabelled)

    def absolute(self) -> Self:
        """Return a source that names the same data from any working folder."""

        def resolved(name: str) -> str:
            return str(Path(name).expanduser().resolve()) if Path(name).expanduser().exists() else name

        return replace(
            self,
            name=self.name if lookup(self.name) else resolved(self.name),
            more=tuple(map(resolved, self.more)),
            data_dir=self.data_dir and resolved(self.data_dir),
            labels=self.labels and resolved(self.labels),
            attacks=self.attacks and resolved(self.attacks),
        )

    def for_test_data(self, name: str) -> Self:
        """Return a source that reads other data with the same options, less those that describe one file."""
        return replace(
            self, name=name, more=(), labels=None, attack_from=None, score=None, lower_is_attack=None, flows=False
        )

    def refuse_all_but(self, accepted: Collection[str], kind: str) -> None:
        """Raise InputError for an option that the reader would ignore. `kind` says what the data is."""
        if self.more and "more" not in accepted:
            raise InputError(f"{self.name} is {kind}, so it does not take a second path.")
        for each in options_of(Source):
            value = getattr(self, each.attribute)
            if value != each.param.default and each.name not in (*accepted, *_ACCEPTED_BY_ALL_READERS):
                raise InputError(f"{self.name} is {kind}, so it does not take {each.flag_for(value)}.")

    def to_json(self) -> dict[str, Any]:
        switches = {name: True for name in _SWITCHES if getattr(self, name)}
        return {"name": self.name, "more": self.more, **values_of(self), **switches}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        switches = {name: stored.get(name, False) for name in _SWITCHES}
        return cls(stored["name"], more=tuple(stored["more"]), **fields_from_json(cls, stored), **switches)


def _as_tuple(patterns: Patterns) -> tuple[str, ...]:
    return (patterns,) if isinstance(patterns, str) else patterns or ()


class SourceParam(PathParam):
    """Data given by name, by path or as a Source."""

    description = "a dataset's name, a path or a Source"

    def texts(self, value: Any) -> list[str]:
        return [value.name] if value else []

    def _convert(self, value: Any) -> Any:
        source = value if isinstance(value, Source) else Source(value)
        more = [source.more] if isinstance(source.more, str | os.PathLike) else source.more
        name, *others = map(super()._convert, (source.name, *more))
        return checked(replace(source, name=name, more=tuple(others)))


def as_source(data: object) -> Source:
    """Return the data as a Source with its options checked, or raise InputError."""
    return SourceParam(Source("")).check("The data", data)
