"""The Dataset: labelled rows, and what each column is for."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, TypedDict

import numpy as np
import polars as pl

from baserate.datasets.kinds import ROWS, Kind

Role = Literal["feature", "identifier", "label", "metadata"]
Provenance = Literal["real", "partial", "simulated"]
PARTS = ("train", "validation", "test")
ScheduleMatch = TypedDict("ScheduleMatch", {"line": int, "class": str, "rows": int})
# From here on a number counts as infinite: squares would overflow, and np.nan_to_num writes infinity as 1.8e308.
LARGEST_NUMBER = 1e100


@dataclass(frozen=True)
class File:
    """One of the files that were read. Its rows follow those of the file before."""

    name: str
    rows: int
    is_test: bool = False  # the publisher set it aside for testing


@dataclass(frozen=True, eq=False)
class Dataset:
    table: pl.DataFrame  # numbers (missing ones are NaN), text and at most one time
    roles: dict[str, Role]
    labels: np.ndarray  # for each row, an index into `classes`
    classes: tuple[str, ...]  # the benign class comes first
    benign: str | None
    files: tuple[File, ...]
    kind: Kind = ROWS
    time_column: str | None = None
    source_column: str | None = None  # where a row was collected, such as an app's market
    group_column: str | None = None  # rows that belong together, such as the answers to one challenge
    part_column: str | None = None  # holds one of PARTS a row
    skipped: dict[str, int] = field(default_factory=dict)  # counts of lines or packets, by the reason
    decisions: dict[str, str] = field(default_factory=dict)  # what the reader inferred, to show the user
    has_labels: bool = True  # if not, every row is in the benign class, though nobody said that it is benign
    schedule: list[ScheduleMatch] = field(default_factory=list)  # the rows that each line of --attacks matched
    name: str = ""
    fingerprint: str = ""
    provenance: Provenance = "real"
    cache_file: Path | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def columns(self, *roles: Role) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]

    @property
    def noun(self) -> str:
        return self.kind.noun

    @property
    def marks(self) -> list[str]:
        """What must be said wherever figures from this data are shown."""
        return [] if self.provenance == "real" else [self.provenance]

    @cached_property
    def class_counts(self) -> dict[str, int]:
        counts = np.bincount(self.labels, minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    @property
    def attack_rows(self) -> int:
        return int(np.count_nonzero(self.labels)) if self.benign else len(self)

    @property
    def clean_start(self) -> int:
        """The number of rows before the first attack."""
        return int((self.labels > 0).argmax()) if self.attack_rows else len(self)

    @property
    def times(self) -> np.ndarray | None:
        """As datetime64, with NaT for a row that has none."""
        return self.table[self.time_column].to_numpy() if self.time_column else None

    @property
    def times_or_nat(self) -> np.ndarray:
        """Like `times`, but all NaT for data without a time column."""
        times = self.times
        return np.full(len(self), np.datetime64("NaT", "us")) if times is None else times

    @property
    def has_alerts(self) -> bool:
        """Whether the rows are traffic with times and a benign class, and so can be grouped into alerts."""
        has_times = self.time_column and not self.kind.document_columns and self.table[self.time_column].count()
        return bool(self.benign and has_times)

    @property
    def file_of_row(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.files)), [file.rows for file in self.files])

    def values_of(self, column: str | None) -> list[str | float]:
        """Return a column's distinct values, sorted. Without a column there are none."""
        return self.table[column].drop_nulls().drop_nans().unique().sort().to_list() if column else []

    @property
    def has_given_split(self) -> bool:
        return bool(self.part_column) or {file.is_test for file in self.files} == {True, False}

    @property
    def given_parts(self) -> np.ndarray:
        """For each row, an index into PARTS."""
        if self.part_column:
            return self.table[self.part_column].replace_strict(PARTS, range(3), return_dtype=pl.Int8).to_numpy()
        by_file = [PARTS.index("test" if file.is_test else "train") for file in self.files]
        return np.array(by_file, np.int8)[self.file_of_row]


def is_ordinary(values: np.ndarray) -> np.ndarray:
    """Mask the numbers that are neither missing nor infinite."""
    return np.abs(values) < (LARGEST_NUMBER if values.dtype == np.float64 else np.inf)


def gaps_in(column: pl.Series) -> int:
    """Count the values that are missing or infinite."""
    if not column.dtype.is_float():
        return column.null_count()
    return len(column) - int(np.count_nonzero(is_ordinary(column.to_numpy())))
