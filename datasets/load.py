"""Loading a Source as a Dataset, through the cache."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from baserate.datasets import cache
from baserate.datasets.catalogue.entries import CATALOGUE, CICIDS2017_IMPROVED, lookup
from baserate.datasets.catalogue.locate import DataDirectory
from baserate.datasets.common.hashing import digest, file_digest, path_digest, reader_version
from baserate.datasets.common.paths import remove_stale_temp_files, shared_folders
from baserate.datasets.common.progress import report
from baserate.datasets.common.threads import on_threads
from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError, unknown_name_error
from baserate.datasets.pairs import read_pair
from baserate.datasets.readers.files import InputFile, input_files_at, unreadable_error
from baserate.datasets.readers.formats import TABLE_OPTIONS, Format, bundle_format, read_files
from baserate.datasets.readers.frames import as_polars, frame_digest, frame_library
from baserate.datasets.readers.packets.capture import holds_capture
from baserate.datasets.readers.schedule.lines import schedule_path
from baserate.datasets.readers.tables.raw_table import RawTable
from baserate.datasets.readers.tables.reader import build_dataset
from baserate.datasets.source import Source, as_source
lazy from baserate.datasets.simulator.app_years import simulate_app_years
lazy from baserate.datasets.simulator.market import simulate_market
lazy from baserate.datasets.simulator.week import simulate_files

FRAME_PREFIX = "DataFrame:"  # with its hash, this is the name of a Source that was a DataFrame
_SIMULATED_APPS = ("demo/apps", "demo/app-years")
# Stored results find their data by its fingerprint. So it always holds these keys, as it did in format 1,
# and holds any other option only where that is set.
_FINGERPRINT_KEYS = (
    "name",
    "data_dir",
    "more",
    "label",
    "benign",
    "dates",
    "decimal",
    "columns",
    "score",
    "read_every",
    "labels",
    "attack_from",
)


def load(source: Source | str | Path) -> Dataset:
    """Read a dataset's name, a path or a Source. Bad data or options raise InputError."""
    source = as_source(source)
    entry = lookup(source.name)
    try:
        report(f"Reading {source.name}")
        if any(map(_is_simulated, (source.name, *source.more))):
            return _simulated(source)
        if is_frame(source):
            return _from_frame(source, None)
        if entry and entry.attack_from and source.attack_from is None and not (source.labels or source.attacks):
            source = replace(source, attack_from=entry.attack_from)
        found = _find(source)
        return _from_files(found, source) if isinstance(found, list) else _from_bundle(*found, source)
    except OSError as error:
        raise unreadable_error(error, source.name) from error
    finally:
        report("")


def load_pair(
    data: Source, test_on: Source | None, read: Callable[[Source], Dataset] = load
) -> tuple[Dataset, Dataset | None]:
    """Read an experiment's data, and the other data that it is tested on."""
    if test_on is None:
        return read(data), None
    return read_pair(data, test_on, read, lambda source: bool(capture_files(source)))


class Loader:
    """Reads each source once, so that all jobs on it share one Dataset."""

    def __init__(self, known: dict[Source, Dataset] | None = None) -> None:
        self.datasets = known or {}
        self._frames: dict[str, pl.DataFrame] = {}
        self.being_read: Source | None = None  # still set after an error

    def read(self, source: Source) -> Dataset:
        if source not in self.datasets:
            self.being_read = source
            table = self._frames.get(source.name)
            self.datasets[source] = load(source) if table is None else _from_frame(source, table)
        self.being_read = None
        return self.datasets[source]

    def source_of(self, data: object) -> Source:
        """Return the checked Source for a name, a path, a Source or a DataFrame."""
        source = data if isinstance(data, Source) else Source(data)  # type: ignore[arg-type]
        if not frame_library(source.name):
            return as_source(data)
        table = as_polars(source.name)
        name = f"{FRAME_PREFIX}{frame_digest(table)}"
        self._frames[name] = table
        return as_source(replace(source, name=name))


def _from_frame(source: Source, table: pl.DataFrame | None) -> Dataset:
    """Read a DataFrame. Without `table` only the cache can have it, as when a stored result is opened."""
    source.refuse_all_but(set(TABLE_OPTIONS) - {"more"}, "a DataFrame")

    def parse() -> Dataset:
        if table is None:
            raise InputError("This data was a DataFrame, and is no longer in the cache. Run it from Python again.")
        return build_dataset([RawTable("The DataFrame", table)], source)

    key = digest(source.name, _options(source))
    return _cached(key, key, data_name(source), parse, ())


def is_frame(source: Source) -> bool:
    return source.name.startswith(FRAME_PREFIX)


def _find(source: Source) -> list[InputFile] | tuple[Path, Format[Path]]:
    """Return the files to read. For a folder or archive with one file a row, return its path and its format."""
    found = _locate(source.name, source.data_dir)
    path = found if isinstance(found, Path) else found[0].path
    is_on_disk = isinstance(found, Path) or not found[0].inner
    if is_on_disk and (bundle := bundle_format(path, source)):
        return path, bundle
    places = [found, *(_locate(name, source.data_dir) for name in source.more)]
    return [file for place in places for file in (input_files_at(place, source) if isinstance(place, Path) else place)]


def capture_files(source: Source) -> list[InputFile]:
    """Return the source's files if they are or include a capture, and otherwise none."""
    if is_frame(source) or _is_simulated(source.name):
        return []
    try:
        found = _find(source)
    except OSError as error:
        raise unreadable_error(error, source.name) from error
    return found if isinstance(found, list) and holds_capture(found, source) else []


def is_input(path: Path, source: Source) -> bool:
    """Whether the file exists and is read for this source, under whatever name or link."""
    if any(map(_is_simulated, (source.name, *source.more))):
        return False
    inputs = [Path(name).expanduser() for name in (source.name, *source.more, source.labels, source.attacks) if name]
    with suppress(InputError, OSError):
        found = _find(source)
        if isinstance(found, list):
            inputs += [file.path for file in found]
        elif path.is_file() and path.resolve().is_relative_to(found[0].resolve()):
            return True
        else:
            inputs.append(found[0])
    return any(os.path.exists(path) and os.path.exists(each) and path.samefile(each) for each in inputs)  # noqa: PTH110


def _locate(name: str, data_dir: str | None) -> Path | list[InputFile]:
    path = Path(name).expanduser()
    if entry := lookup(name):
        try:
            return DataDirectory(data_dir).members(entry)
        except InputError:
            if not path.exists():  # a folder may be called like a named dataset, such as nsl-kdd
                raise
    if name and path.exists():
        return path
    family = name.casefold().partition("/")[0]
    if not path.suffix and (known := [each for each in CATALOGUE if each.partition("/")[0] == family]):
        raise unknown_name_error("dataset", name, known)
    raise InputError(f"{name!r} is not a file, a folder or a name that `baserate datasets` lists.")


def _options(source: Source) -> dict[str, object]:
    labels = source.labels and path_digest(Path(source.labels).expanduser())
    attacks = source.attacks and file_digest(schedule_path(source.attacks))
    options = replace(source, name="", data_dir=None, more=(), labels=labels, attacks=attacks).to_json()
    defaults = Source("").to_json()
    return {name: value for name, value in options.items() if name in _FINGERPRINT_KEYS or value != defaults.get(name)}


def data_name(source: Source) -> str:
    """Return what the source's dataset is called."""
    if is_frame(source):
        return f"DataFrame {source.name.removeprefix(FRAME_PREFIX)[:6]}"
    names = (name.casefold() if lookup(name) else Path(name).resolve().name for name in (source.name, *source.more))
    return " + ".join(names)


def _is_simulated(name: str) -> bool:
    return bool((entry := lookup(name)) and entry.release.simulated)


def _simulated(source: Source) -> Dataset:
    names = [name.casefold() for name in (source.name, *source.more)]
    if not all(map(_is_simulated, names)):
        raise InputError("Simulated and real data do not make one dataset. To test on one of them, use --test-on.")
    if any(name in _SIMULATED_APPS for name in names):
        source.refuse_all_but((), "simulated")
    source.refuse_all_but(TABLE_OPTIONS, "simulated")

    def simulate() -> Dataset:
        if names == ["demo/apps"]:
            return simulate_market()
        if names == ["demo/app-years"]:
            return simulate_app_years()
        raw_tables = (raw_table for name in names for raw_table in simulate_files(name.removeprefix("demo/")))
        return replace(build_dataset(raw_tables, source), provenance="simulated")

    key = digest(names, _options(source))
    return _cached(key, digest(key, reader_version()), data_name(source), simulate, ())


def _from_files(files: list[InputFile], source: Source) -> Dataset:
    def fingerprint() -> str:
        contents = on_threads(file_digest, dict.fromkeys(file.path for file in files))
        return digest(contents, [file.name for file in files], _options(source))

    def parse() -> Dataset:
        dataset = read_files(files, source)
        if [file.changed_at() for file in files] != changed_at:
            raise InputError(f"{source.name} changed while it was being read. Try again.")
        return _marked_if_partial(dataset, source)

    changed_at = [file.changed_at() for file in files]
    key = digest([(str(file.path.resolve()), file.inner) for file in files], _options(source))
    return _cached(key, fingerprint(), data_name(source), parse, list(dict.fromkeys(file.path for file in files)))


def _from_bundle(path: Path, bundle: Format[Path], source: Source) -> Dataset:
    paths = [path, *(Path(name).expanduser() for name in source.more)]
    key = digest([str(each.resolve()) for each in paths], _options(source))
    fingerprint = digest(list(map(path_digest, paths)), _options(source))
    return _cached(
        key, fingerprint, data_name(source), lambda: _marked_if_partial(bundle.read(path, source), source), paths
    )


def _cached(key: str, fingerprint: str, name: str, make: Callable[[], Dataset], sources: Sequence[Path]) -> Dataset:
    path = cache.path_for(key)
    for copy in (path, *(folder / path.name for folder in shared_folders("cache"))):
        if (dataset := cache.read(copy, fingerprint)) is not None:
            cache.mark_used(path)
            remove_stale_temp_files()
            return replace(dataset, name=name)
    dataset = replace(make(), name=name, fingerprint=fingerprint)
    try:
        report("Writing the cache")
        cache.prune(kept=path)  # first, to make room
        cache.write(dataset, path, sources)
        cache.prune(kept=path)
    except OSError as error:
        return replace(dataset, decisions=dataset.decisions | {"cache": f"not written: {error.strerror}"})
    return cache.read(path, fingerprint, verify=False) or dataset


def _marked_if_partial(dataset: Dataset, source: Source) -> Dataset:
    """Mark the dataset as partial if rows were skipped, or if a file has a published name but other counts."""
    if source.read_every > 1:
        why = f"one row in {source.read_every} was read"
        return replace(dataset, provenance="partial", decisions=dataset.decisions | {"partial": why})
    published = [
        form
        for entry in CATALOGUE.values()
        if entry.release is not CICIDS2017_IMPROVED or "Attempted Category" in dataset.roles
        for forms in entry.files
        for form in forms
    ]
    start = 0
    for file in dataset.files:
        tally = np.bincount(dataset.labels[start : start + file.rows])
        counts = {dataset.classes[code]: int(tally[code]) for code in np.flatnonzero(tally)}
        start += file.rows
        forms = [form for form in published if form.file.casefold() == file.name.casefold()]
        if forms and not any(form.rows == file.rows and form.counts in (None, counts) for form in forms):
            same_rows = file.rows == forms[0].rows
            found = "other class counts than" if same_rows else f"{file.rows:,} rows, not"
            why = f"{file.name} has {found} the published {forms[0].rows:,}"
            return replace(dataset, provenance="partial", decisions=dataset.decisions | {"partial": why})
    return dataset
