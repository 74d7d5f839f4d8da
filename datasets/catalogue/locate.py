"""Finding a catalogue entry's files under the data folder, without writing anything there."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from baserate.datasets.catalogue.entries import CATALOGUE, CICIDS2017_IMPROVED, CatalogueEntry
from baserate.datasets.common.paths import downloads_folder, shared_folders
from baserate.datasets.errors import InputError
from baserate.datasets.readers.files import InputFile, archive_members, walk

SEARCH_DEPTH = 5
_CATALOGUE_FILES = {
    variant.file.casefold() for entry in CATALOGUE.values() for variants in entry.files for variant in variants
}


class MissingDatasetError(InputError):
    """A catalogue entry's files are not on this machine."""

    def __init__(self, entry: CatalogueEntry, absent: list[str]) -> None:
        if entry.release.downloads:
            advice = f"Download it with `baserate fetch {entry.name}`, or name"
        else:
            advice = f"Get it from {entry.release.homepage} and name"
        super().__init__(
            f"{entry.name} is not here ({absent[0]} was not found). {advice} the folder that holds it with --data-dir."
        )
        self.entry = entry


class DataDirectory:
    """An index of the catalogue's files on this machine, including those in zips. It scans the folders once."""

    def __init__(self, data_dir: str | None) -> None:
        data_dir = data_dir or os.environ.get("BASERATE_DATA")
        self._copies: dict[str, list[InputFile]] = defaultdict(list)
        if data_dir:
            if not Path(data_dir).expanduser().is_dir():
                raise InputError(f"The data folder {data_dir} does not exist.")
            self._add(Path(data_dir).expanduser())
        for shared in shared_folders("data"):
            if not shared.parent.is_dir():
                raise InputError(f"The shared folder {shared.parent} does not exist.")
        for folder in (*shared_folders("data"), downloads_folder()):
            self._add(folder)

    def _add(self, folder: Path) -> None:
        for path in walk(folder, SEARCH_DEPTH):
            with suppress(InputError):  # an unrelated, damaged zip must not stop the search
                search_inside = path.suffix.lower() == ".zip" and path.name.casefold() not in _CATALOGUE_FILES
                for file in archive_members(path) if search_inside else [InputFile(path)]:
                    if file.name.casefold() in _CATALOGUE_FILES:
                        self._copies[file.name.casefold()].append(file)

    def has(self, entry: CatalogueEntry) -> bool:
        try:
            self.members(entry)
        except MissingDatasetError:
            return False
        return True

    def members(self, entry: CatalogueEntry) -> list[InputFile]:
        """Return the best available copy of each of the entry's files, or raise Missing."""
        found, absent = [], []
        for variants in entry.files:
            for variant in variants:
                if copies := self._usable_copies(entry, variant.file):
                    found.append(copies)
                    break
            else:
                absent.append(variants[-1].file)
        if absent and not (found and entry.release.allows_missing_files):
            raise MissingDatasetError(entry, absent)
        # Take the largest copy: it is the complete one and, if both layouts are here, the one with timestamps.
        return [max(copies, key=InputFile.size) for copies in found]

    def _usable_copies(self, entry: CatalogueEntry, file: str) -> list[InputFile]:
        copies = self._copies.get(file.casefold(), [])
        if entry.release is CICIDS2017_IMPROVED:  # monday.csv is a common name, so check the header too
            return [copy for copy in copies if b"attempted" in copy.head().lower()]
        return copies
