"""The study's grid: a cell for each protocol, day, model and scaler, and the fits that have finished."""

import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from statistics import fmean, stdev
from typing import Any, NamedTuple, Self

from baserate.datasets.catalogue.cicids2017 import INFINITE_RATES
from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.catalogue.locate import DataDirectory
from baserate.datasets.common.params import split_names
from baserate.datasets.dataset import Dataset, Provenance, gaps_in
from baserate.datasets.errors import unknown_name_error
from baserate.datasets.load import load
from baserate.datasets.source import Source
from baserate.engine.core.experiment import PAPER_SCALERS, Experiment
from baserate.engine.pipeline.job import Job, plan
from baserate.engine.results.result import Result
from baserate.engine.storage import results as store
from baserate.engine.storage.result_format import ResultEntry
from baserate.engine.studies.dhooge import paper
from baserate.engine.studies.dhooge.study import STUDY_DAYS
from baserate.engine.studies.study import ReportedValue, StudySettings


@dataclass(frozen=True)
class GridConfig:
    data_dir: str | None
    simulated: bool | None  # None takes the real files if any is here
    days: tuple[str, ...]
    models: tuple[str, ...]
    scalers: tuple[str, ...]
    protocols: tuple[str, ...]
    seeds: int
    tune: bool
    rows: int | None

    @classmethod
    def of(cls, settings: StudySettings) -> Self:
        source, options = settings.source, settings.options
        source.refuse_all_but((), "the folder of a study")
        is_demo = source.name == "demo"
        return cls(
            data_dir=source.name if source.name and not is_demo else source.data_dir,
            simulated=is_demo if source.name else None,
            days=split_names(options["day"], ["all"]) or STUDY_DAYS,
            models=split_names(options["model"], paper.MODELS) or paper.MODELS,
            scalers=split_names(options["scaler"], PAPER_SCALERS) or PAPER_SCALERS,
            protocols=("paper", "sound") if options["protocol"] == "both" else (options["protocol"],),
            seeds=options["seeds"],
            tune=options["tune"],
            rows=options["rows"],
        )


class CellKey(NamedTuple):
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


class Grid:
    """Keeps each run's headline only: the rows of hundreds of runs would not fit in memory."""

    def __init__(self, config: GridConfig) -> None:
        self.config = config
        for day in set(config.days) - set(STUDY_DAYS):
            raise unknown_name_error("day in this study called", day, STUDY_DAYS)
        shelf = DataDirectory(config.data_dir)
        here = [day for day in STUDY_DAYS if shelf.has(CATALOGUE[f"cicids2017/{day}"])]
        family = "demo" if config.simulated or (config.simulated is None and not here) else "cicids2017"
        # Asked for by default, a day that is not here is left out; asked for by name, it is an error.
        days = here if here and family != "demo" and config.days == STUDY_DAYS else config.days
        sources = {day: Source(f"{family}/{day}", config.data_dir) for day in days}
        self.datasets = {day: load(source) for day, source in sources.items()}
        self.data = self._provenance(Source("cicids2017/all", config.data_dir) if "all" in here else None)
        self.cells: dict[CellKey, list[Job]] = {}
        for key in map(CellKey._make, product(config.protocols, days, config.models, config.scalers)):
            choices: dict[str, Any] = {"protocol": key.protocol, "tune": config.tune, "rows": config.rows}
            experiments = (
                Experiment(sources[key.day], key.model, key.scaler, seed=seed, **choices)
                for seed in range(config.seeds)
            )
            self.cells[key] = [plan(experiment, self.datasets[key.day]) for experiment in experiments]
        self.jobs = {job.id: job for jobs in self.cells.values() for job in jobs}
        self.finished = {job.id: listed for job in self.jobs.values() if (listed := store.find_stored(job))}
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
        return [*marks, "sampled"] if self.config.rows else marks

    @property
    def comparable(self) -> bool:
        return self.data == "real" and not self.config.rows

    def missing_jobs(self) -> list[Job]:
        return [job for job in self.jobs.values() if job.id not in self.finished]

    def record(self, result: Result) -> None:
        self.finished[result.id] = ResultEntry.of(result)

    def done(self, key: CellKey) -> list[ResultEntry]:
        runs = (self.finished.get(job.id) for job in self.cells.get(key, ()))
        return [listed for listed in runs if listed and listed.result.status == "done"]

    def failures(self) -> dict[CellKey, str]:
        runs = ((key, self.finished.get(job.id)) for key, jobs in self.cells.items() for job in jobs)
        return {key: listed.result.reason for key, listed in runs if listed and listed.result.status != "done"}

    def figure(self, key: CellKey, metric: str) -> Spread | None:
        values = [value for listed in self.done(key) if (value := listed.metrics[metric]) is not None]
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
        waiting = self.missing_jobs()
        work = sum(rate.get(job.experiment.model, fmean(rate.values())) * len(job.dataset) for job in waiting)
        return work * (time.monotonic() - self._started) / spent

    def reported_values(self) -> list[ReportedValue]:
        values = []
        for key, metric in product(self.cells, paper.METRICS):
            ours = self.figure(key, metric)
            theirs = paper.published().get(key[1:], {}).get(metric) if key.protocol == "paper" else None
            details = {
                "difference": ours.mean - theirs if ours and theirs is not None and self.comparable else None,
                "deviation": ours.deviation if ours else None,
                "seeds": ours.seeds if ours else 0,
                "approximate": any("approximate" in listed.marks for listed in self.done(key)),
            }
            name = ".".join([*key, metric])
            values.append(ReportedValue(name, ours.mean if ours else None, theirs, self.data, details))
        return values

    def summary(self) -> dict[str, Any]:
        return {
            "comparable": self.comparable,
            "sampled": bool(self.config.rows),
            "failures": {".".join(key): reason for key, reason in self.failures().items()},
            "departures": list(paper.DEPARTURES),
        }
