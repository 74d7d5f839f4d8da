"""Repeating stored results, so that they can be tested against each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from baserate.datasets.errors import InputError
from baserate.datasets.load import Loader, load_pair
from baserate.engine.core.choices import USUAL_REPEATS
from baserate.engine.core.deployment import Deployment
from baserate.engine.models.registry import MODELS
from baserate.engine.pipeline.job import Job, plan
from baserate.engine.results.difference import Pair
from baserate.engine.results.repeats import RepeatedRun
from baserate.engine.results.result import Result, repeat_id
from baserate.engine.storage import results as store
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.fits import run_fits
from baserate.engine.workers.protocol import Progress, StopRequest


@dataclass(frozen=True)
class RepeatedPair:
    first: RepeatedRun
    second: RepeatedRun
    problem: str  # why there are fewer repeats than were wanted


def repeat_pair(
    results: Sequence[Result],
    repeats: int | None,
    deployment: Deployment,
    executor: Executor,
    stop: StopRequest | None = None,
) -> Iterator[Progress | RepeatedPair]:
    """Fit the repeats that two stored results lack. Yield progress, and at last the two runs.

    Without a number of `repeats`, use those that both have, or else the usual number.
    """
    Pair(*(RepeatedRun((result,), deployment) for result in results))  # raises InputError before any fit
    in_store = min(map(store.count_repeats, results))
    repeats = repeats or (in_store if in_store > 1 else USUAL_REPEATS)
    stored, loader, problem = [store.load_repeats(result)[:repeats] for result in results], Loader(), ""
    try:
        jobs = [_job_of(each[0], loader) for each in stored if len(each) < repeats]
    except InputError as error:
        jobs, problem = [], str(error)
    missing = [job.repeated(repeat) for job in jobs for repeat in range(1, repeats)]
    fitted: dict[str, Result] = {}
    for job, event in run_fits(missing, executor, stop):
        if isinstance(event, Result):
            fitted[job.id], problem = event, problem or event.reason
        else:
            yield Progress("repeating", len(fitted) / len(missing))
    runs = []
    for each in stored:
        later = [fitted.get(repeat_id(each[0].id, repeat)) for repeat in range(len(each), repeats)]
        finished = [result for result in later if result and result.predictions]
        runs.append(RepeatedRun((*each, *finished) if len(finished) == len(later) else each, deployment))
    yield RepeatedPair(runs[0], runs[1], problem)


def _job_of(result: Result, loader: Loader) -> Job:
    """Return the job that made a result, or raise InputError if it cannot be made again."""
    experiment = result.experiment
    if experiment.model not in MODELS:  # a stored file must never make us import code
        raise InputError(f"{experiment.model} is not built in, so repeat it yourself, with --repeats.")
    job = plan(replace(experiment, value_names=()), *load_pair(experiment.data, experiment.test_on, loader.read))
    if job.id != result.id or experiment.repeat:
        raise InputError(f"The data or baserate has changed since {result.id}. Run it again, with --repeats.")
    return replace(job, experiment=experiment)
