"""The study's grid: a cell for each protocol, day, model and scaler, and the fits that have finished."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from statistics import fmean, stdev
from typing import Any, NamedTuple, Self

from baserate.datasets.catalogue.cicids2017 import INFINITE_RATES
from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.catalogue.locate import DataDirectory
from baserate.datasets.common.params import Value, split_names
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
from baserate.engine.studies.dhooge.solvers import solver_params
from baserate.engine.studies.dhooge.study import STUDY_DAYS
from baserate.engine.studies.study import ReportedValue, StudySettings


@dataclass(frozen=True)
class GridConfig:
    data_dir: str | None
    simulated: bool | None  # None uses the real files if any are present
    days: tuple[str, ...]
    models: tuple[str, ...]
    scalers: tuple[str, ...]
    protocols: tuple[str, ...]
    solver: str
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
            solver=options["solver"],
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
class SeedSummary:
    """A metric's mean and standard deviation over the seeds that finished."""

    mean: float
    deviation: float | None
    seeds: int


class Grid:
    """The cells and their finished fits. Only metrics are kept, as the predictions would not fit in memory."""

    def __init__(self, config: GridConfig) -> None:
        self.config = config
        for day in config.days:
            if day not in STUDY_DAYS:
                raise unknown_name_error("day in this study called", day, STUDY_DAYS)
        directory = DataDirectory(config.data_dir)
        available = [day for day in STUDY_DAYS if directory.has(CATALOGUE[f"cicids2017/{day}"])]
        family = "demo" if config.simulated or (config.simulated is None and not available) else "cicids2017"
        # By default, missing days are skipped. A missing day that the user named is an error.
        days = available if available and family != "demo" and config.days == STUDY_DAYS else config.days
        sources = {day: Source(f"{family}/{day}", config.data_dir) for day in days}
        self.datasets = {day: load(source) for day, source in sources.items()}
        self.data = self._provenance(Source("cicids2017/all", config.data_dir) if "all" in available else None)
        self.cells: dict[CellKey, list[Job]] = {}
        for key in map(CellKey._make, product(config.protocols, days, config.models, config.scalers)):
            choices: dict[str, Any] = {"protocol": key.protocol, "tune": config.tune, "rows": config.rows}
            if key.protocol == "paper":
                rows = min(len(self.datasets[key.day]), config.rows or math.inf)
                choices["params"] = solver_params(config.solver, key.model, key.scaler, key.day, rows, tune=config.tune)
            experiments = (
                Experiment(sources[key.day], key.model, key.scaler, seed=seed, **choices)
                for seed in range(config.seeds)
            )
            self.cells[key] = [plan(experiment, self.datasets[key.day]) for experiment in experiments]
        self.jobs = {job.id: job for jobs in self.cells.values() for job in jobs}
        stored = {job.id: store.find_stored(job) for job in self.jobs.values()}
        self.finished = {job_id: entry for job_id, entry in stored.items() if entry}
        self._started, self._loaded_from_store = time.monotonic(), set(self.finished)

    def _provenance(self, week: Source | None) -> Provenance:
        provenances = {dataset.provenance for dataset in self.datasets.values()}
        if provenances != {"real"}:
            return "simulated" if "simulated" in provenances else "partial"
        # Resampled files can match the published class counts, but are unlikely to match the count of infinite rates.
        merged: Dataset | None = load(week) if week else None
        is_resampled = (
            merged and merged.provenance == "real" and gaps_in(merged.table["Flow Packets/s"]) != INFINITE_RATES
        )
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
        return [entry for entry in runs if entry and entry.result.status == "done"]

    def solver(self, key: CellKey) -> Value:
        """Return the solver of a linear model's cell, and None for any other."""
        is_linear = key in self.cells and key.model in paper.SOLVERS
        return dict(self.cells[key][0].experiment.params)["solver"] if is_linear else None

    def failures(self) -> dict[CellKey, str]:
        runs = ((key, self.finished.get(job.id)) for key, jobs in self.cells.items() for job in jobs)
        return {key: entry.result.reason for key, entry in runs if entry and entry.result.status != "done"}

    def figure(self, key: CellKey, metric: str) -> SeedSummary | None:
        by_seed = (entry.metrics[metric] for entry in self.done(key))
        values = [value for value in by_seed if value is not None]
        if not values:
            return None
        return SeedSummary(fmean(values), stdev(values) if len(values) > 1 else None, len(values))

    def seconds_left(self) -> float | None:
        """Estimate the time left, from each model's seconds per row on the largest dataset it has finished."""
        rates: dict[str, dict[int, float]] = defaultdict(dict)
        spent = 0.0
        for job_id, entry in self.finished.items():
            job, seconds = self.jobs[job_id], sum(entry.result.seconds.values())
            rates[job.experiment.model][len(job.dataset)] = seconds / len(job.dataset)
            if job_id not in self._loaded_from_store:
                spent += seconds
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
            published_value = paper.published().get(key[1:], {}).get(metric) if key.protocol == "paper" else None
            details = {
                "difference": ours.mean - published_value
                if ours and published_value is not None and self.comparable
                else None,
                "deviation": ours.deviation if ours else None,
                "seeds": ours.seeds if ours else 0,
                "solver": self.solver(key),
                "approximate": any("approximate" in entry.marks for entry in self.done(key)),
            }
            name = ".".join([*key, metric])
            values.append(ReportedValue(name, ours.mean if ours else None, published_value, self.data, details))
        return values

    def summary(self) -> dict[str, Any]:
        return {
            "comparable": self.comparable,
            "sampled": bool(self.config.rows),
            "failures": {".".join(key): reason for key, reason in self.failures().items()},
            "departures": list(paper.DEPARTURES),
        }
