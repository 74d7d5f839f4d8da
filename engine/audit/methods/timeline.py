"""Helpers for the checks that involve time: labels, periods and a plot."""

import numpy as np

from baserate.engine.audit.context import AuditContext
from baserate.engine.features.time_windows import timeline
from baserate.engine.views import formatting
from baserate.engine.views.values import Axis, Plot, Series

_BINS = 120


def format_times(times: np.ndarray) -> list[str]:
    """Format the times with only as much detail as their range needs."""
    span = times.max() - times.min()
    if span >= np.timedelta64(30, "D"):
        pattern = "%Y-%m-%d"
    elif times.min().astype("datetime64[Y]") != times.max().astype("datetime64[Y]"):
        pattern = "%Y-%m-%d %H:%M"
    elif span >= np.timedelta64(1, "D"):
        pattern = "%d %b %H:%M"
    else:
        pattern = "%H:%M"
    return [f"{time.item():{pattern}}" for time in times.astype("datetime64[us]")]


def assign_periods(times: np.ndarray, count: int) -> np.ndarray:
    """Return each row's period, out of `count` periods with about equally many rows. Equal times stay together."""
    micros = times.view(np.int64)
    return np.searchsorted(np.quantile(micros, np.arange(1, count) / count, method="lower"), micros)


def timeline_plot(context: AuditContext) -> Plot:
    """Plot the number of benign rows and of attack rows over time."""
    times = context.dataset_times
    first, span = np.nanmin(times), np.nanmax(times) - np.nanmin(times)
    bin_seconds = (span / np.timedelta64(1, "s") + 1e-3) / _BINS
    names = ["benign", "attacks"] if context.dataset.benign else ["all"]
    bins, bin_counts = timeline(times, bin_seconds, np.minimum(context.coarse_labels, len(names) - 1))
    counts = np.zeros((_BINS, bin_counts.shape[1]))
    np.add.at(counts, bins.clip(max=_BINS - 1), bin_counts)
    x, ticks = np.linspace(0, 1, _BINS).tolist(), np.linspace(0, 1, 5)
    tick_labels = format_times(first + ticks * span)
    return Plot(
        "Rows over time",
        Axis("time", (0, 1), dict(zip(ticks.tolist(), tick_labels, strict=True))),
        formatting.count_axis("rows", counts.max()),
        [Series(name, x, formatting.count_heights(line)) for name, line in zip(names, counts.T, strict=False)],
        name="rows-over-time",
    )
