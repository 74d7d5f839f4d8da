"""Text cells to numbers, as programs and spreadsheets in any locale write them."""

from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from baserate.datasets.errors import Ambiguous, InputError
from baserate.datasets.source import DECIMAL_MARKS

MISSING = ["", "na", "n/a", "nan", "null", "none", "?", "-", "#n/a", "#div/0!", "#value!", "#num!"]
ADDRESS = r"^(\d{1,3}(\.\d{1,3}){3}|[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4}){3,7})$"
_WORDS = {"true": "1", "false": "0", "∞": "inf", "-∞": "-inf"}
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # decimal, thousands
_AMOUNT = r"^[$€£(]?\s?[+-]?[\d.,]*\d\s?[%$€£)]?$"
_WITH_UNIT = r"^[+-]?[\d.,]*\d\s?[\p{L}\p{S}/]{1,8}$"
_FEW_CATEGORIES = 10  # up to this many, 3g and 4g are names, not amounts
_GROUP_SPACES = r"[\s'\u{2019}]"


def parse_numbers(
    cells: pl.DataFrame,
    *,
    text: Collection[str],
    either: Collection[str],
    decimal: str | None,
    semicolons: bool,
    place: Callable[[int], str],
) -> pl.DataFrame:
    """Turn each text column that holds numbers into numbers.

    Columns in `text` are left alone, and those in `either` may mix numbers with words. In any other
    such a mix is an error: a typo must not turn a measurement into a category.
    """
    names = [
        name
        for name, dtype in cells.schema.items()
        if dtype == pl.String and name not in text and not holds_addresses(cells[name])
    ]
    if not names:
        return cells
    decimal = decimal or _decimal_mark(cells.select(name for name in names if name not in either), semicolons)
    return cells.with_columns(_parse(cells[name], decimal, name in either, place) for name in names)


def holds_addresses(column: pl.Series) -> bool:
    sample = column.drop_nulls().head(200).str.strip_chars()
    return 2 * sample.str.contains(ADDRESS).sum() > len(sample)


def _with_decimals(mark: str) -> str:
    decimal, thousands = _MARKS[mark]
    return rf"^\s*[+-]?(\d*|\d{{1,3}}(({thousands}|{_GROUP_SPACES})\d{{3}})+){decimal}\d+([eE][+-]?\d+)?\s*$"


def _with_thousands(mark: str) -> str:
    decimal, thousands = _MARKS[mark]
    return rf"^\s*[+-]?[1-9]\d{{0,2}}(({thousands}|{_GROUP_SPACES})\d{{3}})+({decimal}\d+)?\s*$"


def _decimal_mark(cells: pl.DataFrame, semicolons: bool) -> str:
    if cells.is_empty():
        return "point"
    for sample in (cells.head(2_000), cells):
        values = pl.concat(column.drop_nulls().unique().rename("") for column in sample)
        decimals = {mark: values.str.contains(_with_decimals(mark)) for mark in _MARKS}
        point = (decimals["point"] & ~values.str.contains(_with_thousands("comma"))).sum()
        comma = (decimals["comma"] & ~values.str.contains(_with_thousands("point"))).sum()
        if point or comma:
            return "comma" if comma > point else "point"
    doubtful = values.filter(decimals["comma"] | (decimals["point"] & semicolons))
    if len(doubtful):
        question = f"Is the mark in {doubtful.min()!r} a decimal mark or does it group thousands?"
        raise Ambiguous(f"{question} Name the file's decimal mark.", "decimal", DECIMAL_MARKS)
    return "point"


def _parse(column: pl.Series, mark: str, may_mix: bool, place: Callable[[int], str]) -> pl.Series:
    if mark == "point":
        plain = column.cast(pl.Float64, strict=False)
        if plain.null_count() == column.null_count():
            return plain
    spellings = column.drop_nulls().unique()
    cell = pl.col("cell")
    tidy = cell.str.strip_chars().str.to_lowercase().str.replace("−", "-").replace(_WORDS)
    ungrouped = (
        pl.when(cell.str.contains(_with_thousands(mark)))
        .then(cell.str.replace_all(f"{_MARKS[mark][1]}|{_GROUP_SPACES}", ""))
        .when(~cell.str.contains(_MARKS[mark][1]))
        .then(cell)
    )
    read = pl.DataFrame({"cell": spellings}).select(tidy)
    read = read.with_columns(
        number=ungrouped.str.replace(",", ".").cast(pl.Float64, strict=False), missing=cell.is_in(MISSING)
    )
    words = read["number"].is_null() & ~read["missing"]
    if not words.any():
        return column.replace_strict(spellings, read["number"], default=None, return_dtype=pl.Float64)
    amount = _AMOUNT if len(spellings) <= _FEW_CATEGORIES else f"{_AMOUNT}|{_WITH_UNIT}"
    numeric = (read["number"].is_not_null() | read["cell"].str.contains(amount)) & ~read["missing"]
    in_words = column.is_in(spellings.filter(words).implode())
    mostly_numbers = 2 * column.is_in(spellings.filter(numeric).implode()).sum() >= column.count()
    if not may_mix and (mostly_numbers or numeric.sum() > max(4, (~numeric).sum())):
        row = int(in_words.arg_true()[0])
        raise InputError(
            f"{place(row)}: column {column.name!r} holds numbers, but this cell is {column[row][:60]!r}. "
            f"Mend or empty the cell, or pass --column '{column.name}=category' if it is no measurement."
        )
    return column


def narrowed(cells: pl.DataFrame) -> pl.DataFrame:
    """The same numbers in the smallest types that hold them exactly; missing ones become NaN."""
    return pl.DataFrame([_narrowed(column) if column.dtype.is_numeric() else column for column in cells])


def _narrowed(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.Int8, pl.Int16, pl.Int32) and not column.has_nulls():
        return column
    column = column.cast(pl.Float64)
    if column.has_nulls():
        return column.fill_null(np.nan)
    with np.errstate(invalid="ignore"):
        for part in (column.head(256), column):  # the head rules most columns of fractions out
            whole = (values := part.to_numpy()).astype(np.int32)
            if not np.array_equal(whole, values):
                return column
    reach = max(int(whole.max(initial=0)) + 1, -int(whole.min(initial=0)))
    return pl.Series(column.name, whole.astype(np.min_scalar_type(-reach), copy=False))
