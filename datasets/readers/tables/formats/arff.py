"""Reading Weka's ARFF format, dense or sparse."""

import re

import polars as pl
lazy import arff

from baserate.datasets.common import limits
from baserate.datasets.common.names import distinct_names
from baserate.datasets.errors import InputError
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.tables.raw_table import RawTable
from baserate.datasets.source import Source

_START = re.compile(rb"(?:\s*+%.*+)*+\s*+(?:@relation\s|\Z)", re.IGNORECASE)
_QUOTED = r"""'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+\""""
_ATTRIBUTE = re.compile(
    rf"^[ \t]*+@attribute[ \t]++(?P<name>{_QUOTED}|[^\s{{]++)[ \t]*+"
    rf"(?:\{{[ \t]*+(?P<first>{_QUOTED}|[^,}}\n]*+)|(?P<number>numeric|real|integer)|string|date).*+",
    re.IGNORECASE | re.MULTILINE,
)
_SPARSE_DATA = re.compile(r"^[ \t]*+@data(?:\s*+%.*+)*+\s*+\{", re.IGNORECASE | re.MULTILINE)
_BYTES_PER_CELL = 50  # the parser returns a Python object per cell


def is_arff(start: bytes) -> bool:
    """Return whether the text starts with @relation, or has only comments, which may continue past `start`."""
    return start.lstrip().startswith((b"%", b"@")) and bool(_START.match(start))


def read_arff(file: InputFile, source: Source) -> RawTable:
    text = file.text().decode()
    attributes = list(_ATTRIBUTE.finditer(text))
    limits.check_limit(limits.MAX_COLUMNS, len(attributes), f"columns in {file.name}")
    limits.check_memory(_BYTES_PER_CELL * len(attributes) * text.count("\n"), source.name, None)
    # Simplify the declarations: the parser does not support dates, and fails on a quoted name followed by quoted
    # values, as in NSL-KDD.
    text = _ATTRIBUTE.sub(lambda line: f"@attribute a{line.start()} {'real' if line['number'] else 'string'}", text)
    is_sparse = bool(_SPARSE_DATA.search(text))
    try:
        content = arff.loads(text, return_type=arff.LOD if is_sparse else arff.DENSE)
    except arff.ArffException as error:
        raise InputError(f"{file.name} is not valid ARFF: line {error.line} cannot be read.") from error
    if len(content["attributes"]) != len(attributes):
        raise InputError(f"{file.name} is not valid ARFF: an @attribute line cannot be read.")
    rows = content["data"][:: source.read_every]
    if is_sparse:  # an omitted value is 0, or a nominal attribute's first declared value
        absent = [0.0 if line["number"] else _unquoted(line["first"] or "") for line in attributes]
        rows = [[row.get(index, value) for index, value in enumerate(absent)] for row in rows]
    names = distinct_names([_unquoted(line["name"]) for line in attributes])
    types = [pl.Float64 if line["number"] else pl.String for line in attributes]
    cells = pl.DataFrame(rows, dict(zip(names, types, strict=True)), orient="row", strict=False)
    return RawTable(file.name, cells, label=names[-1])


def _unquoted(word: str) -> str:
    return word.strip().strip("'\"")
