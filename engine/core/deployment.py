"""Where a detector would be deployed. This changes how a result is shown, but not the fit. Light to import."""

from dataclasses import dataclass, replace
from typing import Self

from baserate.datasets.common.options import option
from baserate.datasets.common.params import FloatParam, IntParam, RateParam
from baserate.datasets.errors import InputError

NO_BUDGET = "--alerts-per-day needs benign rows with times."

# The values that the app's keys step through.
BASE_RATES = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 0.5)
TARGET_STEPS = (0.0, *(float(f"{digit}e{power}") for power in range(-6, 0) for digit in (1, 2, 5)), 1.0)
BUDGET_STEPS = (0.0, *(float(digit * 10**power) for power in range(6) for digit in (1, 2, 5)))


@dataclass(frozen=True)
class AlertBudget:
    per_day: float  # false alerts
    gap: float  # the seconds of silence that end an alert


Rule = float | AlertBudget | None  # a target FPR, a budget, or the model's own decision


@dataclass(frozen=True)
class Deployment:
    base_rate: float = option(
        "base_rate",
        RateParam(1e-3, allows_maximum=False),
        "The fraction of rows that are attacks.",
        metavar="R",
        default_text="1:1000",
    )
    flows_per_day: int = option(
        "flows_per_day",
        IntParam(1_000_000, maximum=10**15),
        "The traffic that daily alarms are counted in.",
        metavar="N",
    )
    target_fpr: float | None = option(
        "target_fpr",
        RateParam(None, allows_zero=True),
        "Decide by the threshold for this FPR.",
        metavar="R",
        default_text="the model's own decision",
    )
    alerts_per_day: float | None = option(
        "alerts_per_day",
        FloatParam(None, maximum=1e9, allows_zero=True),
        "Decide by the threshold for this many false alerts a day.",
        metavar="N",
    )
    alert_gap: float = option(
        "alert_gap",
        FloatParam(300.0, maximum=86_400),
        "The silence that ends an alert or an episode.",
        metavar="SECONDS",
    )

    def __post_init__(self) -> None:
        if self.target_fpr is not None and self.alerts_per_day is not None:
            raise InputError("--target-fpr and --alerts-per-day both set the threshold. Give one of them.")

    @property
    def rule(self) -> Rule:
        """What decides whether a row is flagged."""
        return self.target_fpr if self.alerts_per_day is None else AlertBudget(self.alerts_per_day, self.alert_gap)

    def with_rule(self, *, target_fpr: float | None = None, alerts_per_day: float | None = None) -> Self:
        """Return this deployment with another rule. Without arguments it is the model's own decision."""
        return replace(self, target_fpr=target_fpr, alerts_per_day=alerts_per_day)
