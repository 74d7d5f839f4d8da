"""Reading JSON: one object per line, as Zeek, Suricata and EMBER write, or one array of objects."""

import json
import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import distinct_names
from baserate.datasets.errors import InputError, join_names
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.tables.raw_table import RawTable
from baserate.datasets.source import Source

_START = re.compile(rb'\s*(\[\s*)?\{\s*["}]')
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STRING_OR_NOT_FINITE = re.compile(rb'("(?:[^"\\\n]++|\\.)*+"?)|NaN|-?Infinity')
_MAX_FIELDS = 500  # an object with more is a lookup table, such as EMBER's imports by library


def is_json(start: bytes) -> bool:
    return bool(_START.match(start))


def read_json(file: InputFile, source: Source) -> RawTable:
    is_array = file.text_head().lstrip().startswith(b"[")
    text = file.text(1 if is_array else source.read_every).strip()
    limits.check_limit(limits.MAX_NESTING, _nesting_depth(text), f"levels of nesting in {file.name}")
    if b"NaN" in text or b"Infinity" in text:  # Python writes them, though JSON has no such numbers
        text = _STRING_OR_NOT_FINITE.sub(lambda match: match[1] or b"null", text)
    left_out: list[str] = []
    try:
        if is_array:
            records = pl.read_json(text, infer_schema_length=None)[:: source.read_every]
        else:
            fields = pl.scan_ndjson(text, infer_schema_length=None).collect_schema()
            limits.check_limit(limits.MAX_COLUMNS, len(fields), f"fields in {file.name}")
            records = pl.read_ndjson(text, schema=_without_lookup_tables(dict(fields), "", left_out))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(
            f"{file.name} is not JSON with one object per line: {_first_bad_line(text) or error}"
        ) from error
    columns = [leaf for column in records for leaf in _flatten(column.name, column.rename(""), left_out)]
    limits.check_limit(limits.MAX_COLUMNS, len(columns), f"columns in {file.name}")
    names = distinct_names([name for name, _ in columns])
    cells = pl.DataFrame([values.rename(name) for name, (_, values) in zip(names, columns, strict=True)])
    decisions = {"nested, so left out": join_names(left_out)} if left_out else {}
    return RawTable(file.name, cells, decisions=decisions, omits_empty_columns=True)


def _nesting_depth(text: bytes) -> int:
    """Return the deepest nesting of brackets outside strings. A very deep file would overflow the parser's stack."""
    marks = np.frombuffer(text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE), np.uint8)
    is_quote = marks == ord('"')
    brackets = marks[~(np.logical_xor.accumulate(is_quote) | is_quote)]
    steps = np.where(np.isin(brackets, list(b"[{")), np.int8(1), np.int8(-1))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))


def _without_lookup_tables(fields: dict[str, pl.DataType], prefix: str, left_out: list[str]) -> dict[str, pl.DataType]:
    """Return the schema without empty or very wide objects, whose names are added to `left_out`."""
    kept: dict[str, pl.DataType] = {}
    for name, dtype in fields.items():
        if not isinstance(dtype, pl.Struct):
            kept[name] = dtype
        elif not 0 < len(dtype.fields) <= _MAX_FIELDS:
            left_out.append(prefix + name)
        elif inner := _without_lookup_tables(dict(dtype.to_schema()), f"{prefix}{name}.", left_out):  # type: ignore[arg-type]
            kept[name] = pl.Struct(inner)
    return kept


def _flatten(name: str, values: pl.Series, left_out: list[str]) -> Iterator[tuple[str, pl.Series]]:
    """Yield flat columns: `name.field` for an object, and `name.0`, `name.1`, ... for a fixed-length numeric list.

    Any other list is added to `left_out`.
    """
    if isinstance(values.dtype, pl.Struct):
        for field in values.struct.unnest():
            yield from _flatten(f"{name}.{field.name}", field.rename(""), left_out)
    elif not isinstance(values.dtype, pl.List):
        yield name, values
    elif values.dtype.inner.is_numeric() and values.list.len().drop_nulls().n_unique() == 1:
        length = values.list.len().drop_nulls()[0]
        limits.check_limit(limits.MAX_COLUMNS, length, f"numbers in the list {name}")
        yield from ((f"{name}.{index}", values.list.get(index)) for index in range(length))
    else:
        left_out.append(name)


def _first_bad_line(text: bytes) -> str | None:
    for number, line in enumerate(text.splitlines(), 1):
        try:
            if line.strip() and not isinstance(json.loads(line), dict):
                return f"line {number:,} is not an object."
        except ValueError:
            return f"line {number:,} is not a complete object."
    return None
