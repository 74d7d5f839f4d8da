"""The choices that change how a result is read, and never cause a refit. Light to import."""

from dataclasses import dataclass

from baserate.datasets.errors import InputError

BASE_RATES = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 0.5)
TARGET_STEPS = (0.0, *(float(f"{digit}e{power}") for power in range(-6, 0) for digit in (1, 2, 5)), 1.0)


@dataclass(frozen=True)
class Reading:
    base_rate: float = 1e-3
    flows_per_day: int = 1_000_000
    target_fpr: float | None = None  # None leaves the model its own decision

    def __post_init__(self) -> None:
        if not 0 < self.base_rate < 1:
            raise InputError(f"A base rate lies between 0 and 1, such as 0.001; {self.base_rate:g} does not.")
        if self.flows_per_day < 1:
            raise InputError("There must be at least one flow a day.")
        if self.target_fpr is not None and not 0 <= self.target_fpr <= 1:
            raise InputError(f"A false-positive rate lies between 0 and 1; {self.target_fpr:g} does not.")
