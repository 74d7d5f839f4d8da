"""A job as it travels to a worker: its data goes once, and by path where the cache has it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from baserate.datasets import cache
from baserate.datasets.dataset import Dataset
from baserate.engine.experiment import Experiment
from baserate.engine.job import Job


@dataclass(frozen=True)
class Parcel:
    id: str
    experiment: Experiment
    threads: int
    stores: bool  # false where the worker's disk is not the user's
    data: list[tuple[str, str, Dataset | Path | None]]  # fingerprint, name, and None if the worker has it

    @classmethod
    def pack(cls, job: Job, threads: int, stores: bool, held: set[str]) -> Self:
        """`held` becomes what the worker will hold after this job."""

        def lightest(dataset: Dataset) -> Dataset | Path | None:
            if dataset.fingerprint in held:
                return None
            is_cached = dataset.cache_file and cache.holds(dataset.cache_file, dataset.fingerprint)
            return dataset.cache_file if is_cached else dataset

        datasets = [dataset for dataset in (job.dataset, job.test_dataset) if dataset]
        data = [(dataset.fingerprint, dataset.name, lightest(dataset)) for dataset in datasets]
        held.clear()
        held.update(dataset.fingerprint for dataset in datasets)
        return cls(job.id, job.experiment, threads, stores, data)

    def unpack(self, held: dict[str, Dataset]) -> Job:
        datasets = []
        for fingerprint, name, sent in self.data:
            dataset = cache.read(sent, fingerprint, verify=False) if isinstance(sent, Path) else sent
            dataset = dataset or held[fingerprint]
            datasets.append(dataset if dataset.name == name else replace(dataset, name=name))
        held.clear()
        held.update({dataset.fingerprint: dataset for dataset in datasets})
        return Job(self.id, self.experiment, *datasets)
