"""The fits that the app adds by itself, behind the user's own: repeats, and runs with another solver."""

from collections.abc import Sequence
from dataclasses import replace

from baserate.engine.core.choices import USUAL_REPEATS
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import ANY_SCALER
from baserate.engine.models.registry import OWN_SOLVER, SCIKIT_LEARN_SOLVERS, chosen_params, solver_of
from baserate.engine.pipeline.job import Job, plan
from baserate.engine.results.repeats import RepeatedRun
from baserate.engine.results.result import Result
from baserate.engine.storage import results as store
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.fits import run_fits
from baserate.engine.workers.live_runs import Run
from baserate.engine.workers.protocol import Priority, StopRequest

AUTOMATIC_SECONDS = 60  # of fitting; longer work waits until the user asks for it
# Roughly, for a table of flows. liblinear is far slower where the columns keep their extremes.
_SECONDS_PER_ROW = {"lbfgs": 2e-5, "liblinear": 2e-4}
_UNSCALED_LIBLINEAR_FACTOR = 10


def is_automatic(seconds: float) -> bool:
    """Whether fitting that takes this long starts without the user asking for it."""
    return seconds < AUTOMATIC_SECONDS


class ExtraFits:
    """Keeps the results, so that a moved threshold reads nothing again and an external model is fitted once."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._results: dict[str, Result] = {}

    def clear(self) -> None:
        self._results = {}

    def seconds_for(self, runs: Sequence[Run], repeats: int = USUAL_REPEATS) -> float:
        """Estimate the time to fit what `repeated` would lack."""
        seconds = 0.0
        for run in runs:
            missing = [job for job in _jobs(run, repeats) if not (job.id in self._results or store.find_stored(job))]
            if missing and run.result:
                seconds += sum(run.result.seconds.values()) * sum(job.id != run.id for job in missing)
            elif missing:
                seconds += _solver_seconds(missing[0]) * len(missing)
        return seconds

    def repeated(
        self, runs: Sequence[Run], repeats: int, deployment: Deployment, stop: StopRequest
    ) -> list[RepeatedRun] | None:
        """Return the runs with their repeats, fitting any that are missing. Return None if it is stopped."""
        known = self._results | {run.id: run.result for run in runs if run.result}
        missing = [job for run in runs for job in _jobs(run, repeats) if job.id not in known]
        for job, event in run_fits(missing, self._executor, stop, priority=Priority.BACKGROUND):
            if isinstance(event, Result) and event.status != "cancelled":
                known[job.id] = self._results[job.id] = event
        if stop.now.is_set() or any(job.id not in known for job in missing):
            return None

        def results_of(run: Run) -> tuple[Result, ...]:
            if run.result and not run.job:
                return store.load_repeats(run.result)[:repeats]
            return tuple(store.as_result_of(job, known[job.id]) for job in _jobs(run, repeats))

        return [RepeatedRun(results_of(run), deployment) for run in runs]


def _jobs(run: Run, repeats: int) -> list[Job]:
    """A stored result is never fitted again, another tool's scores cannot be, and a failed run is not repeated."""
    if not run.job:
        return []
    has_failed = run.result and run.result.predictions is None
    is_fitted = run.job.dataset.kind.has_features and not run.job.scores
    return list(map(run.job.repeated, range(repeats if is_fitted and not has_failed else 1)))


def _solver_seconds(job: Job) -> float:
    solver, rows = solver_of(job.experiment), min(len(job.dataset), job.experiment.rows or len(job.dataset))
    is_slow = solver == "liblinear" and job.scaler in ("none", "robust")
    return _SECONDS_PER_ROW[solver] * rows * (_UNSCALED_LIBLINEAR_FACTOR if is_slow else 1)


def with_scikit_learns_solver(run: Run) -> Run | None:
    """Return a linear model's run as scikit-learn would fit it, or None if that does not apply."""
    job, experiment = run.job, run.experiment
    is_ours = experiment.model in SCIKIT_LEARN_SOLVERS and solver_of(experiment) == OWN_SOLVER
    if not (job and is_ours) or experiment.scaler == ANY_SCALER or experiment.tune:
        return None
    params = chosen_params(experiment) | {"solver": SCIKIT_LEARN_SOLVERS[experiment.model]}
    other = plan(replace(experiment, params=tuple(params.items())), job.dataset, job.test_dataset)
    return Run(other.id, other.experiment, job=other)
