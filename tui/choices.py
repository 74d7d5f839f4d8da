"""What the user has chosen. Light to import."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from baserate.datasets.common.params import Value
from baserate.engine.core.experiment import PAPER_SCALERS, Experiment

if TYPE_CHECKING:
    from baserate.datasets.dataset import Dataset
    from baserate.engine.pipeline.job import Job


@dataclass(frozen=True)
class Choices:
    base: Experiment  # all that the runs share
    models: tuple[str, ...] = ()  # none leaves it to the kind of data
    scalers: tuple[str, ...] = PAPER_SCALERS
    params: dict[str, dict[str, Value]] = field(default_factory=dict)

    def suited_to(self, dataset: "Dataset") -> Self:
        return replace(self, models=self.models or dataset.kind.default_models)

    def jobs(self, dataset: "Dataset", other: "Dataset | None") -> "list[Job]":
        """One for each model under each scaler, in that order."""
        from baserate.engine.pipeline.job import plan

        return [
            plan(
                replace(self.base, model=model, scaler=scaler, params=tuple(self.params.get(model, {}).items())),
                dataset,
                other,
            )
            for model in self.models
            for scaler in self.scalers
        ]
