"""A Job: an Experiment that has been checked against its data, with every default filled in."""

from dataclasses import dataclass, replace

from baserate.datasets.common.hashing import digest
from baserate.datasets.common.options import checked
from baserate.datasets.dataset import Dataset
from baserate.engine.core.experiment import ANY_SCALER, Experiment
from baserate.engine.core.versions import result_version
from baserate.engine.features.registry import FEATURES, experiment_features
from baserate.engine.models.registry import OTHER_TOOL, Model, find_model, model_of
from baserate.engine.pipeline.validation import resolved, resolved_group
from baserate.engine.results.result import Origin, Result, Status, repeat_id

LARGE_ROWS = 150_000  # a run on this many rows takes all cores, and the app shows a preview first
PREVIEW_ROWS = 20_000


@dataclass(frozen=True)
class Job:
    id: str
    experiment: Experiment
    dataset: Dataset
    test_dataset: Dataset | None = None
    scores: Dataset | None = None  # another tool's scores for the dataset's rows

    @property
    def model(self) -> Model:
        return model_of(self.experiment)

    @property
    def scaler(self) -> str:
        """The scaler that is really applied."""
        return "none" if self.experiment.scaler == ANY_SCALER else self.experiment.scaler

    @property
    def is_sparse(self) -> bool:
        return experiment_features(self.experiment).is_sparse and not self.experiment.select

    @property
    def is_large(self) -> bool:
        return len(self.dataset) >= LARGE_ROWS and not self.experiment.preview

    def repeated(self, repeat: int) -> Job:
        """Return another repeat of this job."""
        return replace(self, id=repeat_id(self.id, repeat), experiment=replace(self.experiment, repeat=repeat))

    def as_preview(self) -> Job:
        rows = min(self.experiment.rows or PREVIEW_ROWS, PREVIEW_ROWS)
        return plan(replace(self.experiment, preview=True, rows=rows), self.dataset, self.test_dataset)


def plan(
    experiment: Experiment, dataset: Dataset, test_dataset: Dataset | None = None, scores: Dataset | None = None
) -> Job:
    """Make the job for an experiment, or raise InputError.

    Experiments that differ only in spelling, or in a scaler that the model ignores, get the same id.
    """
    experiment = checked(experiment)
    if not dataset.kind.has_features:
        experiment = Experiment(
            experiment.data, OTHER_TOOL, ANY_SCALER, split="given", group=experiment.group, name=experiment.name
        )
        experiment, test_dataset = replace(experiment, group=resolved_group(experiment, dataset)), None
    else:
        experiment = resolved(experiment, dataset, test_dataset)
    choices = replace(experiment, repeat=0, name=None, value_names=()).to_json()
    for key, data in (("data", dataset), ("test_on", test_dataset), ("scores", scores)):
        choices[key] = data.fingerprint if data else None
    libraries = [*find_model(experiment.model).libraries]
    if experiment.features:
        libraries += FEATURES[experiment.features].libraries
    if experiment.imbalance:
        libraries.append("imbalanced-learn")
    choices["params"], choices["grid"] = repr(experiment.params), repr(experiment.grid)  # JSON has no tuples
    first_id = digest(choices, result_version(libraries))[:12]
    return Job(repeat_id(first_id, experiment.repeat), experiment, dataset, test_dataset, scores)


def unfinished(job: Job, status: Status, reason: str = "") -> Result:
    """Return a result without rows, for a job that was not run to the end."""
    test_origin = Origin.of(job.test_dataset) if job.test_dataset else None
    return Result(job.id, job.experiment, Origin.of(job.dataset), test_origin, status, reason=reason)
