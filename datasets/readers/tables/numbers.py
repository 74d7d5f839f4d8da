"""Parsing text cells as numbers, as written by programs and spreadsheets in any locale."""

from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from baserate.datasets.common.spill import with_changed
from baserate.datasets.common.threads import map_columns
from baserate.datasets.errors import AmbiguousInputError, InputError, join_names
from baserate.datasets.readers.tables.samples import first_texts, mostly_match
from baserate.datasets.source import DECIMAL_MARKS

MISSING = ["", "na", "n/a", "nan", "null", "none", "?", "-", "---", "#n/a", "#div/0!", "#value!", "#num!"]
_OCTET = r"(25[0-5]|2[0-4]\d|[01]?\d?\d)"
ADDRESS = rf"^({_OCTET}(\.{_OCTET}){{3}}|[0-9a-fA-F]{{0,4}}(:[0-9a-fA-F]{{0,4}}){{3,7}})$"
_ZEROS = ["0", "0.0"]
_NUMBER_WORDS = {"true": "1", "false": "0", "∞": "inf", "-∞": "-inf"}
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # decimal, thousands
_AMOUNT = r"^[$€£(]?\s?[+-]?[\d.,]*\d\s?[%$€£)]?$"
_WITH_UNIT = r"^[+-]?[\d.,]*\d\s?[\p{L}\p{S}/]{1,8}$"
_MAYBE_NUMBER = r"(?i)^[\s$€£(+−-]*([\d.,][^:]*|true|false|inf|infinity|nan|∞)\s*$"
_MULTIPLIERS = {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}  # as nfdump writes large counts: 2.1 M
_FEW_CATEGORIES = 10  # with at most this many distinct values, 3g and 4g are categories, not amounts
_MAX_DESCRIBED_COLUMNS = 5  # an error message describes this many columns, and only names the rest
_GROUP_SPACES = r"[\s'\u{2019}]"


def parse_numbers(
    cells: pl.DataFrame,
    *,
    text: Collection[str],
    may_mix: Collection[str],
    decimal: str | None,
    semicolons: bool,
    locate: Callable[[int], str],
) -> pl.DataFrame:
    """Convert each text column that holds numbers to a numeric column.

    Columns in `text` are left alone, and those in `may_mix` may mix numbers with words. In any other column
    such a mix is an error, so that a typo cannot turn a measurement into a category.
    `semicolons` is whether the file is semicolon-separated. `locate` describes a row's position for messages.
    """
    names = [name for name, dtype in cells.schema.items() if dtype == pl.String and name not in text]
    columns = map(cells.get_column, names)
    is_text = map_columns(lambda column: _holds_only_words(column) or holds_addresses(column), columns)
    names = [name for name, skipped in zip(names, is_text, strict=True) if not skipped]
    if not names:
        return cells
    decimal = decimal or _decimal_mark(cells.select(name for name in names if name not in may_mix), semicolons)
    parsed = {name: _parse(cells[name], decimal, name in may_mix) for name in names}
    invalid_rows = {name: row for name, (_, row) in parsed.items() if row is not None}
    if invalid_rows:
        raise InputError(_invalid_cells_message(cells, invalid_rows, locate))
    return with_changed(cells, (column for column, _ in parsed.values()))


def _invalid_cells_message(cells: pl.DataFrame, invalid_rows: dict[str, int], locate: Callable[[int], str]) -> str:
    """Return the error message for numeric columns that have a non-numeric cell, given its row in each."""
    problems = [
        f"{locate(row)}: column {name!r} holds numbers, but this cell is {cells[name][row][:60]!r}."
        for name, row in invalid_rows.items()
    ]
    other_columns = list(invalid_rows)[_MAX_DESCRIBED_COLUMNS:]
    rest = f" The same problem occurs in {join_names(map(repr, other_columns), 100)}." if other_columns else ""
    column = next(iter(invalid_rows)) if len(invalid_rows) == 1 else "COL"
    return (
        f"{' '.join(problems[:_MAX_DESCRIBED_COLUMNS])}{rest} "
        f"Fix or empty the cell, or pass --column '{column}=category' if the column is categorical."
    )


def _holds_only_words(column: pl.Series) -> bool:
    """Cheaply rule out a column without numbers. Full parsing takes most of the load time of a small file."""
    first = column[0] if len(column) else None
    return (first or "").strip().lower() not in MISSING and not column.str.contains(_MAYBE_NUMBER).any()


def holds_addresses(column: pl.Series) -> bool:
    """Return whether most values are IP or MAC addresses, ignoring zeros, which mean "absent"."""
    sample = first_texts(column, 200)
    if set(sample) & set(_ZEROS):
        sample = first_texts(column.filter(~column.str.strip_chars().is_in(_ZEROS)), 200)
    return mostly_match(ADDRESS, sample)


def _decimal_pattern(mark: str) -> str:
    """Return a regex for a number with a fractional part, given the decimal mark."""
    decimal, thousands = _MARKS[mark]
    return rf"^\s*[+-]?(\d*|\d{{1,3}}(({thousands}|{_GROUP_SPACES})\d{{3}})+){decimal}\d+([eE][+-]?\d+)?\s*$"


def _thousands_pattern(mark: str) -> str:
    """Return a regex for a number with thousands separators, given the decimal mark."""
    decimal, thousands = _MARKS[mark]
    return rf"^\s*[+-]?[1-9]\d{{0,2}}(({thousands}|{_GROUP_SPACES})\d{{3}})+({decimal}\d+)?\s*$"


def _decimal_mark(cells: pl.DataFrame, semicolons: bool) -> str:
    """Infer the decimal mark, "point" or "comma", by majority of the unambiguous values, or ask the user."""
    if cells.is_empty():
        return "point"
    for sample in (cells.head(2_000), cells):
        values = pl.concat(column.drop_nulls().unique().rename("") for column in sample)
        decimals = {mark: values.str.contains(_decimal_pattern(mark)) for mark in _MARKS}
        point = (decimals["point"] & ~values.str.contains(_thousands_pattern("comma"))).sum()
        comma = (decimals["comma"] & ~values.str.contains(_thousands_pattern("point"))).sum()
        if point or comma:
            return "comma" if comma > point else "point"
    ambiguous = values.filter(decimals["comma"] | (decimals["point"] & semicolons))
    if len(ambiguous):
        question = f"Is the mark in {ambiguous.min()!r} a decimal mark or a thousands separator?"
        raise AmbiguousInputError(f"{question} Name the file's decimal mark.", "decimal", DECIMAL_MARKS)
    return "point"


def _parse(column: pl.Series, mark: str, may_mix: bool) -> tuple[pl.Series, int | None]:
    """Return the column as numbers or as text, and the row of the first invalid cell if it should be numeric."""
    if mark == "point":
        plain = column.cast(pl.Float64, strict=False)
        if plain.null_count() == column.null_count():
            return plain, None
    counts = column.rename("raw").drop_nulls().value_counts()
    values = counts.hstack(_parse_values(counts["raw"], mark))
    is_word = values["number"].is_null() & ~values["missing"]
    if not is_word.any():
        return column.replace_strict(values["raw"], values["number"], default=None, return_dtype=pl.Float64), None

    is_zero = (values["number"] == 0).fill_null(False)
    amount = _AMOUNT if len(values) <= _FEW_CATEGORIES else f"{_AMOUNT}|{_WITH_UNIT}"
    is_amount = (values["number"].is_not_null() | values["cell"].str.contains(amount)) & ~values["missing"]
    words = values["count"].filter(is_word & ~is_amount).sum()
    amounts = values["count"].filter(is_amount & ~is_zero).sum()
    if is_zero.any() and words > 1 and 10 * amounts <= words:  # a text column in which 0 means "absent"
        return column.replace(values["raw"].filter(is_zero), None), None
    mostly_numbers = 2 * values["count"].filter(is_amount).sum() >= column.count()
    if not may_mix and (mostly_numbers or is_amount.sum() > max(4, (~is_amount).sum())):
        return column, int(column.is_in(values["raw"].filter(is_word).implode()).arg_true()[0])
    return column, None


def _parse_values(values: pl.Series, mark: str) -> pl.DataFrame:
    """Parse distinct values into columns: the normalised `cell`, its `number` or null, and whether it is `missing`."""
    cell = pl.col("cell")
    normalised = cell.str.strip_chars().str.to_lowercase().str.replace("−", "-").replace(_NUMBER_WORDS)
    # A final k, M, G or T is a multiplier if it follows a space or the column has many values.
    # Otherwise 3G and 4G are categories.
    space = r"\s" if len(values) <= _FEW_CATEGORIES else r"\s?"
    letter = pl.col("raw").str.strip_chars().str.extract(rf"^[\d.,]*\d{space}([kKMGT])$").str.to_lowercase()
    table = pl.DataFrame({"raw": values, "cell": values}).select(normalised, letter=letter)
    digits = pl.when(pl.col("letter").is_null()).then(cell).otherwise(cell.str.head(-1).str.strip_chars())
    ungrouped = (
        pl.when(digits.str.contains(_thousands_pattern(mark)))
        .then(digits.str.replace_all(f"{_MARKS[mark][1]}|{_GROUP_SPACES}", ""))
        .when(~digits.str.contains(_MARKS[mark][1]))
        .then(digits)
    )
    decimal = ungrouped.str.replace(",", ".").cast(pl.Float64, strict=False)
    multiplier = pl.col("letter").replace_strict(_MULTIPLIERS, default=None, return_dtype=pl.Float64)
    hexadecimal = cell.str.extract(r"^0x([0-9a-f]{1,16})$").str.to_integer(base=16, dtype=pl.UInt64).cast(pl.Float64)
    number = pl.coalesce((decimal * multiplier).round(6), decimal, hexadecimal)
    return table.select(cell, number=number, missing=cell.is_in(MISSING))


def downcast(cells: pl.DataFrame) -> pl.DataFrame:
    """Store integer-valued columns in the smallest type that fits, and others as Float64 with NaN for missing."""
    narrowed = (_narrowed(column) for column in cells if column.dtype.is_numeric())
    return with_changed(cells, (column for column in narrowed if column is not None))


def _narrowed(column: pl.Series) -> pl.Series | None:
    """Return the column in its smallest type, or None if it has that already."""
    if column.has_nulls():
        return column.cast(pl.Float64).fill_null(np.nan)
    if column.dtype in (pl.Int8, pl.Int16, pl.Int32):
        return None
    if column.dtype in (pl.UInt8, pl.UInt16):
        return pl.Series(column.name, _as_smallest_integers(column.to_numpy()))
    floats = column.cast(pl.Float64)
    with np.errstate(invalid="ignore"):
        for part in (floats.head(256), floats):  # the first values rule out most non-integer columns cheaply
            values = part.to_numpy()
            integers = values.astype(np.int32)
            if not np.array_equal(integers, values):
                return None if column.dtype == pl.Float64 else floats
    return pl.Series(column.name, _as_smallest_integers(integers))


def _as_smallest_integers(integers: np.ndarray) -> np.ndarray:
    magnitude = max(int(integers.max(initial=0)) + 1, -int(integers.min(initial=0)))
    dtype = np.min_scalar_type(-magnitude)
    return integers.view(dtype) if dtype.itemsize == integers.itemsize else integers.astype(dtype)
