"""Where a detector would be deployed. This changes how a result is shown, but not the fit. Light to import."""

from dataclasses import dataclass

from baserate.datasets.common.options import option
from baserate.datasets.common.params import IntParam, RateParam

# The values that the app's keys step through.
BASE_RATES = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 0.5)
TARGET_STEPS = (0.0, *(float(f"{digit}e{power}") for power in range(-6, 0) for digit in (1, 2, 5)), 1.0)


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
