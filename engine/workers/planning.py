"""Turning the user's choices into jobs, and the jobs' results into a comparison."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from baserate.datasets.common import limits
from baserate.datasets.common.options import values_of
from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError, unknown_name_error
from baserate.datasets.load import Loader, is_frame, load_pair
from baserate.datasets.source import Source
from baserate.engine.core.choices import DATA, Choices
from baserate.engine.core.deployment import NO_BUDGET, Deployment
from baserate.engine.core.experiment import ANY_SCALER, Experiment, model_name
from baserate.engine.core.external_model import ExternalModel
from baserate.engine.metrics.table import COMPARED_METRICS
from baserate.engine.models.registry import OTHER_TOOL, find_model
from baserate.engine.pipeline.job import Job, plan
from baserate.engine.results.comparison import Comparison
from baserate.engine.results.repeats import RepeatedRun
from baserate.engine.results.result import Result
from baserate.engine.storage.results import as_result_of
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.protocol import Finished, Priority, Task

MAX_FITS = 5_000


@dataclass(frozen=True)
class PlannedRun:
    jobs: tuple[Job, ...]  # one for each repeat
    deployment: Deployment
    scaler: str  # as it was asked for; the job's own is "any" if the model ignores scale

    @property
    def first(self) -> Job:
        return self.jobs[0]

    @property
    def identity(self) -> object:
        """What makes it a row of its own in a table."""
        return self.first.id, self.first.experiment.name, self.first.experiment.value_names, self.deployment

    def with_repeats(self, count: int, deployment: Deployment) -> PlannedRun:
        """Return the run with this many repeats. Another tool's scores have only those that were given."""
        jobs = self.jobs[:count] if self.first.scores else tuple(map(self.first.repeated, range(count)))
        return replace(self, jobs=jobs, deployment=deployment)

    def finished(self, results: Mapping[str, Result]) -> RepeatedRun:
        """Return this run, given the results by job id."""
        return RepeatedRun(tuple(as_result_of(job, results[job.id]) for job in self.jobs), self.deployment)


class Planner:
    """Plans runs. It reads each dataset once, and looks at each external model once."""

    def __init__(self, executor: Executor, loader: Loader | None = None) -> None:
        self._executor, self.loader = executor, loader or Loader()
        self._external: dict[str, ExternalModel | None] = {}

    def plan(self, choices: Choices, deployment: Deployment) -> list[PlannedRun]:
        """Return the runs by variant, then by model, then by scaler. Without a model, use the data's first default."""
        limits.check_limit(MAX_FITS, choices.size, "fits in one sweep")
        if choices.rank_by and choices.rank_by not in COMPARED_METRICS:
            raise unknown_name_error("metric", choices.rank_by, COMPARED_METRICS)
        if choices.scores and set(choices.varied) - set(values_of(deployment)):
            raise InputError("Scores from elsewhere belong to one split, so no option of the experiment may vary.")
        runs = []
        for variant, variant_deployment in choices.variants(deployment):
            dataset, test_dataset = load_pair(variant.data, variant.test_on, self.loader.read)
            is_matrix = DATA in choices.varied or "test_on" in choices.varied
            if is_matrix and test_dataset and test_dataset.fingerprint == dataset.fingerprint:
                variant, test_dataset = replace(variant, test_on=None), None  # the diagonal: its own test rows
            check_budget(variant_deployment, dataset, test_dataset)
            for experiment in self._experiments(choices, variant, dataset):
                job = plan(experiment, dataset, test_dataset)
                repeats = range(choices.repeats if dataset.kind.has_features else 1)
                runs.append(PlannedRun(tuple(map(job.repeated, repeats)), variant_deployment, experiment.scaler))
            for name, files in zip(choices.score_names, choices.scores, strict=True):
                jobs = self._score_jobs(variant, name, files[: choices.repeats], dataset, test_dataset)
                runs.append(PlannedRun(jobs, variant_deployment, ANY_SCALER))
        return runs

    def _experiments(self, choices: Choices, variant: Experiment, dataset: Dataset) -> Iterator[Experiment]:
        models = choices.models or (() if choices.scores else dataset.kind.default_models[:1])
        for model in models:
            for experiment in choices.with_params(variant, model):
                external = experiment.external or self._inspected(experiment)
                default_scaler = "none" if external and external.is_pipeline else Experiment.scaler
                for scaler in choices.scalers or (default_scaler,):
                    yield replace(experiment, scaler=scaler, external=external)

    def _inspected(self, experiment: Experiment) -> ExternalModel | None:
        """Describe an external model. If that fails then so will its fit, whose result says why."""
        name = experiment.model
        if find_model(name).is_external and name not in self._external:
            task = Task(
                "baserate.engine.pipeline.external.inspection:inspect_named",
                {"name": name, "params": dict(experiment.params)},
                priority=Priority.INTERACTIVE,
            )
            (finished,) = (event for _, event in self._executor.events([task]) if isinstance(event, Finished))
            self._external[name] = finished.value
        return self._external.get(name)

    def _score_jobs(
        self, variant: Experiment, name: str, files: Sequence[Source], dataset: Dataset, test_dataset: Dataset | None
    ) -> tuple[Job, ...]:
        if variant.task != "binary" or not (dataset.benign and dataset.kind.has_features):
            raise InputError("Scores from elsewhere join only a binary task on data with features and a benign class.")
        name = variant.name or (OTHER_TOOL if is_frame(files[0]) else name)
        # Nothing is fitted, so only the options that decide the rows apply.
        fitless = replace(
            variant, model=OTHER_TOOL, name=name, tune=False, imbalance=None, calibrate="none", model_seed=None
        )
        return tuple(
            plan(replace(fitless, scores=source, repeat=repeat), dataset, test_dataset, self.loader.read(source))
            for repeat, source in enumerate(files)
        )


def check_budget(deployment: Deployment, *datasets: Dataset | None) -> None:
    for dataset in datasets:
        if deployment.alerts_per_day is not None and dataset and not dataset.has_alerts:
            raise InputError(f"{NO_BUDGET} {dataset.name} has none.")


def distinct(runs: Sequence[PlannedRun]) -> list[PlannedRun]:
    """Return the rows of a table, by model. Runs that differ only in a scaler that their model ignores are one."""
    by_model: dict[str, dict[object, PlannedRun]] = defaultdict(dict)
    for run in runs:
        by_model[model_name(run.first.experiment)][run.identity] = run
    return [run for rows in by_model.values() for run in rows.values()]


def all_jobs(runs: Sequence[PlannedRun]) -> list[Job]:
    return [job for run in runs for job in run.jobs]


def comparison_of(runs: Sequence[PlannedRun], results: Mapping[str, Result], rank_by: str | None = None) -> Comparison:
    return Comparison([run.finished(results) for run in distinct(runs)], rank_by)
