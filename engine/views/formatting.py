"""Formatting of numbers and names, shared by every view."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np

from baserate.datasets.common.limits import format_size
from baserate.engine.core.experiment import ANY_SCALER, SPLITS, Experiment
from baserate.engine.metrics.table import METRICS
from baserate.engine.models.registry import OWN_SOLVER, model_title, solver_of
from baserate.engine.results.result import Result
from baserate.engine.views.values import FRACTION_TICKS, Axis, Cell, Column, Tone
lazy from baserate.engine.metrics.intervals import Interval
lazy from baserate.engine.metrics.operating import Counts
lazy from baserate.engine.results.evaluation import Evaluation

DASH = "–"
# Each mark has one meaning, wherever it shows.
ABOVE_TARGET, WEAK = "!", "»"
SPARKS = " ▁▂▃▄▅▆▇█"


def fraction(value: float | None, digits: int = 4) -> str:
    """Format a value from 0 to 1. It is never rounded up to 1 or down to 0."""
    if value is None:
        return DASH
    step = 10.0**-digits
    if 0 < value < step:
        return rate(value)
    return f"{min(value, 1 - step) if value < 1 - 1e-12 else value:.{digits}f}"


def percent(value: float | None) -> str:
    """Format a fraction as a percentage. It is never rounded up to 100% or down to 0%."""
    if value is None:
        return DASH
    if 0 < value < 0.001:
        return f"{100 * value:.1g}%" if value >= 1e-6 else "<0.0001%"
    return f"{min(value, 0.999):.1%}" if value < 1 else "100%"


def rate(value: float | None) -> str:
    """Format a small rate in short scientific notation, such as 1e-3 or 2.5e-4."""
    if not value:
        return DASH if value is None else "0"
    digits, power = f"{min(value, 0.99) if value < 1 else value:.1e}".split("e")
    return digits.removesuffix(".0") + (f"e{int(power)}" if int(power) else "")


def number(value: float | None) -> str:
    if value is None or math.isnan(value):
        return DASH
    return f"{value:,.0f}" if abs(value) < 1e10 and (abs(value) >= 1_000 or value == int(value)) else f"{value:.4g}"


def amount(value: float | None) -> str:
    """Format an expected count, which may be less than one."""
    if value is None:
        return DASH
    return number(round(value)) if value >= 10 else f"{value:.2g}"


def short_count(count: int) -> str:
    """Format a count in three characters, such as 950, 12k or .3M."""
    if count < 1_000:
        return str(count)
    if count < 99_500:
        return f"{count / 1e3:.0f}k"
    return f"{count / 1e6:.1f}M".lstrip("0") if count < 950_000 else f"{count / 1e6:.0f}M"


def seconds(value: float, digits: int = 2) -> str:
    if value < 10:
        return f"{value:.{digits}f} s"
    return f"{value:.0f} s" if value < 600 else f"{value / 60:.0f} min"


def duration(value: float | None) -> str:
    """Format seconds of traffic, which may be days."""
    if value is None or math.isnan(value):
        return DASH
    for unit, length in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if value >= 2 * length:
            return f"{value / length:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{value:.3g} s"


def _reciprocal(base_rate: float) -> str:
    return f"{1 / base_rate:,.0f}" if base_rate <= 0.1 else f"{1 / base_rate:.3g}"


def one_in(base_rate: float) -> str:
    return f"1 in {_reciprocal(base_rate)}"


def round_outwards(interval: Interval, digits: int = 3) -> Interval:
    """Round the low end down and the high end up, so that the result contains the exact interval."""
    return math.floor(interval[0] * 10**digits) / 10**digits, math.ceil(interval[1] * 10**digits) / 10**digits


def format_interval(interval: Interval | None, digits: int = 3) -> str:
    """Format an interval as low–high."""
    return DASH if interval is None else "–".join(f"{end:.{digits}f}" for end in round_outwards(interval, digits))


def rates_between(interval: Interval) -> str:
    return "–".join(map(rate, interval))


def percents_between(interval: Interval | None) -> str:
    if interval is None:
        return DASH
    return "–".join(map(percent, round_outwards(interval, 3 if interval[0] >= 1e-3 else 5)))


def pluralize(count: int, noun: str) -> str:
    """Format a count with its noun, in the plural if needed."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def percent_cell(value: float | None, tone: Tone = "") -> Cell:
    return Cell(percent(value), value, tone)


def fraction_cell(value: float | None, tone: Tone = "") -> Cell:
    return Cell(fraction(value), value, "dim" if value is None else tone)


def with_warning(cell: Cell, is_weak: bool) -> Cell:
    """Mark a value that a reader should look at, such as a low recall."""
    return _marked(cell, WEAK) if is_weak else cell


def with_target_mark(cell: Cell, is_above_target: bool) -> Cell:
    return _marked(cell, ABOVE_TARGET) if is_above_target else cell


def _marked(cell: Cell, mark: str) -> Cell:
    return cell if cell.value is None else Cell(f"{mark}{cell.text}", cell.value, "warn")


def difference_cell(value: float | None) -> Cell:
    return fraction_cell(None) if value is None else Cell(f"{value:+z.4f}", value)


def rate_cell(value: float | None, tone: Tone = "") -> Cell:
    return Cell(rate(value), value, tone)


def metric_cell(key: str, value: float | None, tone: Tone = "") -> Cell:
    return rate_cell(value, tone) if METRICS[key].is_small else fraction_cell(value, tone)


def size_cell(size: float | None) -> Cell:
    return Cell(DASH if size is None else format_size(size), size)


def count_cell(count: int, tone: Tone = "") -> Cell:
    return Cell(f"{count:,}", count, tone)


def precision_cell(counts: Counts | None, base_rate: float, tone: Tone = "") -> Cell:
    """Show the precision at the base rate. "~" marks an estimate from zero false alarms."""
    precision = counts.precision_at(base_rate) if counts else None
    if counts is None or precision is None:
        return fraction_cell(None)
    return Cell(("" if counts.fp else "~") + percent(precision), precision, tone)


def rule(evaluation: Evaluation) -> str:
    """Name the decision rule behind an evaluation's figures."""
    if evaluation.budget:
        budget = f"{number(evaluation.budget.per_day)} false alert{'' if evaluation.budget.per_day == 1 else 's'} a day"
        if evaluation.threshold_in_use is None:
            return f"flagging nothing, as no threshold keeps to {budget}"
        return f"the threshold for {budget}"
    if evaluation.target_fpr is None:
        return evaluation.predictions.own_rule
    target = rate(evaluation.target_fpr)
    if evaluation.threshold(evaluation.target_fpr).value is None:
        return f"flagging nothing, as no threshold can guarantee FPR {target}"
    return f"the threshold for FPR {target}"


def sparkline(counts: np.ndarray) -> str:
    """Draw counts on a logarithmic scale, so that a single row is visible beside a million."""
    heights = np.log1p(counts) / max(np.log1p(counts.max()), 1e-9)
    return "".join(SPARKS[level] for level in np.ceil(heights * 8 - 1e-9).astype(int))


def bar(fraction: float, width: int = 10) -> str:
    filled = round(fraction * width)
    return "█" * filled + "░" * (width - filled)


def fraction_axis(label: str, *, can_zoom: bool = False) -> Axis:
    return Axis(label, (0, 1), FRACTION_TICKS, can_zoom)


def decade_axis(label: str, low: float, high: float) -> Axis:
    """Return an axis with a tick at each power of ten. `low` and `high` are log10 values."""
    last = math.ceil(high - 1e-9)
    low = min(low, last - 1)
    return Axis(label, (low, last), {power: rate(10.0**power) for power in range(math.ceil(low), last + 1)})


def count_heights(counts: np.ndarray) -> list[float]:
    """Convert counts to positions on a `count_axis`."""
    return np.log10(np.maximum(counts, 0.1)).tolist()


def count_axis(label: str, max_count: float) -> Axis:
    """Return a logarithmic axis for counts, with an extra tick for 0."""
    decades = decade_axis(label, 0, math.log10(max(max_count, 10)))
    return Axis(label, (-1, decades.limits[1]), {-1: "0", **decades.ticks})


def describe_split(experiment: Experiment) -> str:
    grouped = f"; each {experiment.group_column} on one side" if experiment.group_column else ""
    return f"{experiment.split} ({SPLITS[experiment.split or '']}{grouped})"


def run_name(result: Result) -> str:
    experiment = result.experiment
    return experiment.name or experiment.model + ("" if experiment.scaler == ANY_SCALER else f"/{experiment.scaler}")


def run_title(experiment: Experiment) -> str:
    """Like `run_name`, in words: "Logistic regression, unscaled"."""
    if experiment.name or experiment.scaler == ANY_SCALER:
        return model_title(experiment)
    scaler = "unscaled" if experiment.scaler == "none" else experiment.scaler
    return with_solver(f"{model_title(experiment)}, {scaler}", experiment)


def with_solver(name: str, experiment: Experiment) -> str:
    """Name any solver but ours. The app makes such runs by itself, and their scores can be far lower."""
    return name if solver_of(experiment) == OWN_SOLVER else f"{name}, {solver_of(experiment)}"


def real_alarms_column(base_rate: float, optional: int = 0) -> Column:
    """The column of the precision at the base rate."""
    return Column(f"real alarms at {one_in(base_rate)}", optional=optional, short_title="real alarms")


def marks_of(results: Iterable[Result]) -> list[str]:
    """Return the marks of several results, with "some" before a mark that not all of them have."""
    results = list(results)
    counts = Counter(mark for result in results for mark in result.marks)
    return [mark if count == len(results) else f"some {mark}" for mark, count in counts.items()]


def titled(title: str, result: Result) -> str:
    return f"{title}: {run_name(result)}"


def download_progress(received: int, size: int | None) -> str:
    """Format the progress of a download."""
    return (
        f"{bar(received / size, 20)} {format_size(received)} of {format_size(size)}" if size else format_size(received)
    )


def shortened(name: str, width: int) -> str:
    """Shorten a name by cutting out its middle, since related names tend to differ at the end."""
    return name if len(name) <= width else f"{name[: width // 3]}…{name[width // 3 + 1 - width :]}"
