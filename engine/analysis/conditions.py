"""A condition on one column, such as `Destination Port = 444`. Filters and slices are both made of these."""

import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import numpy as np
import polars as pl

from baserate.datasets.common.names import key, match_name
from baserate.datasets.errors import InputError

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
CONTAINS, MISSING = "contains", "missing"
EXAMPLES = f"= 444, != tcp, >= 1e6, {CONTAINS} 172.16 or = {MISSING}"
_OPERATOR = re.compile(rf"==?|!=|<=?|>=?|\b{CONTAINS}\b", re.IGNORECASE)


@dataclass(frozen=True)
class Condition:
    column: str
    operator: str
    value: Any  # None stands for a missing value

    def __str__(self) -> str:
        return f"{self.column.rstrip()} {self.test}"

    @property
    def test(self) -> str:
        """The condition without its column, as `on_column` reads it."""
        if self.value is None:
            return f"{self.operator} {MISSING}"
        text = repr(self.value).removesuffix(".0") if isinstance(self.value, float) else str(self.value)
        needs_quotes = text.casefold() in ("", MISSING) or text != text.strip().strip("\"'")
        return f'{self.operator} "{text}"' if needs_quotes else f"{self.operator} {text}"

    def mask(self, values: pl.Series) -> np.ndarray:
        """Return which of the column's values meet it. A missing value meets only `= missing` and `!=` a value."""
        if self.value is None:
            is_missing = (values.fill_nan(None) if values.dtype.is_float() else values).is_null().to_numpy()
            return is_missing if self.operator == "=" else ~is_missing
        if values.dtype.is_numeric() and self.operator != CONTAINS:
            return _COMPARISONS[self.operator](values.to_numpy(), self.value)  # NumPy, as polars puts NaN above all
        if self.operator == CONTAINS:
            met = as_text(values).str.to_lowercase().str.contains(self.value.lower(), literal=True)
        else:
            met = _COMPARISONS[self.operator](values if values.dtype.is_temporal() else as_text(values), self.value)
        return met.fill_null(self.operator == "!=").to_numpy()

    @classmethod
    def on_column(cls, column: pl.Series, test: str) -> Self:
        """Read a test such as `>= 5`. A value alone means `=`. Only the column's name and type are used."""
        test = test.strip()
        match = _OPERATOR.match(test)
        name = match[0].lower().replace("==", "=") if match else "="
        text = test[match.end() :].strip() if match else test
        if not text:
            raise InputError(f"Give a value for {column.name}, as in {EXAMPLES}.")
        if text.casefold() == MISSING and name in ("=", "!="):
            return cls(column.name, name, None)
        if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
            text = text[1:-1]
        return cls(column.name, name, text if name == CONTAINS else _typed(text, column))


def split_condition(text: str, columns: Iterable[str]) -> tuple[str, str]:
    """Split `COLUMN = VALUE` into the column and the test. A column's name may hold an operator itself."""
    columns, matches = list(columns), list(_OPERATOR.finditer(text))
    if not matches:
        raise InputError(f"{text!r} is no condition. Write a column and then a test, such as {EXAMPLES}.")
    known = set(map(key, columns))
    start = next((each.start() for each in matches if key(text[: each.start()]) in known), matches[0].start())
    return match_name("column", text[:start].strip(), columns), text[start:]


def as_text(values: pl.Series) -> pl.Series:
    """Return any column as text. A list, such as an app's features, is joined by spaces."""
    return values.cast(pl.List(pl.String)).list.join(" ") if values.dtype == pl.List else values.cast(pl.String)


def _typed(text: str, column: pl.Series) -> Any:
    try:
        if column.dtype.is_temporal():
            return datetime.fromisoformat(text).replace(tzinfo=None)
        if column.dtype.is_numeric():
            digits = text.replace(",", "") if re.fullmatch(r"-?\d{1,3}(,\d{3})+(\.\d*)?", text) else text
            return int(digits) if re.fullmatch(r"-?\d{1,18}", digits) else float(digits)
    except ValueError:
        wanted = "a time, such as 2017-07-05 14:30" if column.dtype.is_temporal() else "a number"
        raise InputError(f"{column.name} takes {wanted}, not {text!r}.") from None
    return text
