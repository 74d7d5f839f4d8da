"""Several values for one option, as a sweep takes them from text or from Python. Light to import."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from baserate.datasets.common.params import IntParam, Param, PathParam, TextParam, Value, format_value, parse_value
from baserate.datasets.errors import InputError

SEPARATOR = "|"
DEFAULT = "default"  # stands for the option's default among several values


@dataclass(frozen=True)
class Several:
    """The values that an option takes in turn."""

    values: tuple[Any, ...]
    names: tuple[str, ...] = ()  # for display, one for each value; or none


def one_or_several(values: Sequence[Any]) -> Any:
    distinct = [value for index, value in enumerate(values) if value not in values[:index]]
    return distinct[0] if len(distinct) == 1 else Several(tuple(distinct))


def map_values(change: Callable[[Any], Any], value: Any) -> Any:
    """Apply a function to a value, or to each of several."""
    return Several(tuple(map(change, value.values)), value.names) if isinstance(value, Several) else change(value)


def several_from(name: str, given: Any, check: Callable[[Any], Any], *, is_list: bool = False) -> Any:
    """Read a value from Python or TOML. A list is several values, and a dict is several with names.

    For an option that `is_list` itself, only a list of lists is several. `check` is applied to each value.
    """
    is_sequence = isinstance(given, list | tuple | range) or getattr(given, "ndim", 0) == 1
    if is_sequence and is_list and not any(isinstance(item, list | tuple) for item in given):
        return check(given)
    if not (is_sequence or isinstance(given, Mapping)):
        return check(given)
    if not len(given):
        raise InputError(f"{name} has no value.")
    if isinstance(given, Mapping):
        return Several(tuple(map(check, given.values())), tuple(map(str, given)))
    return one_or_several([check(value) for value in given])


def parse_several(name: str, param: Param, texts: Sequence[str]) -> Any:
    """Parse an option's texts. Values are separated by |, or by commas where a value cannot hold one."""
    if param.is_list:
        if not any(SEPARATOR in text for text in texts):
            return param.check(name, texts)
        # The texts without alternatives hold for every value.
        shared = [text for text in texts if SEPARATOR not in text]
        alternatives = [each.strip() for text in texts if SEPARATOR in text for each in text.split(SEPARATOR)]
        return one_or_several(
            [param.check(name, shared if each in ("", "none", DEFAULT) else [*shared, each]) for each in alternatives]
        )
    pieces = [piece for text in texts for piece in _split(name, param, text)]
    if len(pieces) == 1:
        return param.parse(name, pieces[0])
    pieces = [piece.strip() for piece in pieces]
    return one_or_several([param.default if each in ("", DEFAULT) else param.parse(name, each) for each in pieces])


def _split(name: str, param: Param, text: str) -> list[str]:
    if isinstance(param, PathParam) and os.path.exists(os.path.expanduser(text)):  # noqa: PTH110, PTH111
        return [text]
    if SEPARATOR in text or (isinstance(param, TextParam) and not isinstance(param, PathParam)):
        return text.split(SEPARATOR)
    if isinstance(param, IntParam) and re.fullmatch(r"\d{1,2}(,[1-9]\d\d)+", text.strip()):
        whole = int(text.replace(",", ""))
        if whole <= param.maximum and int(text.partition(",")[0]) >= param.minimum:
            raise InputError(
                f"{name} {text} may be one number or several. Write {whole} or '{text.replace(',', '|')}'."
            )
        return [text] if whole <= param.maximum else text.split(",")
    # A comma that marks thousands, as in 20,000 or 1:1,000, is followed by a zero and two more digits.
    return re.split(r",(?!0\d\d(?![\d.]))", text)


def parse_param_values(text: str) -> Any:
    """Parse a model's parameter. Commas or | separate several values, except inside brackets or quotes."""
    pieces, depth, quote = [""], 0, ""
    for mark in text:
        if mark in "'\"" and quote in ("", mark):
            quote = "" if quote else mark
        elif not quote:
            depth += (mark in "([{") - (mark in ")]}")
        if mark in (",", SEPARATOR) and not depth and not quote:
            pieces.append("")
        else:
            pieces[-1] += mark
    return one_or_several([parse_value(piece) for piece in pieces])


def format_param_values(value: Value | Several) -> str:
    return ",".join(map(format_value, value.values)) if isinstance(value, Several) else format_value(value)


def format_several(param: Param, value: Any) -> str:
    """Return the text that `parse_several` reads as this value, or as these values."""
    if not isinstance(value, Several):
        return ", ".join(param.texts(value))
    return SEPARATOR.join(",".join(param.texts(each)) or DEFAULT for each in value.values)
