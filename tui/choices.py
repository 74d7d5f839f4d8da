"""The user's choice of experiment, models and scalers. Light to import."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from baserate.datasets.common.params import Value
from baserate.engine.core.experiment import PAPER_SCALERS, Experiment

if TYPE_CHECKING:
    from baserate.datasets.dataset import Dataset
    from baserate.engine.pipeline.job import Job


@dataclass(frozen=True)
class Choices:
    base: Experiment  # the settings that all runs share
    models: tuple[str, ...] = ()  # empty means the defaults for the kind of dataset
    scalers: tuple[str, ...] = PAPER_SCALERS
    params: dict[str, dict[str, Value]] = field(default_factory=dict)  # by model

    def with_default_models(self, dataset: "Dataset") -> Self:
        return replace(self, models=self.models or dataset.kind.default_models)

    def jobs(self, dataset: "Dataset", test_dataset: "Dataset | None") -> "list[Job]":
        """Plan one job per model and scaler, ordered by model and then by scaler."""
        from baserate.engine.pipeline.job import plan

        return [
            plan(
                replace(self.base, model=model, scaler=scaler, params=tuple(self.params.get(model, {}).items())),
                dataset,
                test_dataset,
            )
            for model in self.models
            for scaler in self.scalers
        ]
