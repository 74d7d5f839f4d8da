"""Weka's ARFF, dense or sparse."""

import re

import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.errors import InputError
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.tables.raw_table import RawTable, distinct_names
from baserate.datasets.source import Source

_START = re.compile(rb"(?:\s*+%.*+)*+\s*+(?:@relation\s|\Z)", re.IGNORECASE)
_QUOTED = r"""'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+\""""
_ATTRIBUTE = re.compile(
    rf"^[ \t]*+@attribute[ \t]++(?P<name>{_QUOTED}|[^\s{{]++)[ \t]*+"
    rf"(?:\{{[ \t]*+(?P<first>{_QUOTED}|[^,}}\n]*+)|(?P<number>numeric|real|integer)|string|date).*+",
    re.IGNORECASE | re.MULTILINE,
)
_SPARSE_DATA = re.compile(r"^[ \t]*+@data(?:\s*+%.*+)*+\s*+\{", re.IGNORECASE | re.MULTILINE)
_BYTES_A_CELL = 50  # the library gives Python objects


def is_arff(start: bytes) -> bool:
    """Its opening comments may be longer than `start`."""
    return start.lstrip().startswith((b"%", b"@")) and bool(_START.match(start))


def read_arff(member: InputFile, source: Source) -> RawTable:
    import arff

    text = member.text().decode()
    attributes = list(_ATTRIBUTE.finditer(text))
    limits.refuse_past(limits.MAX_COLUMNS, len(attributes), f"Columns in {member.name}")
    limits.check_memory(_BYTES_A_CELL * len(attributes) * text.count("\n"), source.name, None)
    # The library knows no dates, and trips over a quoted name before quoted values, as in NSL-KDD.
    text = _ATTRIBUTE.sub(lambda line: f"@attribute a{line.start()} {'real' if line['number'] else 'string'}", text)
    is_sparse = bool(_SPARSE_DATA.search(text))
    try:
        content = arff.loads(text, return_type=arff.LOD if is_sparse else arff.DENSE)
    except arff.ArffException as error:
        raise InputError(f"{member.name} is not valid ARFF: line {error.line} cannot be read.") from error
    if len(content["attributes"]) != len(attributes):
        raise InputError(f"{member.name} is not valid ARFF: an @attribute line cannot be read.")
    rows = content["data"][:: source.read_every]
    if is_sparse:  # what a row leaves out is 0, or the first of the declared values
        absent = [0.0 if line["number"] else _unquoted(line["first"] or "") for line in attributes]
        rows = [[row.get(place, value) for place, value in enumerate(absent)] for row in rows]
    names = distinct_names([_unquoted(line["name"]) for line in attributes])
    types = [pl.Float64 if line["number"] else pl.String for line in attributes]
    cells = pl.DataFrame(rows, dict(zip(names, types, strict=True)), orient="row", strict=False)
    return RawTable(member.name, cells, label=names[-1])


def _unquoted(word: str) -> str:
    return word.strip().strip("'\"")
