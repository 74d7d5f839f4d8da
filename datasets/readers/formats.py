"""The registry of input formats: how each is recognised, its reader, and the options that it accepts."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from baserate.datasets.dataset import Dataset
from baserate.datasets.flows.reader import read_flows
from baserate.datasets.readers.android.apps import is_apps, read_apps
from baserate.datasets.readers.android.monthly import is_monthly_apps, read_monthly_apps
from baserate.datasets.readers.code.gadgets import is_gadgets, read_gadgets
from baserate.datasets.readers.code.programs import is_programs, read_programs
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.packets.capture import holds_capture, read_capture
from baserate.datasets.readers.tables.reader import read_table
from baserate.datasets.source import Source

TABLE_OPTIONS = ("more", "label", "benign", "unlabelled", "columns", "score", "lower_is_attack", "attacks")
CAPTURE_OPTIONS = ("more", "read_every", "label", "benign", "labels", "attack_from", "attacks")


@dataclass(frozen=True)
class Format[Input]:
    name: str
    recognises: Callable[[Input, Source], bool]
    reader: Callable[[Input, Source], Dataset]
    options: tuple[str, ...]  # the fields of Source that the reader accepts; setting any other is an error

    def read(self, data: Input, source: Source) -> Dataset:
        source.refuse_all_but(self.options, self.name)
        return self.reader(data, source)


# Formats with many rows per file, recognised by content. The first match is used.
FILE_FORMATS: tuple[Format[list[InputFile]], ...] = (
    Format(
        "a capture",
        lambda files, source: source.flows and holds_capture(files, source),
        read_flows,
        (*CAPTURE_OPTIONS, "flows", "columns", "unlabelled"),
    ),
    Format("a capture", holds_capture, read_capture, CAPTURE_OPTIONS),
    Format(
        "a file of gadgets",
        lambda files, source: any(map(is_gadgets, files)),
        read_gadgets,
        ("more", "read_every", "benign"),
    ),
    Format("a set of apps", lambda files, source: is_monthly_apps(files), read_monthly_apps, ("more",)),
    Format(
        "a table",
        lambda files, source: True,
        read_table,
        (*TABLE_OPTIONS, "read_every", "labels"),
    ),
)
# Folders and archives with one file per row.
BUNDLE_FORMATS: tuple[Format[Path], ...] = (
    Format("a set of apps", lambda path, source: is_apps(path), read_apps, ("more", "labels")),
    Format("a set of programs", lambda path, source: is_programs(path), read_programs, ("read_every", "benign")),
)


def read_files(files: list[InputFile], source: Source) -> Dataset:
    return next(each for each in FILE_FORMATS if each.recognises(files, source)).read(files, source)


def bundle_format(path: Path, source: Source) -> Format[Path] | None:
    """Return the format of a folder or archive with one file per row, or None if it is not one."""
    return next((each for each in BUNDLE_FORMATS if each.recognises(path, source)), None)
