"""Running the fits that are not stored yet, in parallel."""

import time
from collections.abc import Iterator
from contextlib import closing

from baserate.engine.studies.dhooge import views
from baserate.engine.studies.dhooge.grid import Grid, GridConfig
from baserate.engine.studies.runner import StudyEvent
from baserate.engine.studies.study import StudySettings
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.fits import run_fits
from baserate.engine.workers.protocol import Progress, StopRequest

_SECONDS_BETWEEN_PAGES = 2  # small fits finish faster than the pages can be drawn


def pages(
    settings: StudySettings, executor: Executor, stop: StopRequest | None, stored_only: bool
) -> Iterator[StudyEvent]:
    """Yield the pages for the stored fits, then update them as the other fits finish. Each fit is stored at once."""
    grid = Grid(GridConfig.of(settings))
    yield views.status(grid, is_running=False)
    yield from views.pages_and_report(grid)
    if stored_only or not grid.missing_jobs():
        return
    try:
        yield from _run_missing_fits(grid, executor, stop)
    except KeyboardInterrupt:
        yield from views.pages_and_report(grid)  # so that the output has every finished fit
        raise
    yield views.status(grid, is_running=False)
    yield from views.pages_and_report(grid)


def _run_missing_fits(grid: Grid, executor: Executor, stop: StopRequest | None) -> Iterator[StudyEvent]:
    drawn_at, fits_drawn = 0.0, len(grid.finished)
    with closing(run_fits(grid.missing_jobs(), executor, stop)) as events:
        for job, event in events:
            if isinstance(event, Progress):
                yield Progress(f"{job.experiment.data.name} {job.experiment.model}: {event.stage}")
            elif event.status != "cancelled":
                grid.record(event)
                yield views.status(grid, is_running=True)
            if len(grid.finished) > fits_drawn and time.monotonic() - drawn_at > _SECONDS_BETWEEN_PAGES:
                yield from views.pages_and_report(grid)
                drawn_at, fits_drawn = time.monotonic(), len(grid.finished)
