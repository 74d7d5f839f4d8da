"""baserate from Python. It shares the app's store.

Fits and audits run in the calling process, unless a `time_limit` or a `scheduler` is given.
"""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from baserate.datasets.common.options import Option, Settings, checked, fields_from, options_of, refuse_unknown
from baserate.datasets.common.params import FlagParam, Value
from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.load import load as load_source
from baserate.datasets.load import load_pair
from baserate.datasets.source import Source, as_source
from baserate.engine.audit import storage
from baserate.engine.audit.audit import Audit, all_check_codes
from baserate.engine.audit.driver import run_audit
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import Experiment
from baserate.engine.pipeline.job import Job, plan
from baserate.engine.reports.audit_summary import audit_summary
from baserate.engine.reports.summary import predictions_table, result_summary
from baserate.engine.results.result import Result
from baserate.engine.studies.runner import StudyRunner, StudyState
from baserate.engine.studies.study import StudySettings, find_study
from baserate.engine.workers.config import ExecutorConfig
from baserate.engine.workers.executor import Executor, InProcess
from baserate.engine.workers.fits import run_fits
from baserate.engine.workers.protocol import WorkerFailed

__all__ = ["Result", "Source", "WorkerFailed", "audit", "load", "predictions", "run", "study", "summary"]

Data = Source | str | Path


def load(data: Data, **options: Any) -> Dataset:
    """Read a dataset's name, a path or a Source."""
    _refuse_other_options(options, ())
    return load_source(data)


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
    _refuse_other_options(options, options_of(Experiment) + options_of(ExecutorConfig))
    config = _settings(ExecutorConfig, options)
    job = _job(data, model, scaler, params, options)
    with closing(_executor(config)) as executor:
        return _result(job, executor)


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
    _refuse_other_options(options, options_of(Experiment) + options_of(Deployment) + options_of(ExecutorConfig))
    deployment, config = _settings(Deployment, options), _settings(ExecutorConfig, options)
    wanted = all_check_codes(FlagParam(False).check("fast", fast))
    job = _job(data, model, scaler, params, options)
    with closing(_executor(config)) as executor:
        result = _result(job, executor)
        if result.predictions is None:
            raise InputError(f"There is no result to audit. The run is {result.status}: {result.reason}")
        events = run_audit(job, storage.load_audit(result), wanted, executor)
        *_, finished = (event for event in events if isinstance(event, Audit))
    return audit_summary(finished.only(wanted), deployment)


def study(name: str, data: Data | None = None, **options: Any) -> dict[str, Any]:
    """Run a published study, and return what `baserate study NAME --json` prints.

    `options` are those of that command, with underscores: `study("label-noise", "my.csv", share=0.2)`.
    """
    chosen = find_study(name)
    _refuse_other_options(options, chosen.options + options_of(ExecutorConfig))
    given = {
        each.name: each.param.check(each.name, options[each.name]) for each in chosen.options if each.name in options
    }
    settings = StudySettings(Source("") if data is None else as_source(data), chosen.defaults | given)
    state = StudyState(chosen, settings)
    with closing(_settings(ExecutorConfig, options).executor()) as executor:
        for event in StudyRunner(chosen, executor).run(settings):
            state.update(event)
    return state.summary()


def summary(result: Result, **options: Any) -> dict[str, Any]:
    """Return what `baserate run --json` prints. `options` are `base_rate`, `flows_per_day` and `target_fpr`."""
    _refuse_other_options(options, options_of(Deployment))
    return result_summary(_as_result(result), _settings(Deployment, options))


def predictions(result: Result, target_fpr: float | None = None, **options: Any) -> pl.DataFrame:
    """Return what `--predictions` writes: the part, label, score and prediction of every row."""
    refuse_unknown(options, ["target_fpr"])
    if _as_result(result).predictions is None:
        raise InputError(f"There are no predictions. The run is {result.status}: {result.reason}")
    return predictions_table(result, checked(Deployment(target_fpr=target_fpr)).target_fpr)


def _as_result(result: object) -> Result:
    if not isinstance(result, Result):
        raise InputError(f"The result must be what `run` returns, not a {type(result).__name__}.")
    return result


def _refuse_other_options(options: Mapping[str, Any], accepted: tuple[Option, ...]) -> None:
    known = [each.name for each in accepted]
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
    dataset, test_dataset = load_pair(experiment.data, experiment.test_on)
    model = dataset.kind.default_models[0] if model is None else model
    experiment = replace(experiment, model=model, scaler=scaler, params=tuple((params or {}).items()))
    return plan(experiment, dataset, test_dataset)


def _executor(config: ExecutorConfig) -> Executor:
    """Only a worker process can be stopped at a time limit."""
    return config.executor() if config.scheduler is not None or config.time_limit else InProcess(config.jobs)


def _result(job: Job, executor: Executor) -> Result:
    (result,) = (event for _, event in run_fits([job], executor) if isinstance(event, Result))
    return result
