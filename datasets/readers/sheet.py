"""One file's cells, before anything is decided about them."""

from collections import Counter
from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Sheet:
    name: str
    cells: pl.DataFrame
    separator: str | None = None  # None for a format that has types of its own
    first_line: int = 1  # where the first row of cells stands in the file


def distinct_names(header: list[str]) -> list[str]:
    """Trimmed names, with repeats numbered and blanks named as pandas does."""
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(header):
        name = base = " ".join(cell.split()) or f"Unnamed: {position}"
        while seen[name]:
            name = f"{base}.{seen[base]}"
            seen[base] += bool(seen[name])
        seen[name] += 1
        names.append(name)
    return names
