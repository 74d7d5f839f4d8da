"""baserate from Python. Fits run in the calling process, on its cores, and share the app's store."""

from pathlib import Path
from typing import Any

from baserate.datasets.errors import InputError
from baserate.datasets.load import load
from baserate.datasets.source import Source
from baserate.engine.audit import storage
from baserate.engine.audit.audit import everything
from baserate.engine.effort import effort, usable_cores
from baserate.engine.experiment import Experiment, Value
from baserate.engine.job import Job, plan
from baserate.engine.models.registry import starting_models
from baserate.engine.reading import Reading
from baserate.engine.result import Result
from baserate.engine.runs import store
from baserate.engine.summary import predictions, result_summary

__all__ = ["Result", "Source", "audit", "load", "predictions", "run", "summary"]

Data = Source | str | Path


def _source(data: Data) -> Source:
    return data if isinstance(data, Source) else Source(str(data))


def run(
    data: Data,
    model: str | None = None,
    scaler: str = "standard",
    *,
    params: dict[str, Value] | None = None,
    test_on: Data | None = None,
    jobs: int | None = None,
    **choices: Any,
) -> Result:
    """Run one experiment, or recall it. `choices` are Experiment's other fields.

    Raises InputError for bad data or choices. A fit that goes wrong gives a result whose status says so.
    """
    return _result(_job(data, model, scaler, params, test_on, choices), jobs)


def audit(
    data: Data,
    model: str | None = None,
    scaler: str = "standard",
    *,
    fast: bool = False,
    base_rate: float = 1e-3,
    params: dict[str, Value] | None = None,
    test_on: Data | None = None,
    jobs: int | None = None,
    **choices: Any,
) -> dict[str, Any]:
    """What `baserate audit --json` prints for the experiment that `run` would run."""
    from baserate.engine.audit.running import run_checks

    job, wanted = _job(data, model, scaler, params, test_on, choices), everything(fast)
    if (result := _result(job, jobs)).outcome is None:
        raise InputError(f"There is no result to audit. The run is {result.status}: {result.reason}")
    found = storage.load_current(result)
    with effort(usable_cores(jobs)):
        for event in run_checks(job, result, found.missing(wanted)):
            storage.save(found := found.heard(event))
    return found.only(wanted).summary(Reading(base_rate))


def _job(
    data: Data,
    model: str | None,
    scaler: str,
    params: dict[str, Value] | None,
    test_on: Data | None,
    choices: dict[str, Any],
) -> Job:
    for name in {"hold_out", "keep", "drop"} & set(choices):
        choices[name] = (choices[name],) if isinstance(choices[name], str) else tuple(choices[name])
    other = _source(test_on) if test_on else None
    dataset = load(_source(data))
    experiment = Experiment(
        _source(data),
        model or starting_models(dataset.content)[0],
        scaler,
        params=tuple((params or {}).items()),
        test_on=other,
        **choices,
    )
    return plan(experiment, dataset, load(other) if other else None)


def _result(job: Job, jobs: int | None) -> Result:
    if stored := store.recall(job):  # before the learning libraries are imported
        return stored
    from baserate.engine.execute import execute

    with effort(usable_cores(jobs)):
        return store.save(execute(job))


def summary(
    result: Result,
    *,
    base_rate: float = 1e-3,
    flows_per_day: int = 1_000_000,
    target_fpr: float | None = None,
) -> dict[str, Any]:
    """What `baserate run --json` prints for the result."""
    return result_summary(result, Reading(base_rate, flows_per_day, target_fpr))
