"""VulDeePecker's code gadgets. A record is a header (`id path kind line`), code, a 0 or 1, and a line of dashes."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.dataset import Dataset, File
from baserate.datasets.errors import InputError
from baserate.datasets.kinds import GADGETS
from baserate.datasets.readers.code.tokens import symbolised
from baserate.datasets.readers.detection import as_utf8
from baserate.datasets.readers.files import InputFile
from baserate.datasets.source import Source

CLASSES = ("safe", "vulnerable")
MAX_FILE_BYTES = 10**9
MAX_GADGET_CHARACTERS = 10**6
_HEADER = re.compile(r"\d+\s+(?P<program>\S.{0,1000}?)\s+(?P<kind>\S+)\s+\d+")
_DASHES = re.compile(r"^-{10,}$", re.MULTILINE)
_RECORD_END = re.compile(r"^[01]\n+-{10,}$", re.MULTILINE)
_SOURCE_FILE = re.compile(r"\.(c|cc|cpp|cxx|h|hpp)$", re.IGNORECASE)

Record = tuple[str, str, str, int]  # program, kind, code, label


def is_gadgets(member: InputFile) -> bool:
    head = _text(member.text_head()).lstrip()
    header = _HEADER.fullmatch(head.partition("\n")[0])
    # The first gadget may be longer than the head, so its header alone can decide.
    return bool(_RECORD_END.search(head) or (header and _SOURCE_FILE.search(header["program"])))


def read_gadgets(members: list[InputFile], source: Source) -> Dataset:
    if source.benign not in (None, CLASSES[0]):
        raise InputError("Gadgets carry their own labels, 0 for safe and 1 for vulnerable: drop --benign.")
    files = [list(islice(_records(member), 0, None, source.read_every)) for member in members]
    programs, kinds, codes, labels = zip(*(record for file in files for record in file), strict=True)
    place = {code: index for index, code in enumerate(dict.fromkeys(codes))}
    tokens = pl.Series(symbolised(place)).gather([place[code] for code in codes])
    return Dataset(
        table=pl.DataFrame({"program": programs, "kind": kinds, "code": codes, "tokens": tokens}),
        roles={"program": "identifier", "kind": "identifier", "code": "metadata", "tokens": "feature"},
        labels=np.array(labels, np.int16),
        classes=CLASSES,
        benign=CLASSES[0],
        files=tuple(File(member.name, len(file)) for member, file in zip(members, files, strict=True)),
        kind=GADGETS,
        skipped={"empty": 0, "header": 0, "unlabelled": 0},
        decisions={"layout": "VulDeePecker code gadgets", "label": "the 0 or 1 after the code", "benign": CLASSES[0]},
    )


def _text(data: bytes) -> str:
    """With one kind of line end, and no blanks around a line."""
    return b"\n".join(map(bytes.strip, as_utf8(data).splitlines())).decode()


def _records(member: InputFile) -> Iterator[Record]:
    with member.open() as file:
        # A gzip file's recorded size can be wrong, so what is read is bounded too.
        data = file.read(MAX_FILE_BYTES + 1) if member.size() <= MAX_FILE_BYTES else b""
    limits.refuse_past(MAX_FILE_BYTES, len(data) or member.size(), f"Bytes of gadgets in {member.name}")
    text = _text(data) + "\n"
    if not (dashes := _DASHES.search(text)):
        raise InputError(f"{member.name} holds no gadget: none ends in a label and a line of dashes.")
    line = 1
    # Only the file's own separator counts: four published gadgets hold a shorter line of dashes in their code.
    for block in text.split(f"\n{dashes[0]}\n"):
        if record := block.strip():
            yield _record(record, f"{member.name}, line {line + len(block) - len(block.lstrip()):,}")
        line += block.count("\n") + 2


def _record(record: str, where: str) -> Record:
    limits.refuse_past(MAX_GADGET_CHARACTERS, len(record), f"Characters in the gadget at {where}")
    first, _, rest = record.partition("\n")
    code, _, label = rest.rpartition("\n")
    if not (header := _HEADER.fullmatch(first[:2000])):
        raise InputError(f"{where}: a gadget starts with its number, path, kind and line, not {first[:60]!r}.")
    if label not in ("0", "1"):
        raise InputError(f"{where}: this gadget ends in {label[:60]!r}, where its label, 0 or 1, should be.")
    return header["program"], header["kind"], code.strip(), int(label)
