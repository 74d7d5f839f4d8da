"""Which reader takes which files."""

from collections.abc import Callable
from pathlib import Path

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.readers.apps import is_apps, read_apps
from baserate.datasets.readers.files import Member
from baserate.datasets.readers.gadgets import is_gadgets, read_gadgets
from baserate.datasets.readers.packets.capture import is_capture, read_capture
from baserate.datasets.readers.programs import is_programs, read_programs
from baserate.datasets.readers.table import assemble, read_members
from baserate.datasets.source import Source

FileReader = Callable[[list[Member], Source], Dataset]
BundleReader = Callable[[Path, Source], Dataset]

# Files that hold many rows each, known by their content. What is none of these is a table.
FILE_FORMATS: tuple[tuple[Callable[[Member], bool], FileReader], ...] = (
    (is_capture, read_capture),
    (is_gadgets, read_gadgets),
)
# Folders and archives with one file a row.
BUNDLE_FORMATS: tuple[tuple[Callable[[Path], bool], BundleReader], ...] = (
    (is_apps, read_apps),
    (is_programs, read_programs),
)


def read_files(members: list[Member], source: Source) -> Dataset:
    for recognises, read in FILE_FORMATS:
        if any(map(recognises, members)):
            return read(members, source)
    if source.labels or source.attack_from is not None:
        raise InputError(f"{members[0].name} is not a capture, so it must hold its own labels. See --label.")
    return assemble(read_members(members, source), source)


def bundle_reader(path: Path) -> BundleReader | None:
    return next((read for recognises, read in BUNDLE_FORMATS if recognises(path)), None)
