"""What every study is made of. Its command, its screen and its Python call all follow from a Study. Light to import."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, Literal

from baserate.datasets.common.options import Option
from baserate.datasets.errors import InputError, unknown_name_error
from baserate.datasets.kinds import Kind
from baserate.datasets.source import Source
from baserate.engine.core.imports import import_object
from baserate.engine.views.citations import ARP
from baserate.engine.views.values import Prose, View
lazy from baserate.datasets.dataset import Dataset
lazy from baserate.datasets.load import load

# Each has a folder beside this module.
STUDIES = ("dhooge", "mirai", "vuldeepecker", "authorship", "android", "label-noise", "ageing")


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    help: str  # the command's help; it says what PATH may be
    outcome: str  # one line on what reproduces and what does not, which its page in the docs opens with too
    options: tuple[Option, ...]  # each is also a live control on the screen
    # Reads the data, in the caller's process: a worker on a cluster may not see the user's files.
    load_data: Callable[[Source], Any] = lambda source: None
    kinds: tuple[Kind, ...] = ()  # of dataset that it can take from the explorer
    needs_times: bool = False
    citation: str = ARP
    # Most studies run in one worker, as `pages(settings, data)`. A grid of independent fits is spread over all
    # workers by `pages(settings, executor, stop, stored_only)`, and its screen waits for a key before it starts.
    is_grid: bool = False

    def takes(self, dataset: Dataset) -> bool:
        """Whether it can run on the explorer's data."""
        return dataset.kind in self.kinds and bool(dataset.time_column or not self.needs_times)

    def opening(self, source: Source) -> list[Prose]:
        """Return the outcome as a view. On other data it would read as a finding about that."""
        return [] if source.name and not self.is_grid else [Prose("", [self.outcome])]

    @property
    def package(self) -> str:
        return _package(self.name)

    @property
    def defaults(self) -> dict[str, Any]:
        return {option.name: option.param.default for option in self.options}


@dataclass(frozen=True)
class StudySettings:
    source: Source  # its name is "" if the user gave no path
    options: Mapping[str, Any]  # a value for each, by name


@dataclass(frozen=True)
class ReportedValue:
    """One of our figures beside the published one, for JSON."""

    name: str
    ours: float | None
    published: float | None
    data: Literal["real", "partial", "published", "simulated"]
    details: Mapping[str, Any] = field(default_factory=dict)  # further JSON keys


@dataclass(frozen=True)
class Page:
    """One tab. A later page with the same title replaces it, so that slow work can fill it in."""

    title: str
    views: Sequence[View]
    figures: Sequence[ReportedValue] = ()
    is_printed: bool = True  # a long list is only on the screen and in exports


@dataclass(frozen=True)
class StudyStatus:
    """How far a grid has got."""

    progress: str
    note: str  # what the figures can be compared with
    is_complete: bool


@dataclass(frozen=True)
class StudyReport:
    """For a study whose output is not simply its pages in order."""

    printed: Sequence[View]
    exported: Sequence[View]
    summary: Mapping[str, Any]  # further JSON keys


def find_study(name: str) -> Study:
    if name not in STUDIES:
        raise unknown_name_error("study", str(name), STUDIES)
    return import_object(f"{_package(name)}.study:STUDY")


def _package(name: str) -> str:
    return f"baserate.engine.studies.{name.replace('-', '_')}"


def load_dataset(source: Source, default_name: str, kinds: Sequence[Kind] = (), wanted: str = "") -> Dataset:
    """Read the source, or the named dataset if no path was given. `wanted` describes the kinds, for an error."""
    dataset = load(source if source.name else replace(source, name=default_name))
    if kinds and dataset.kind not in kinds:
        raise InputError(f"{dataset.name} holds {dataset.kind.name}, not {wanted}.")
    return dataset


def mean_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
