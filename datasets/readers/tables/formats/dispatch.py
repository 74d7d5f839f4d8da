"""From files to sheets of cells, each file by its format."""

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

# The first that recognises a text's start reads it. Any other text is CSV or its kin.
_TEXT_FORMATS = (
    (zeek.is_zeek, zeek.read_zeek),
    (json_lines.is_json, json_lines.read_json),
    (arff.is_arff, arff.read_arff),
    (svmlight.is_svmlight, svmlight.read_svmlight),
)


def read_members(members: list[InputFile], source: Source) -> Iterator[RawTable]:
    sizes = [member.size() / source.read_every for member in members]
    limits.check_memory(sum(sizes) + limits.PARSING_BYTES_PER_BYTE * max(sizes), source.name, source.read_every)
    for member in members:
        for sheet in _read_member(member, source):
            yield replace(sheet, folder=member.folder)


def _read_member(member: InputFile, source: Source) -> list[RawTable]:
    head = member.head()
    if head.startswith((detection.PARQUET, detection.ARROW, detection.ARROW_STREAM)):
        return [arrow.read_arrow(member, source)]
    if head.startswith((detection.ZIP, detection.OLD_EXCEL)):
        return packed.read_packed(member, source)
    if kind := detection.unread_format(head):
        raise InputError(f"{member.name} is {kind}")
    start = member.text_head()
    for recognises, read in _TEXT_FORMATS:
        if recognises(start):
            return [read(member, source)]
    return [read_delimited(member.name, lambda: member.pieces(source.read_every), source.label)]
