"""Which reader takes which files, and which options."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from baserate.datasets.dataset import Dataset
from baserate.datasets.readers.android.apps import is_apps, read_apps
from baserate.datasets.readers.code.gadgets import is_gadgets, read_gadgets
from baserate.datasets.readers.code.programs import is_programs, read_programs
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.packets.capture import is_capture, read_capture
from baserate.datasets.readers.tables.reader import read_table
from baserate.datasets.source import Source

Input = TypeVar("Input")
TABLE_OPTIONS = ("more", "label", "benign", "unlabelled", "columns", "score", "lower_is_attack")


@dataclass(frozen=True)
class Format(Generic[Input]):
    name: str
    recognises: Callable[[Input, Source], bool]
    reader: Callable[[Input, Source], Dataset]
    options: tuple[str, ...]  # the fields of Source that the reader heeds; any other is refused

    def read(self, given: Input, source: Source) -> Dataset:
        source.refuse_all_but(self.options, self.name)
        return self.reader(given, source)


# Files that hold many rows each, known by their content.
FILE_FORMATS: tuple[Format[list[InputFile]], ...] = (
    Format(
        "a capture",
        lambda members, source: any(is_capture(member, source.label) for member in members),
        read_capture,
        ("more", "read_every", "label", "benign", "labels", "attack_from"),
    ),
    Format(
        "a file of gadgets",
        lambda members, source: any(map(is_gadgets, members)),
        read_gadgets,
        ("more", "read_every", "benign"),
    ),
    Format(
        "a table",
        lambda members, source: True,
        read_table,
        (*TABLE_OPTIONS, "read_every", "labels"),
    ),
)
# Folders and archives with one file a row.
BUNDLE_FORMATS: tuple[Format[Path], ...] = (
    Format("a set of apps", lambda path, source: is_apps(path), read_apps, ("more", "labels")),
    Format("a set of programs", lambda path, source: is_programs(path), read_programs, ("read_every", "benign")),
)


def read_files(members: list[InputFile], source: Source) -> Dataset:
    return next(each for each in FILE_FORMATS if each.recognises(members, source)).read(members, source)


def bundle_format(path: Path, source: Source) -> Format[Path] | None:
    return next((each for each in BUNDLE_FORMATS if each.recognises(path, source)), None)
