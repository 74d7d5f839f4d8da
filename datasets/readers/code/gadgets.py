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


def is_gadgets(file: InputFile) -> bool:
    """Return whether the start of the file looks like a gadget record."""
    head = _normalised_text(file.text_head()).lstrip()
    header = _HEADER.fullmatch(head.partition("\n")[0])
    # The first gadget may be longer than `head`, so a header that names a source file is enough.
    return bool(_RECORD_END.search(head) or (header and _SOURCE_FILE.search(header["program"])))


def read_gadgets(files: list[InputFile], source: Source) -> Dataset:
    if source.benign not in (None, CLASSES[0]):
        raise InputError("Gadgets have fixed labels (0 is safe, 1 is vulnerable). Leave out --benign.")
    by_file = [list(islice(_read_records(file), 0, None, source.read_every)) for file in files]
    programs, kinds, codes, labels = zip(*(record for records in by_file for record in records), strict=True)
    # Many gadgets are duplicates, so each distinct one is tokenised once.
    index_of_code = {code: index for index, code in enumerate(dict.fromkeys(codes))}
    tokens = pl.Series(symbolised(index_of_code)).gather([index_of_code[code] for code in codes])
    return Dataset(
        table=pl.DataFrame({"program": programs, "kind": kinds, "code": codes, "tokens": tokens}),
        roles={"program": "identifier", "kind": "identifier", "code": "metadata", "tokens": "feature"},
        labels=np.array(labels, np.int16),
        classes=CLASSES,
        benign=CLASSES[0],
        files=tuple(File(file.name, len(records)) for file, records in zip(files, by_file, strict=True)),
        kind=GADGETS,
        skipped={"empty": 0, "header": 0, "unlabelled": 0},
        decisions={"layout": "VulDeePecker code gadgets", "label": "the 0 or 1 after the code", "benign": CLASSES[0]},
    )


def _normalised_text(data: bytes) -> str:
    """Decode the data, normalise its line ends, and strip each line."""
    return b"\n".join(map(bytes.strip, as_utf8(data).splitlines())).decode()


def _read_records(file: InputFile) -> Iterator[Record]:
    with file.open() as stream:
        # A gzip file's recorded size can be wrong, so the read is limited too.
        data = stream.read(MAX_FILE_BYTES + 1) if file.size() <= MAX_FILE_BYTES else b""
    limits.check_limit(MAX_FILE_BYTES, len(data) or file.size(), f"bytes of gadgets in {file.name}")
    text = _normalised_text(data) + "\n"
    dashes = _DASHES.search(text)
    if not dashes:
        raise InputError(f"{file.name} holds no gadget. Each must end in a label and a line of dashes.")
    line = 1
    # Split only on the file's own separator: four published gadgets have a shorter line of dashes in their code.
    for block in text.split(f"\n{dashes[0]}\n"):
        if record := block.strip():
            blank_lines = len(block) - len(block.lstrip())
            yield _parse_record(record, f"{file.name}, line {line + blank_lines:,}")
        line += block.count("\n") + 2


def _parse_record(record: str, location: str) -> Record:
    limits.check_limit(MAX_GADGET_CHARACTERS, len(record), f"characters in the gadget at {location}")
    first, _, rest = record.partition("\n")
    code, _, label = rest.rpartition("\n")
    header = _HEADER.fullmatch(first[:2000])
    if not header:
        raise InputError(f"{location}: a gadget starts with its number, path, kind and line, not {first[:60]!r}.")
    if label not in ("0", "1"):
        raise InputError(f"{location}: this gadget ends in {label[:60]!r} instead of a label (0 or 1).")
    return header["program"], header["kind"], code.strip(), int(label)
