"""Detecting each file's format and reading it as raw tables."""

from collections.abc import Iterator
from dataclasses import replace

from baserate.datasets.common import limits
from baserate.datasets.errors import InputError
from baserate.datasets.readers import detection
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.tables.formats import arff, arrow, json_lines, packed, svmlight, zeek
from baserate.datasets.readers.tables.formats.delimited import read_delimited
from baserate.datasets.readers.tables.raw_table import RawTable
from baserate.datasets.source import Source

# (recogniser, reader) pairs, tried in order. Any other text is read as delimited, such as CSV.
_TEXT_FORMATS = (
    (zeek.is_zeek, zeek.read_zeek),
    (json_lines.is_json, json_lines.read_json),
    (arff.is_arff, arff.read_arff),
    (svmlight.is_svmlight, svmlight.read_svmlight),
)


def read_raw_tables(files: list[InputFile], source: Source) -> Iterator[RawTable]:
    """Yield the raw tables one at a time, each after checking that it will fit in memory."""
    for file in files:
        for raw in _read_file(file, source):
            yield replace(raw, folder=file.folder)


def _read_file(file: InputFile, source: Source) -> list[RawTable]:
    def check_memory(bytes_per_byte: float) -> None:
        limits.check_memory(bytes_per_byte * file.size() / source.read_every, source.name, source.read_every)

    head = file.head()
    if head.startswith((detection.PARQUET, detection.ARROW, detection.ARROW_STREAM)):
        check_memory(1)
        return [arrow.read_arrow(file, source)]
    if head.startswith((detection.ZIP, detection.OLD_EXCEL)):
        check_memory(limits.PARSING_BYTES_PER_BYTE)
        return packed.read_packed(file, source)
    if description := detection.describe_unsupported(head):
        raise InputError(f"{file.name} is {description}")
    start = file.text_head()
    for recognises, read in _TEXT_FORMATS:
        if recognises(start):
            check_memory(limits.PARSING_BYTES_PER_BYTE)
            return [read(file, source)]
    return [read_delimited(file.name, lambda: file.chunks(source.read_every), source.label, check_memory)]
