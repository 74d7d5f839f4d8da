"""From the arguments of `run` and `compare` to planned runs, and from those to their results."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from baserate.datasets.common.options import checked, fields_from, options_of
from baserate.datasets.errors import InputError
from baserate.datasets.load import Loader
from baserate.datasets.readers.frames import column_types, frame_library
from baserate.datasets.source import Source
from baserate.engine.core.choices import DATA
from baserate.engine.core.external_model import ExternalModel
from baserate.engine.models.registry import MODELS
from baserate.engine.reports.requests import Entry, RequestReader, at, check_param_names, choices_for, named_model
from baserate.engine.results.result import Result
from baserate.engine.workers.config import ExecutorConfig
from baserate.engine.workers.executor import Executor, InProcess
from baserate.engine.workers.fits import run_fits
from baserate.engine.workers.planning import PlannedRun, Planner, all_jobs
lazy from baserate.engine.pipeline.external.inspection import inspect_object

_EXECUTOR_OPTIONS = tuple(each.name for each in options_of(ExecutorConfig))


def settings_from[Settings](settings_class: type[Settings], options: Mapping[str, Any]) -> Settings:
    return checked(settings_class(**fields_from(settings_class, options)))


@contextmanager
def executor_for(options: Mapping[str, Any]) -> Iterator[Executor]:
    """Work runs in this process, unless it must be stopped at a time limit or sent to a cluster."""
    config = settings_from(ExecutorConfig, options)
    needs_workers = config.scheduler is not None or config.time_limit
    with closing(config.executor() if needs_workers else InProcess(config.jobs)) as executor:
        yield executor


def results_of(runs: Sequence[PlannedRun], executor: Executor, *, trust_external: bool = False) -> dict[str, Result]:
    events = run_fits(all_jobs(runs), executor, trust_external=trust_external)
    return {job.id: event for job, event in events if isinstance(event, Result)}


class Arguments:
    """Reads the data, models and options of one call."""

    def __init__(self, data: Any, options: Mapping[str, Any], *, allows_several: bool) -> None:
        self.loader = Loader()
        self._frame: Any = None  # the first that is given
        self._reader = RequestReader(self._source, self._model, allows_several=allows_several)
        given = {name: value for name, value in options.items() if name not in _EXECUTOR_OPTIONS}
        self._grid = given.pop("tune") if isinstance(given.get("tune"), Mapping) else None
        self._shared = self._reader.options(given) | self._reader.options({DATA: data})

    def plan_one(self, model: Any, scaler: str | None, params: Any, executor: Executor) -> PlannedRun:
        """Plan a single run. A list among its parameters is one value."""
        if params is not None:
            check_param_names(params)
        model = self._default_model() if model is None else model
        entry = self._entry(None, {"model": model})
        choices, deployment = choices_for(entry, self._shared)
        all_params = {choices.models[0]: {**(params or {}), **entry.params}}
        if twice := set(params or ()) & set(entry.params):
            raise InputError(f"{twice.pop()} is both set and tuned.")
        choices = replace(choices, scalers=() if scaler is None else (scaler,), params=all_params)
        return Planner(executor, self.loader).plan(choices, deployment)[0]

    def plan_several(self, models: Any, executor: Executor) -> list[PlannedRun]:
        named: list[tuple[str | None, Any]]
        if isinstance(models, Mapping):
            named = [(str(name), model) for name, model in models.items()]
        else:
            named = [(None, model) for model in (models if isinstance(models, list | tuple) else [models])]
        if not named:
            raise InputError("models is empty. Give a dict of names and models, such as {'LightGBM': 'lightgbm'}.")
        entries = [
            self._entry(name, _as_mapping(self._default_model() if model is None else model)) for name, model in named
        ]
        planner = Planner(executor, self.loader)
        return [run for entry in entries for run in planner.plan(*choices_for(entry, self._shared))]

    def _default_model(self) -> str:
        choices, _ = choices_for(Entry(None), self._shared)
        return self.loader.read(choices.base.data).kind.default_models[0]

    def _entry(self, name: str | None, given: Mapping[str, Any]) -> Entry:
        if self._grid is not None and "scores" not in given:
            given = {"tune": self._grid, **given}
        with at(name or ""):
            entry = self._reader.entry(name, given)
        if name is None and entry.model and entry.external:
            return replace(entry, name=entry.model.partition(":")[2])
        return entry

    def _source(self, data: Any) -> Source:
        given = data.name if isinstance(data, Source) else data
        if self._frame is None and frame_library(given):
            self._frame = given
        return self.loader.source_of(data)

    def _model(self, model: Any) -> tuple[str, ExternalModel | None]:
        if isinstance(model, str):
            return named_model(model)
        name, external = inspect_object(model)
        return name, replace(
            external, frame_library=frame_library(self._frame), frame_columns=column_types(self._frame)
        )


def _as_mapping(model: Any) -> Mapping[str, Any]:
    """A frame, a path or a Source in place of a model holds scores, and a list of them has one for each repeat."""
    if isinstance(model, Mapping):
        return model
    is_file = isinstance(model, str) and model not in MODELS and os.path.isfile(model)  # noqa: PTH113 - never raises
    is_scores = is_file or frame_library(model) or isinstance(model, Source | os.PathLike | list | tuple)
    return {"scores": model} if is_scores else {"model": model}
