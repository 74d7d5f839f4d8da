"""The types of value that options and model parameters take. Light to import.

Each type checks a value from Python, and parses text from the command line or a form.
"""

import ast
import math
import numbers
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from baserate.datasets.common.names import key
from baserate.datasets.errors import InputError

Value = bool | int | float | str | tuple[Any, ...] | list[Any] | dict[Any, Any] | None
_MAX_LITERAL_LENGTH = 10_000


def parse_value(text: str) -> Value:
    """Read text as a number, none, true or false; or, if it starts with a bracket or a quote, as a Python literal.

    Any other text stays text.
    """
    text = text.strip()
    if text.startswith(("(", "[", "{", "'", '"')):
        try:
            return ast.literal_eval(text[:_MAX_LITERAL_LENGTH])
        except ValueError, TypeError, SyntaxError, MemoryError, RecursionError:
            return text
    for number_type in (int, float):
        try:
            return number_type(text)
        except ValueError:
            continue
    return {"none": None, "true": True, "false": False}.get(text.lower(), text)


def format_value(value: Value) -> str:
    """Return the text that `parse_value` reads as this value."""
    is_plain_text = isinstance(value, str) and parse_value(value) == value and not re.search(r"[,|()\[\]{}'\"]", value)
    return str(value) if is_plain_text else repr(value)


def split_names(texts: Iterable[str], everything: Iterable[str]) -> tuple[str, ...]:
    """Split texts on commas into distinct lower-case names, with `all` standing for everything."""
    names: list[str] = []
    for name in (name.strip() for text in texts for name in text.split(",")):
        if ":" in name:  # package.module:Class keeps its case
            names.append(name)
        elif name:
            names += everything if name.lower() == "all" else [name.lower()]
    return tuple(dict.fromkeys(names))


@dataclass(frozen=True)
class Param:
    """A default, and the values that may replace it."""

    default: Any
    also: tuple[Value, ...] = ()  # special values besides the usual ones, such as None or "sqrt"

    is_list: ClassVar[bool] = False  # it may be given more than once

    def check(self, name: str, value: Any) -> Any:
        """Return the value in its standard form, or raise InputError. `name` is what the user knows it by."""
        if getattr(value, "shape", None) == ():  # a NumPy scalar
            value = value.item()
        if isinstance(value, str | None) and value in (self.default, *self.also):
            return value
        try:
            return self._convert(value)
        except TypeError, ValueError:
            allowed = filter(None, [self.description, *(str(special).lower() for special in self.also)])
            raise InputError(f"{name} must be {' or '.join(allowed)}, not {value!r}.") from None

    def parse(self, name: str, text: str) -> Any:
        return self.check(name, self._read(text))

    def texts(self, value: Any) -> list[str]:
        """Return the value as the user would type it: one text, or one for each item of a list."""
        return [] if value is None else [str(value)]

    @property
    def description(self) -> str:
        raise NotImplementedError

    def _convert(self, value: Any) -> Any:
        """Return the standard form, or raise ValueError."""
        raise NotImplementedError

    def _read(self, text: str) -> Any:
        return parse_value(text.lower())


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max


@dataclass(frozen=True)
class IntParam(Param):
    minimum: int = 1
    maximum: int = 1_000_000

    @property
    def description(self) -> str:
        return f"a whole number from {self.minimum} to {self.maximum:,}"

    def _convert(self, value: Any) -> int:
        _require(_is_number(value) and value == int(value) and self.minimum <= value <= self.maximum)
        return int(value)

    def _read(self, text: str) -> Any:
        has_thousands_commas = re.fullmatch(r"\d{1,3}(,\d{3})+", text.strip())
        return super()._read(text.replace(",", "") if has_thousands_commas else text)


@dataclass(frozen=True)
class FloatParam(Param):
    """A positive number."""

    maximum: float = math.inf
    allows_zero: bool = False
    allows_maximum: bool = True

    @property
    def description(self) -> str:
        lower = "of 0 or more" if self.allows_zero else "above 0"
        if self.maximum == math.inf:
            return f"a number {lower}"
        return f"a number {lower} and {'up to' if self.allows_maximum else 'below'} {self.maximum:g}"

    def _convert(self, value: Any) -> float:
        _require(_is_number(value))
        _require(value >= 0 if self.allows_zero else value > 0)
        _require(value <= self.maximum if self.allows_maximum else value < self.maximum)
        return value


@dataclass(frozen=True)
class RateParam(FloatParam):
    """A fraction that may be typed as 0.001, 1e-3, 0.1%, 1:1000, 1/1000 or '1 in 1,000'."""

    maximum: float = 1.0

    @property
    def description(self) -> str:
        return f"{super().description}, such as 0.001 or 1:1000"

    def _read(self, text: str) -> Any:
        numerator, _, denominator = text.replace(" in ", ":").replace("/", ":").replace("%", ":100").partition(":")
        try:
            return float(numerator) / float(denominator.replace(",", "") or 1)
        except ValueError, ZeroDivisionError:
            return text


class CountOrFractionParam(Param):
    """As in scikit-learn, an integer is a count and a float is a fraction."""

    description = "a count, or a fraction up to 1.0"

    def _convert(self, value: Any) -> float:
        _require(_is_number(value) and 0 < value <= (IntParam.maximum if isinstance(value, int) else 1))
        return value


@dataclass(frozen=True, kw_only=True)
class ChoiceParam(Param):
    choices: Mapping[str, str] | tuple[str, ...]  # the names, or each name with its meaning

    @property
    def description(self) -> str:
        return f"one of {', '.join(self.choices)}" if len(self.choices) > 1 else "".join(self.choices)

    def _convert(self, value: Any) -> str:
        _require(isinstance(value, str) and value in self.choices)
        return value

    def _read(self, text: str) -> Any:
        name = text.strip().lower()
        return name if name in self.choices else super()._read(text)  # a choice may be called "none"


@dataclass(frozen=True)
class FlagParam(Param):
    opposite: str = ""  # the flag that sets it to False, if the default is None

    description = "true or false"

    def _convert(self, value: Any) -> bool:
        _require(isinstance(value, bool))
        return value


class TextParam(Param):
    description = "text"

    def _convert(self, value: Any) -> str:
        _require(isinstance(value, str))
        return value

    def _read(self, text: str) -> Any:
        return text


class PathParam(TextParam):
    description = "a path"

    def _convert(self, value: Any) -> str:
        return super()._convert(os.fspath(value))


class NamesParam(TextParam):
    """One name or several. A number is taken as a name, since a class may be called -1."""

    is_list = True
    description = "a name or a list of names"

    def texts(self, value: Any) -> list[str]:
        return list(self._convert(value or ()))

    def _convert(self, value: Any) -> Any:
        _require(not isinstance(value, bytes | Mapping))
        names = [value] if isinstance(value, str | numbers.Real) else list(value)
        _require(all(isinstance(name, str | numbers.Real) for name in names))
        return tuple(map(str, names))


@dataclass(frozen=True, kw_only=True)
class ColumnKindsParam(Param):
    """Pairs of a column and its kind: a dict, a list of pairs, or texts such as 'port=category'."""

    kinds: tuple[str, ...]

    is_list: ClassVar[bool] = True

    @property
    def description(self) -> str:
        return f"COL=KIND, where KIND is one of {', '.join(self.kinds)}"

    def check(self, name: str, value: Any) -> Any:
        pairs = super().check(name, value)
        for column, count in Counter(key(column) or column for column, _ in pairs).items():
            if count > 1:
                raise InputError(f"{name} gives {column} more than one kind.")
        return pairs

    def texts(self, value: Any) -> list[str]:
        return [f"{column}={kind}" for column, kind in value]

    def _convert(self, value: Any) -> Any:
        items: Iterable[Any] = value.items() if isinstance(value, Mapping) else value
        pairs = []
        for item in items:
            column, kind = item.rsplit("=", 1) if isinstance(item, str) else item
            _require(column and isinstance(column, str) and str(kind).lower() in self.kinds)
            pairs.append((column, kind.lower()))
        return tuple(dict.fromkeys(pairs))
