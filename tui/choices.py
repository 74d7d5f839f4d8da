"""What the user has chosen in the app. Light to import."""

from dataclasses import dataclass, field

from baserate.engine.experiment import PAPER_SCALERS, Experiment, Value


@dataclass(frozen=True)
class Choices:
    base: Experiment  # all that the runs share
    models: tuple[str, ...] = ("rforest", "binlr", "lightgbm")
    scalers: tuple[str, ...] = PAPER_SCALERS
    params: dict[str, dict[str, Value]] = field(default_factory=dict)
