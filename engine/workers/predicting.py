"""Reading new rows for a job's model, and having a worker score them."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.flows.versions import check_same_meter, has_cicflowmeter_columns
from baserate.datasets.load import capture_files, load
from baserate.datasets.source import Source
from baserate.engine.models.registry import OTHER_TOOL
from baserate.engine.pipeline.job import Job
from baserate.engine.results.prediction import NewScores
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.protocol import Progress, StopRequest, Task


def new_source(data: Source, name: str, more: tuple[str, ...] = ()) -> Source:
    """Return a source for new rows. It shares the options that say how values are written, but none about labels."""
    return Source(name, more=more, data_dir=data.data_dir, dates=data.dates, decimal=data.decimal, columns=data.columns)


def read_new(job: Job, source: Source, read: Callable[[Source], Dataset] = load) -> Dataset:
    """Read every row, whether it has a label or not. A capture becomes flows if the model is one of flows."""
    if job.experiment.model == OTHER_TOOL:
        raise InputError("Scores from elsewhere have no model, so they cannot score new rows.")
    if capture_files(source):
        source = replace(source, columns=(), flows=has_cicflowmeter_columns(job.dataset))
        if not (source.flows or job.dataset.kind.is_stream):
            raise InputError(
                f"{source.name} is a capture, but {job.dataset.name} has no packets or CICFlowMeter flows."
            )
    new = read(replace(source, ignores_labels=True))
    check_same_meter(job.dataset, new)
    return new


def score_new(
    job: Job, new: Dataset, executor: Executor, stop: StopRequest | None = None
) -> Iterator[NewScores | Progress]:
    """Yield progress, and then the scores."""
    function = "baserate.engine.pipeline.predicting:score_new_rows"
    return executor.stream(Task(function, {"job": job, "new": new}, is_generator=True, is_large=True), stop)
