"""baserate from Python. Fits run in the calling process, on its cores, and share the app's store."""

from pathlib import Path
from typing import Any

from baserate.datasets.load import load
from baserate.datasets.source import Source
from baserate.engine.effort import effort, usable_cores
from baserate.engine.experiment import Experiment, Value
from baserate.engine.job import plan
from baserate.engine.reading import Reading
from baserate.engine.result import Result
from baserate.engine.runs import store
from baserate.engine.summary import predictions, result_summary

__all__ = ["Result", "Source", "load", "predictions", "run", "summary"]

Data = Source | str | Path


def _source(data: Data) -> Source:
    return data if isinstance(data, Source) else Source(str(data))


def run(
    data: Data,
    model: str = "lightgbm",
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
    for name in {"hold_out", "keep", "drop"} & set(choices):
        choices[name] = (choices[name],) if isinstance(choices[name], str) else tuple(choices[name])
    other = _source(test_on) if test_on else None
    experiment = Experiment(
        _source(data), model, scaler, params=tuple((params or {}).items()), test_on=other, **choices
    )
    job = plan(experiment, load(experiment.data), load(other) if other else None)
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
