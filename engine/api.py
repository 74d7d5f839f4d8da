"""baserate from Python. Fits run in the calling process, on its cores, and share the app's store."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from baserate.datasets.common.options import Settings, checked, fields_from, options_of, refuse_unknown
from baserate.datasets.common.params import FlagParam, Value
from baserate.datasets.errors import InputError
from baserate.datasets.load import load
from baserate.datasets.source import Source, as_source
from baserate.engine import summary as summaries
from baserate.engine.audit import storage
from baserate.engine.audit.audit import everything
from baserate.engine.effort import effort, usable_cores
from baserate.engine.experiment import Experiment
from baserate.engine.job import Job, plan
from baserate.engine.reading import Reading
from baserate.engine.result import Result
from baserate.engine.runs import store
from baserate.engine.runs.workplace import Workplace

__all__ = ["Result", "Source", "audit", "load", "predictions", "run", "summary"]

Data = Source | str | Path


def run(
    data: Data,
    model: str | None = None,
    scaler: str = "standard",
    *,
    params: Mapping[str, Value] | None = None,
    **options: Any,
) -> Result:
    """Run one experiment, or load its stored result.

    `options` are those of `baserate run`, with underscores: `run("my.csv", "binlr", test_share=0.2, jobs=2)`.
    Bad data or options raise InputError. A fit that goes wrong gives a result whose `status` and `reason` say so.
    """
    _refuse_other_options(options, Experiment, Workplace)
    config = _settings(Workplace, options)
    return _result(_job(data, model, scaler, params, options), config)


def audit(
    data: Data,
    model: str | None = None,
    scaler: str = "standard",
    *,
    fast: bool = False,
    params: Mapping[str, Value] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Audit the experiment that `run` would run, and return what `baserate audit --json` prints.

    It takes the options of `run` and of `summary`. `fast` skips the ladder and the checks that fit again.
    """
    from baserate.engine.audit.running import run_checks

    _refuse_other_options(options, Experiment, Reading, Workplace)
    reading, config = _settings(Reading, options), _settings(Workplace, options)
    wanted = everything(FlagParam(False).check("fast", fast))
    job = _job(data, model, scaler, params, options)
    result = _result(job, config)
    if result.outcome is None:
        raise InputError(f"There is no result to audit. The run is {result.status}: {result.reason}")
    found = storage.load_current(result)
    with effort(usable_cores(config.jobs)):
        for event in run_checks(job, result, found.missing(wanted)):
            storage.save(found := found.heard(event))
    return found.only(wanted).summary(reading)


def summary(result: Result, **options: Any) -> dict[str, Any]:
    """Return what `baserate run --json` prints. `options` are `base_rate`, `flows_per_day` and `target_fpr`."""
    _refuse_other_options(options, Reading)
    return summaries.result_summary(_as_result(result), _settings(Reading, options))


def predictions(result: Result, target_fpr: float | None = None, **options: Any) -> pl.DataFrame:
    """Return what `--predictions` writes: the part, label, score and prediction of every row."""
    refuse_unknown(options, ["target_fpr"])
    if _as_result(result).outcome is None:
        raise InputError(f"There are no predictions. The run is {result.status}: {result.reason}")
    return summaries.predictions(result, checked(Reading(target_fpr=target_fpr)).target_fpr)


def _as_result(result: object) -> Result:
    if not isinstance(result, Result):
        raise InputError(f"The result must be what `run` returns, not a {type(result).__name__}.")
    return result


def _refuse_other_options(options: Mapping[str, Any], *settings_classes: type) -> None:
    known = [each.name for settings_class in settings_classes for each in options_of(settings_class)]
    for each in options_of(Source):
        if each.name in options and each.name not in known:
            raise InputError(f"{each.name} is an option for reading the data. Pass Source(path, {each.name}=...).")
    refuse_unknown(options, known)


def _settings(settings_class: type[Settings], options: Mapping[str, Any]) -> Settings:
    return checked(settings_class(**fields_from(settings_class, options)))


def _job(
    data: Data, model: str | None, scaler: str, params: Mapping[str, Value] | None, options: Mapping[str, Any]
) -> Job:
    if not isinstance(params, Mapping | None) or not all(isinstance(name, str) for name in params or ()):
        raise InputError(f"params must be a dict of names and values, such as {{'C': 0.1}}, not {params!r}.")
    experiment = checked(Experiment(as_source(data), **fields_from(Experiment, options)))  # before the slow reading
    dataset = load(experiment.data)
    test_dataset = load(experiment.test_on) if experiment.test_on else None
    model = dataset.kind.default_models[0] if model is None else model
    experiment = replace(experiment, model=model, scaler=scaler, params=tuple((params or {}).items()))
    return plan(experiment, dataset, test_dataset)


def _result(job: Job, config: Workplace) -> Result:
    if stored := store.recall(job):  # before the learning libraries are imported
        return stored
    from baserate.engine.execute import execute

    with effort(usable_cores(config.jobs)):
        return store.save(execute(job))
