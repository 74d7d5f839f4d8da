"""Text cells to numbers, as programs and spreadsheets in any locale write them."""

from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from baserate.datasets.errors import AmbiguousInputError, InputError, join_names
from baserate.datasets.source import DECIMAL_MARKS

MISSING = ["", "na", "n/a", "nan", "null", "none", "?", "-", "---", "#n/a", "#div/0!", "#value!", "#num!"]
_OCTET = r"(25[0-5]|2[0-4]\d|[01]?\d?\d)"
ADDRESS = rf"^({_OCTET}(\.{_OCTET}){{3}}|[0-9a-fA-F]{{0,4}}(:[0-9a-fA-F]{{0,4}}){{3,7}})$"
_ZEROS = ["0", "0.0"]
_WORDS = {"true": "1", "false": "0", "∞": "inf", "-∞": "-inf"}
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # decimal, thousands
_AMOUNT = r"^[$€£(]?\s?[+-]?[\d.,]*\d\s?[%$€£)]?$"
_WITH_UNIT = r"^[+-]?[\d.,]*\d\s?[\p{L}\p{S}/]{1,8}$"
_MAYBE_NUMBER = r"(?i)^[\s$€£(+−-]*([\d.,][^:]*|true|false|inf|infinity|nan|∞)\s*$"
_MULTIPLES = {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}  # as nfdump writes large counts: 2.1 M
_FEW_CATEGORIES = 10  # up to this many, 3g and 4g are names, not amounts
_MOST_STRAYS = 5  # that are described in full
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
    names = [name for name, dtype in cells.schema.items() if dtype == pl.String and name not in text]
    names = [name for name in names if not (_holds_only_words(cells[name]) or holds_addresses(cells[name]))]
    if not names:
        return cells
    decimal = decimal or _decimal_mark(cells.select(name for name in names if name not in either), semicolons)
    parsed = {name: _parse(cells[name], decimal, name in either) for name in names}
    if strays := {name: row for name, (_, row) in parsed.items() if row is not None}:
        raise InputError(_stray_words(cells, strays, place))
    return cells.with_columns(column for column, _ in parsed.values())


def _stray_words(cells: pl.DataFrame, strays: dict[str, int], place: Callable[[int], str]) -> str:
    problems = [
        f"{place(row)}: column {name!r} holds numbers, but this cell is {cells[name][row][:60]!r}."
        for name, row in strays.items()
    ]
    rest = f" Likewise in {join_names(map(repr, list(strays)[_MOST_STRAYS:]), 100)}." if problems[_MOST_STRAYS:] else ""
    column = next(iter(strays)) if len(strays) == 1 else "COL"
    return (
        f"{' '.join(problems[:_MOST_STRAYS])}{rest} "
        f"Fix or empty the cell, or pass --column '{column}=category' if it is no measurement."
    )


def _holds_only_words(column: pl.Series) -> bool:
    """A quick way past the careful reading, which is most of the time that a small file takes."""
    first = column[0] if len(column) else None
    return (first or "").strip().lower() not in MISSING and not column.str.contains(_MAYBE_NUMBER).any()


def holds_addresses(column: pl.Series) -> bool:
    """Leaving aside the zeros that stand for absent."""
    sample = column.drop_nulls().head(200).str.strip_chars()
    if sample.is_in(_ZEROS).any():
        sample = column.filter(~column.str.strip_chars().is_in(_ZEROS)).head(200).str.strip_chars()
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
        raise AmbiguousInputError(f"{question} Name the file's decimal mark.", "decimal", DECIMAL_MARKS)
    return "point"


def _parse(column: pl.Series, mark: str, may_mix: bool) -> tuple[pl.Series, int | None]:
    """The column as numbers or as text, and the row of a stray word among numbers."""
    if mark == "point":
        plain = column.cast(pl.Float64, strict=False)
        if plain.null_count() == column.null_count():
            return plain, None
    counted = column.rename("spelling").drop_nulls().value_counts()
    read = counted.hstack(_read_spellings(counted["spelling"], mark))
    is_word = read["number"].is_null() & ~read["missing"]
    if not is_word.any():
        return column.replace_strict(read["spelling"], read["number"], default=None, return_dtype=pl.Float64), None

    is_zero = (read["number"] == 0).fill_null(False)
    amount = _AMOUNT if len(read) <= _FEW_CATEGORIES else f"{_AMOUNT}|{_WITH_UNIT}"
    is_amount = (read["number"].is_not_null() | read["cell"].str.contains(amount)) & ~read["missing"]
    words, amounts = (read["count"].filter(each).sum() for each in (is_word & ~is_amount, is_amount & ~is_zero))
    if is_zero.any() and words > 1 and 10 * amounts <= words:  # text, with 0 for absent
        return column.replace(read["spelling"].filter(is_zero), None), None
    mostly_numbers = 2 * read["count"].filter(is_amount).sum() >= column.count()
    if not may_mix and (mostly_numbers or is_amount.sum() > max(4, (~is_amount).sum())):
        return column, int(column.is_in(read["spelling"].filter(is_word).implode()).arg_true()[0])
    return column, None


def _read_spellings(spellings: pl.Series, mark: str) -> pl.DataFrame:
    """Each as a tidy `cell`, its `number` if it is one, and whether it means `missing`."""
    cell = pl.col("cell")
    tidy = cell.str.strip_chars().str.to_lowercase().str.replace("−", "-").replace(_WORDS)
    # With a space before it, or among many values, a final letter is a multiple. 3G and 4G alone are names.
    space = r"\s" if len(spellings) <= _FEW_CATEGORIES else r"\s?"
    letter = pl.col("spelling").str.strip_chars().str.extract(rf"^[\d.,]*\d{space}([kKMGT])$").str.to_lowercase()
    read = pl.DataFrame({"spelling": spellings, "cell": spellings}).select(tidy, letter=letter)
    digits = pl.when(pl.col("letter").is_null()).then(cell).otherwise(cell.str.head(-1).str.strip_chars())
    ungrouped = (
        pl.when(digits.str.contains(_with_thousands(mark)))
        .then(digits.str.replace_all(f"{_MARKS[mark][1]}|{_GROUP_SPACES}", ""))
        .when(~digits.str.contains(_MARKS[mark][1]))
        .then(digits)
    )
    decimal = ungrouped.str.replace(",", ".").cast(pl.Float64, strict=False)
    multiple = pl.col("letter").replace_strict(_MULTIPLES, default=None, return_dtype=pl.Float64)
    hexadecimal = cell.str.extract(r"^0x([0-9a-f]{1,16})$").str.to_integer(base=16, dtype=pl.UInt64).cast(pl.Float64)
    number = pl.coalesce((decimal * multiple).round(6), decimal, hexadecimal)
    return read.select(cell, number=number, missing=cell.is_in(MISSING))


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
