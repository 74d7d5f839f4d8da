"""The raw table: one file's cells as they were read, before types, labels and roles are inferred."""

import math
from dataclasses import dataclass, field

import polars as pl


@dataclass(frozen=True)
class RawTable:
    name: str
    cells: pl.DataFrame
    separator: str | None = None  # None for a format with typed columns, such as Parquet
    first_line: int = 1  # the line number of the first data row
    folder: str = ""  # the name of the folder that holds the file
    has_header: bool = True  # if not, the columns are numbered
    label: str | None = None  # the format's default label column, used when no column is named as a label
    benign: str | None = None  # the format's default benign class
    omits_empty_columns: bool = False  # if so, another file of the same dataset may have more columns
    absent_value: float = math.nan  # the value of an omitted column
    decisions: dict[str, str] = field(default_factory=dict)
