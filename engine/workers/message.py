"""A task as it travels to a worker. Its datasets go separately: once each, and by path where the cache has them."""

import io
import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from baserate.datasets import cache
from baserate.datasets.dataset import Dataset
from baserate.engine.workers.protocol import Task


@dataclass(frozen=True)
class TaskMessage:
    pickled_task: bytes  # with each dataset replaced by its fingerprint and name
    datasets: dict[str, Dataset | Path | None]  # by fingerprint; None if the worker holds it already
    threads: int = 1

    @classmethod
    def of(cls, task: Task, threads: int = 1) -> Self:
        datasets: dict[str, Dataset | Path | None] = {}

        class Pickler(pickle.Pickler):
            def persistent_id(self, value: object) -> tuple[str, str] | None:
                if not isinstance(value, Dataset):
                    return None
                datasets[value.fingerprint] = value
                return value.fingerprint, value.name

        pickled = io.BytesIO()
        Pickler(pickled, pickle.HIGHEST_PROTOCOL).dump(task)
        return cls(pickled.getvalue(), datasets, threads)

    def lightened(self, held: set[str]) -> Self:
        """Leave out the datasets that the worker holds, and replace cached ones by their paths."""
        datasets = dict(self.datasets)
        for fingerprint, dataset in self.datasets.items():
            if fingerprint in held:
                datasets[fingerprint] = None
            elif (
                isinstance(dataset, Dataset)
                and dataset.cache_file
                and cache.has_fingerprint(dataset.cache_file, fingerprint)
            ):
                datasets[fingerprint] = dataset.cache_file
        return replace(self, datasets=datasets)

    def unpack(self, held: dict[str, Dataset]) -> Task:
        """In the worker. Afterwards `held` has this task's datasets and no others."""
        for fingerprint in set(held) - set(self.datasets):
            del held[fingerprint]
        for fingerprint, sent in self.datasets.items():
            if isinstance(sent, Path):
                held[fingerprint] = _read_cached(sent, fingerprint)
            elif sent is not None:
                held[fingerprint] = sent

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, reference: tuple[str, str]) -> Dataset:
                fingerprint, name = reference
                dataset = held[fingerprint]  # the same object each time, so that caches keyed on it still match
                return dataset if dataset.name == name else replace(dataset, name=name)

        return Unpickler(io.BytesIO(self.pickled_task)).load()


def _read_cached(path: Path, fingerprint: str) -> Dataset:
    dataset = cache.read(path, fingerprint, verify=False)
    if dataset is None:
        raise OSError(f"The cached data at {path} was removed or changed. Run it again.")
    return dataset
