"""The runs that a front end wants now: recalled if stored, else started, and previewed where slow."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from baserate.engine.evaluation import evaluate
from baserate.engine.experiment import Experiment
from baserate.engine.job import Job
from baserate.engine.result import Result
from baserate.engine.runs import store
from baserate.engine.runs.process import WorkerProcess
from baserate.engine.runs.workplace import Progress, Workplace

_WORTH_A_PREVIEW = 2  # cheaper models finish about as soon as their preview would


@dataclass(frozen=True)
class Run:
    id: str
    experiment: Experiment
    result: Result | None = None
    preview: Result | None = None
    stage: str = "waiting"
    share: float = 0.0

    @property
    def shown(self) -> Result | None:
        """The result if there is one to read, or else the preview."""
        return next((result for result in (self.result, self.preview) if result and result.outcome), None)


class Comparison:
    """`changed` is called from any thread, and says whether more than progress changed."""

    def __init__(
        self, workplace: Workplace, changed: Callable[[bool], None], warm: Iterable[WorkerProcess] = ()
    ) -> None:
        self._changed = changed
        self._runner = workplace.open(self._heard, warm)
        self._lock = threading.Lock()  # guards the fields, and is never held while the runner is called
        self._turn = threading.Lock()  # one change of plan at a time
        self._runs: dict[str, Run] = {}
        self._run_of_preview: dict[str, str] = {}

    @property
    def runs(self) -> list[Run]:
        with self._lock:
            return list(self._runs.values())

    def want(self, jobs: Sequence[Job]) -> None:
        """Make these the runs; stop any other. It reads the store, so call it off the UI thread."""
        with self._turn:
            wanted = {job.id: job for job in jobs}
            self._runner.cancel(self._with_previews({run.id for run in self.runs} - set(wanted)))
            kept = {run.id: run for run in self.runs if run.result is None or run.result.outcome}
            new = {job.id: _recalled(job) for job in wanted.values() if job.id not in kept}
            missing = sorted((wanted[run.id] for run in new.values() if not run.result), key=lambda job: job.model.cost)
            previews = {
                job.id: job.as_preview() for job in missing if job.is_large and job.model.cost >= _WORTH_A_PREVIEW
            }
            with self._lock:
                self._runs = {job_id: new.get(job_id) or self._runs[job_id] for job_id in wanted}
                self._run_of_preview |= {preview.id: job_id for job_id, preview in previews.items()}
            self._changed(True)
            self._runner.submit([*previews.values(), *missing])

    def cancel(self) -> int:
        unfinished = {run.id for run in self.runs if run.result is None}
        self._runner.cancel(self._with_previews(unfinished))
        return len(unfinished)

    def close(self) -> None:
        self._runner.close()

    def _with_previews(self, ids: set[str]) -> set[str]:
        with self._lock:
            return ids | {preview for preview, run in self._run_of_preview.items() if run in ids}

    def _heard(self, event: Progress | Result) -> None:
        if isinstance(event, Result):
            _worked_out(event)
        with self._lock:
            run = self._runs.get(self._run_of_preview.get(event.id, event.id))
            if run is None or run.result:
                return
            if isinstance(event, Progress):
                self._runs[run.id] = replace(run, stage=event.stage, share=event.share * (run.id == event.id))
            elif run.id == event.id:
                self._runs[run.id] = replace(run, result=event)
            else:
                self._runs[run.id] = replace(run, preview=event, stage="waiting")
        self._changed(isinstance(event, Result))


def _recalled(job: Job) -> Run:
    result = store.recall(job)
    return Run(job.id, job.experiment, result and _worked_out(result))


def _worked_out(result: Result) -> Result:
    """Fill the caches that the leaderboard reads, here rather than on the UI thread."""
    if result.outcome:
        evaluation = evaluate(result)
        _ = evaluation.metrics, evaluation.validation_metrics, result.outcome.has_benign and evaluation.leading_target
    return result
