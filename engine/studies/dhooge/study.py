"""The study's cells, and running those that the store does not have yet."""

import threading
import time
from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass
from itertools import product
from statistics import fmean, stdev
from typing import Any, NamedTuple

from baserate.datasets.catalogue import CATALOGUE
from baserate.datasets.cicids2017 import INFINITE_RATES
from baserate.datasets.dataset import Dataset, Provenance, gaps_in
from baserate.datasets.errors import unknown
from baserate.datasets.load import load
from baserate.datasets.locate import Shelf
from baserate.datasets.source import Source
from baserate.engine.experiment import Experiment
from baserate.engine.job import Job, plan
from baserate.engine.result import Result
from baserate.engine.runs import store
from baserate.engine.runs.batch import run_all
from baserate.engine.runs.workplace import Progress, Workplace
from baserate.engine.storage.result_format import Listed
from baserate.engine.studies.dhooge import paper
from baserate.engine.studies.dhooge.recipe import STUDY_DAYS, Recipe


class Place(NamedTuple):
    protocol: str
    day: str
    model: str
    scaler: str


@dataclass(frozen=True)
class Spread:
    """A metric over the seeds that finished."""

    mean: float
    deviation: float | None
    seeds: int


class Study:
    """Keeps each run's headline only: the rows of hundreds of runs would not fit in memory."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        for day in set(recipe.days) - set(STUDY_DAYS):
            raise unknown("day in this study called", day, STUDY_DAYS)
        shelf = Shelf(recipe.data_dir)
        here = [day for day in STUDY_DAYS if shelf.has(CATALOGUE[f"cicids2017/{day}"])]
        family = "demo" if recipe.simulated or (recipe.simulated is None and not here) else "cicids2017"
        # Asked for by default, a day that is not here is left out; asked for by name, it is an error.
        days = here if here and family != "demo" and recipe.days == STUDY_DAYS else recipe.days
        sources = {day: Source(f"{family}/{day}", recipe.data_dir) for day in days}
        self.datasets = {day: load(source) for day, source in sources.items()}
        self.data = self._provenance(Source("cicids2017/all", recipe.data_dir) if "all" in here else None)
        self.cells: dict[Place, list[Job]] = {}
        for place in map(Place._make, product(recipe.protocols, days, recipe.models, recipe.scalers)):
            choices: dict[str, Any] = {"protocol": place.protocol, "tune": recipe.tune, "rows": recipe.rows}
            experiments = (
                Experiment(sources[place.day], place.model, place.scaler, seed=seed, **choices)
                for seed in range(recipe.seeds)
            )
            self.cells[place] = [plan(experiment, self.datasets[place.day]) for experiment in experiments]
        self.jobs = {job.id: job for jobs in self.cells.values() for job in jobs}
        self.finished = {job.id: listed for job in self.jobs.values() if (listed := store.peek(job))}
        self._started, self._recalled = time.monotonic(), set(self.finished)

    def _provenance(self, week: Source | None) -> Provenance:
        marks = {dataset.provenance for dataset in self.datasets.values()}
        if marks != {"real"}:
            return "simulated" if "simulated" in marks else "partial"
        # Resampled files can have the published counts, but hardly this one too.
        whole: Dataset | None = load(week) if week else None
        is_resampled = whole and whole.provenance == "real" and gaps_in(whole.table["Flow Packets/s"]) != INFINITE_RATES
        return "simulated" if is_resampled else "real"

    @property
    def marks(self) -> list[str]:
        marks: list[str] = [] if self.data == "real" else [self.data]
        return [*marks, "sampled"] if self.recipe.rows else marks

    @property
    def comparable(self) -> bool:
        return self.data == "real" and not self.recipe.rows

    def run(self, workplace: Workplace, stop: threading.Event | None = None) -> Generator[Progress | None]:
        """Yields progress, and None for each run that ends. Stopping loses nothing that finished."""
        self.finished = {key: listed for key, listed in self.finished.items() if listed.result.status == "done"}
        self._started, self._recalled = time.monotonic(), set(self.finished)
        for event in run_all([job for job in self.jobs.values() if job.id not in self.finished], workplace, stop=stop):
            if isinstance(event, Result):
                self.finished = self.finished | {event.id: Listed.of(event)}  # another thread may be reading
            yield None if isinstance(event, Result) else event

    def done(self, place: Place) -> list[Listed]:
        runs = (self.finished.get(job.id) for job in self.cells.get(place, ()))
        return [listed for listed in runs if listed and listed.result.status == "done"]

    def failures(self) -> dict[Place, str]:
        runs = ((place, self.finished.get(job.id)) for place, jobs in self.cells.items() for job in jobs)
        return {place: listed.result.reason for place, listed in runs if listed and listed.result.status != "done"}

    def figure(self, place: Place, metric: str) -> Spread | None:
        values = [value for listed in self.done(place) if (value := listed.metrics[metric]) is not None]
        return Spread(fmean(values), stdev(values) if len(values) > 1 else None, len(values)) if values else None

    def seconds_left(self) -> float | None:
        """From what each model has taken a row on the largest data so far."""
        rates: dict[str, dict[int, float]] = defaultdict(dict)
        spent = 0.0
        for job_id, listed in self.finished.items():
            job, seconds = self.jobs[job_id], sum(listed.result.seconds.values())
            rates[job.experiment.model][len(job.dataset)] = seconds / len(job.dataset)
            spent += seconds * (job_id not in self._recalled)
        if not spent:
            return None
        rate = {model: by_rows[max(by_rows)] for model, by_rows in rates.items()}
        waiting = [job for job in self.jobs.values() if job.id not in self.finished]
        work = sum(rate.get(job.experiment.model, fmean(rate.values())) * len(job.dataset) for job in waiting)
        return work * (time.monotonic() - self._started) / spent

    def summary(self) -> dict[str, Any]:
        figures = []
        for place, metric in product(self.cells, paper.METRICS):
            ours = self.figure(place, metric)
            theirs = paper.published().get(place[1:], {}).get(metric) if place.protocol == "paper" else None
            figures.append(
                {
                    "name": ".".join([*place, metric]),
                    "ours": ours and ours.mean,
                    "published": theirs,
                    "data": self.data,
                    "difference": ours.mean - theirs if ours and theirs is not None and self.comparable else None,
                    "deviation": ours and ours.deviation,
                    "seeds": ours.seeds if ours else 0,
                    "approximate": any("approximate" in listed.marks for listed in self.done(place)),
                }
            )
        return {
            "study": "dhooge",
            "citation": paper.CITATION,
            "comparable": self.comparable,
            "sampled": bool(self.recipe.rows),
            "figures": figures,
            "failures": {".".join(place): reason for place, reason in self.failures().items()},
            "departures": list(paper.DEPARTURES),
        }
