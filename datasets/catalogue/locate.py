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
_WANTED = {form.file.casefold() for entry in CATALOGUE.values() for forms in entry.files for form in forms}


class MissingDatasetError(InputError):
    """A catalogue entry whose files are not on this machine."""

    def __init__(self, entry: CatalogueEntry, absent: list[str]) -> None:
        fetch = f"Download it with `baserate fetch {entry.name}`, or name"
        by_hand = f"Get it from {entry.release.homepage} and name"
        super().__init__(
            f"{entry.name} is not here ({absent[0]} was not found). "
            f"{fetch if entry.release.downloads else by_hand} the folder that holds it with --data-dir."
        )
        self.entry = entry


class DataDirectory:
    """The catalogue's files that are here, loose or in zips, from one walk of the folders."""

    def __init__(self, data_dir: str | None) -> None:
        data_dir = data_dir or os.environ.get("BASERATE_DATA")
        self._copies: dict[str, list[InputFile]] = defaultdict(list)
        if data_dir:
            if not Path(data_dir).expanduser().is_dir():
                raise InputError(f"The data folder {data_dir} does not exist.")
            self._add(Path(data_dir).expanduser())
        for shared in shared_folders("data"):
            if not shared.parent.is_dir():
                raise InputError(f"There is no folder {shared.parent}, which was named as the shared one.")
        for folder in (*shared_folders("data"), downloads_folder()):
            self._add(folder)

    def _add(self, folder: Path) -> None:
        for path in walk(folder, SEARCH_DEPTH):
            with suppress(InputError):  # someone else's broken zip must not hide the data
                looks_inside = path.suffix.lower() == ".zip" and path.name.casefold() not in _WANTED
                for member in archive_members(path) if looks_inside else [InputFile(path)]:
                    if member.name.casefold() in _WANTED:
                        self._copies[member.name.casefold()].append(member)

    def has(self, entry: CatalogueEntry) -> bool:
        try:
            self.members(entry)
        except MissingDatasetError:
            return False
        return True

    def members(self, entry: CatalogueEntry) -> list[InputFile]:
        found, absent = [], []
        for forms in entry.files:
            copies = next(filter(None, (self._usable(entry, form.file) for form in forms)), None)
            if copies:
                found.append(copies)
            else:
                absent.append(forms[-1].file)
        if absent and not (found and entry.release.any_file_will_do):
            raise MissingDatasetError(entry, absent)
        # The largest copy is the whole one, and the one with times if both layouts are here.
        return [max(copies, key=InputFile.size) for copies in found]

    def _usable(self, entry: CatalogueEntry, file: str) -> list[InputFile]:
        copies = self._copies.get(file.casefold(), [])
        if entry.release is CICIDS2017_IMPROVED:  # anyone may have a monday.csv
            return [copy for copy in copies if b"attempted" in copy.head().lower()]
        return copies
