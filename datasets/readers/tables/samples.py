"""Looking at the first cells of a text column. For so few, Python is many times quicker than a call to polars."""

import re

import polars as pl


def first_texts(column: pl.Series, count: int) -> list[str]:
    """Return the first cells that are not null, without surrounding spaces."""
    return [cell.strip() for cell in column.drop_nulls().head(count).to_list()]


def mostly_match(pattern: str, texts: list[str]) -> bool:
    return 2 * sum(map(bool, map(re.compile(pattern).search, texts))) > len(texts)
