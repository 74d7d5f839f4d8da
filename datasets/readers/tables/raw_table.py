"""One file's cells, before anything is decided about them."""

import math
from collections import Counter
from dataclasses import dataclass, field

import polars as pl


@dataclass(frozen=True)
class RawTable:
    name: str
    cells: pl.DataFrame
    separator: str | None = None  # None for a format that has types of its own
    first_line: int = 1  # where the first row of cells stands in the file
    folder: str = ""  # the name of the one that holds the file
    has_header: bool = True  # if not, the columns are numbered
    label: str | None = None  # the column that this format keeps its label in, where no name says so
    benign: str | None = None  # the class that this format takes for benign
    omits_empty_columns: bool = False  # so another file of the same data may have more
    absent_value: float = math.nan  # what those columns hold
    decisions: dict[str, str] = field(default_factory=dict)


def distinct_names(header: list[str]) -> list[str]:
    """Trimmed names, with repeats numbered and blanks named as pandas does.

    polars takes `*` and `^x$` for patterns, so such a name gets a space at its end.
    """
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(header):
        name = base = " ".join(cell.split()) or f"Unnamed: {position}"
        while seen[name]:
            name = f"{base}.{seen[base]}"
            seen[base] += bool(seen[name])
        seen[name] += 1
        is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
        names.append(f"{name} " if is_pattern else name)
    return names
