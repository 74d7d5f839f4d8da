"""Running any study through an executor, and collecting what it yields. Light to import."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.source import Source
from baserate.engine.core.imports import import_object
from baserate.engine.studies.study import Page, ReportedValue, Study, StudyReport, StudySettings, StudyStatus
from baserate.engine.views.values import View
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.protocol import Progress, StopRequest, Task
lazy from baserate.engine.views.reproduce import CommandContext, source_arguments

StudyEvent = Progress | Page | StudyStatus | StudyReport


class StudyRunner:
    """Reads a study's data once, however often its options change."""

    def __init__(self, study: Study, executor: Executor) -> None:
        self._study, self._executor = study, executor
        self._data: dict[Source, Any] = {}

    def run(
        self, settings: StudySettings, stop: StopRequest | None = None, *, stored_only: bool = False
    ) -> Iterator[StudyEvent]:
        """With `stored_only`, a grid shows the fits that are stored and starts none."""
        study, pages = self._study, f"{self._study.package}.run:pages"
        self._executor.start()
        if study.is_grid:
            yield from import_object(pages)(settings, self._executor, stop, stored_only)
            return
        if settings.source not in self._data:
            self._data = {settings.source: study.load_data(settings.source)}
        arguments = {"settings": settings, "data": self._data[settings.source]}
        task = Task(pages, arguments, is_generator=True, is_large=True, affinity=study.name)
        yield from self._executor.stream(task, stop)


@dataclass
class StudyState:
    """The latest of everything that a study has yielded."""

    study: Study
    settings: StudySettings
    pages: dict[str, Page] = field(default_factory=dict)
    status: StudyStatus | None = None
    report: StudyReport | None = None

    def update(self, event: StudyEvent) -> None:
        match event:
            case Page():
                self.pages[event.title] = event
            case StudyStatus():
                self.status = event
            case StudyReport():
                self.report = event

    @property
    def figures(self) -> list[ReportedValue]:
        return [figure for page in self.pages.values() for figure in page.figures]

    @property
    def printed_views(self) -> Sequence[View]:
        views = [view for page in self.pages.values() if page.is_printed for view in page.views]
        return [*self.study.opening(self.settings.source), *(self.report.printed if self.report else views)]

    @property
    def exported_views(self) -> Sequence[View]:
        return self.report.exported if self.report else [view for page in self.pages.values() for view in page.views]

    def summary(self) -> dict[str, Any]:
        return {
            "study": self.study.name,
            "citation": self.study.citation,
            "outcome": self.study.outcome,
            "settings": json.loads(json.dumps(dict(self.settings.options))),  # tuples become lists
            "figures": list(map(_figure_to_json, self.figures)),
            **(self.report.summary if self.report else {}),
        }

    def export_context(self) -> CommandContext:
        """Return the command that repeats the study, and the data that an export must never replace."""
        source, values = self.settings.source, self.settings.options
        arguments = [argument for option in self.study.options for argument in option.arguments(values[option.name])]
        # With no path, a study reads a named dataset. A grid's path is the folder that holds them.
        data_dir = source.name if self.study.is_grid and source.name else source.data_dir
        named_data = [replace(source, name=name, data_dir=data_dir) for name in CATALOGUE]
        sources = [source] if source.name and not self.study.is_grid else named_data
        return CommandContext(["study", self.study.name, *source_arguments(source), *arguments], sources)


def _figure_to_json(figure: ReportedValue) -> dict[str, Any]:
    return {
        "name": figure.name,
        "ours": figure.ours,
        "published": figure.published,
        "data": figure.data,
        **figure.details,
    }
