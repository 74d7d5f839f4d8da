"""Reading the svmlight (LIBSVM) format: a label, then index:value for each non-zero value."""

import io
import re

import numpy as np
import polars as pl
lazy from sklearn.datasets import load_svmlight_file

from baserate.datasets.common import limits
from baserate.datasets.errors import InputError
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.tables.raw_table import RawTable
from baserate.datasets.source import Source

_LINE = re.compile(rb"^[+-]?[\d.]+[ \t]+(qid:\d+[ \t]+)?\d+:[-+\d.eE]+([ \t]+\d+:|[ \t]*(#|\r?$))", re.MULTILINE)
_OTHER_LINE = re.compile(rb"^[ \t]*[^-+\d#\s]", re.MULTILINE)


def is_svmlight(start: bytes) -> bool:
    return bool(_LINE.search(start)) and not _OTHER_LINE.search(start)


def read_svmlight(file: InputFile, source: Source) -> RawTable:
    text = file.text(source.read_every)
    try:
        X, y = load_svmlight_file(io.BytesIO(text), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{file.name} is not valid svmlight: {str(error)[:200]}") from error
    used, columns = np.unique(X.indices, return_inverse=True)
    limits.check_limit(limits.MAX_COLUMNS, len(used), f"features in {file.name}")
    limits.check_memory(16 * len(used) * len(y), source.name, source.read_every)
    values = np.zeros((len(used), len(y)))
    values[columns, np.repeat(np.arange(len(y)), np.diff(X.indptr))] = X.data
    is_signed = set(np.unique(y)) == {-1, 1}
    label = pl.Series("label", np.where(y > 0, "+1", "-1") if is_signed else y)
    cells = pl.DataFrame(
        [label, *(pl.Series(f"feature {index}", row) for index, row in zip(used, values, strict=True))]
    )
    return RawTable(file.name, cells, benign="-1" if is_signed else None, omits_empty_columns=True, absent_value=0.0)
