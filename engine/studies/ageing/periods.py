"""Dividing rows into calendar periods, and choosing those to train on."""

from dataclasses import dataclass

import numpy as np

from baserate.datasets.common import limits
from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.engine.core.grouping import indices_by_key
from baserate.engine.pipeline.over_time import Period
from baserate.engine.studies.ageing.study import UNITS
from baserate.engine.views import formatting

MAX_PERIODS = 2_000
# For the choices that are made from the data.
_MOST_PERIODS, _FEWEST_PERIODS = 120, 6
_MIN_ROWS_OF_CLASS = 20  # benign rows, and attacks: in the training span, and in the average period
_TRAINING_FRACTION = 0.1
# Each unit as NumPy's code, the number of those in it, and a shift that makes weeks start on Monday.
_CALENDAR = {
    "second": ("s", 1, 0),
    "minute": ("m", 1, 0),
    "hour": ("h", 1, 0),
    "day": ("D", 1, 0),
    "week": ("D", 7, 3),
    "month": ("M", 1, 0),
    "quarter": ("M", 3, 0),
    "year": ("Y", 1, 0),
}


@dataclass(frozen=True, eq=False)
class Timeline:
    unit: str
    training: list[Period]
    tested: list[Period]
    untimed: int  # rows without a time, which are left out

    @property
    def training_rows(self) -> np.ndarray:
        return np.sort(np.concatenate([period.rows for period in self.training]))


def make_timeline(dataset: Dataset, unit: str | None, training_periods: int | None) -> Timeline:
    """Divide the rows by `unit`, and train on the first periods that have rows. None chooses from the data."""
    timed = np.flatnonzero(~np.isnat(dataset.times_or_nat))
    if not len(timed):
        raise InputError(f"No row of {dataset.name} has a time.")
    times, is_attack = dataset.times_or_nat[timed], dataset.labels > 0
    unit = unit or _suitable_unit(times, is_attack[timed])
    numbers = _period_numbers(times, unit)
    present = np.unique(numbers)
    limits.check_limit(MAX_PERIODS, len(present), f"{unit}s with rows", "Choose a longer --period.")
    periods = [
        Period(number, name, timed[members])
        for number, name, members in zip(
            present.tolist(), _names(present, unit), indices_by_key(np.searchsorted(present, numbers)), strict=True
        )
    ]

    attacks = np.cumsum([np.count_nonzero(is_attack[period.rows]) for period in periods])
    rows = np.cumsum([len(period.rows) for period in periods])
    rarer_class = np.minimum(attacks, rows - attacks)  # for a training span that ends with each period
    count = training_periods or min(_suitable_span(rows, rarer_class), max(len(periods) - 2, 1))
    if len(periods) > 2 and not rarer_class[-3]:
        raise InputError(
            f"Both benign rows and attacks occur only from {periods[int(np.argmax(rarer_class > 0))].name} on, which "
            "leaves under two periods to test on. Choose a shorter --period."
        )
    if count > len(periods) - 2:
        raise InputError(
            f"{dataset.name} has rows in {formatting.pluralize(len(periods), unit)}. That is too few to train on "
            f"{count:,} and test on two. Choose a shorter --period, or a smaller --train."
        )
    if not rarer_class[count - 1]:
        lacking = "benign rows" if attacks[count - 1] else "attacks"
        raise InputError(
            f"There are no {lacking} to train on up to {periods[count - 1].name}. Choose a larger --train."
        )
    return Timeline(unit, periods[:count], periods[count:], len(dataset) - len(timed))


def _suitable_span(rows: np.ndarray, rarer_class: np.ndarray) -> int:
    """Return the number of periods that comes nearest to a tenth of the rows, or more if a class is too rare there."""
    nearest = int(np.abs(rows - _TRAINING_FRACTION * rows[-1]).argmin())
    has_both = int(np.argmax(rarer_class >= min(_MIN_ROWS_OF_CLASS, (rarer_class[-1] + 2) // 3)))
    return max(nearest, has_both) + 1


def _suitable_unit(times: np.ndarray, is_attack: np.ndarray) -> str:
    """Return the shortest unit that gives neither too many periods nor too few attacks in each."""
    # Not the extremes, since a few rows may be dated 1970.
    ends = np.quantile(times.view(np.int64), [0.005, 0.995], method="nearest").view(times.dtype)
    counts = {unit: int(np.ptp(_period_numbers(ends, unit))) + 1 for unit in UNITS}
    rarer_class = int(np.bincount(is_attack, minlength=2).min())
    most = min(_MOST_PERIODS, rarer_class // _MIN_ROWS_OF_CLASS)
    sample = times[:: 1 + len(times) // 100_000]
    with_rows = {unit: min(counts[unit], len(np.unique(_period_numbers(sample, unit)))) for unit in UNITS}
    enough = min(_FEWEST_PERIODS, with_rows[UNITS[0]])
    with_enough = [unit for unit in UNITS if with_rows[unit] >= enough]
    return next((unit for unit in with_enough if counts[unit] <= most), with_enough[-1])


def _period_numbers(times: np.ndarray, unit: str) -> np.ndarray:
    code, length, shift = _CALENDAR[unit]
    return (times.astype(f"datetime64[{code}]").view(np.int64) + shift) // length


def _names(numbers: np.ndarray, unit: str) -> list[str]:
    """Name each period by its start."""
    code, length, shift = _CALENDAR[unit]
    starts = (numbers * length - shift).astype(f"datetime64[{code}]")
    if unit == "quarter":
        return [f"{start.item():%Y} Q{start.item().month // 3 + 1}" for start in starts]
    if code not in "smh":
        return list(map(str, starts))
    days = starts.astype("datetime64[D]")
    pattern = "%H:%M:%S" if unit == "second" else "%H:%M"
    if days[0] != days[-1]:
        pattern = f"%d %b {pattern}"
    return [f"{start.item():{pattern}}" for start in starts]
