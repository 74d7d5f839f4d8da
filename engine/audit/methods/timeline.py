"""Rows over time, for the checks that look at it."""

import numpy as np

from baserate.engine.audit.context import AuditContext
from baserate.engine.features.time_windows import timeline
from baserate.engine.views import formatting
from baserate.engine.views.values import Axis, Plot, Series

_BINS = 120


def clock(moments: np.ndarray) -> list[str]:
    """As briefly as tells them apart."""
    span = moments.max() - moments.min()
    form = "%H:%M" if span < np.timedelta64(1, "D") else "%d %b %H:%M" if span < np.timedelta64(30, "D") else "%Y-%m-%d"
    if moments.min().astype("datetime64[Y]") != moments.max().astype("datetime64[Y]"):
        form = "%Y-%m-%d" if span >= np.timedelta64(30, "D") else "%Y-%m-%d %H:%M"
    return [f"{moment.item():{form}}" for moment in moments.astype("datetime64[us]")]


def periods(times: np.ndarray, count: int) -> np.ndarray:
    """Stretches with about as many rows each. Equal times stay together."""
    micros = times.view(np.int64)
    return np.searchsorted(np.quantile(micros, np.arange(1, count) / count, method="lower"), micros)


def timeline_plot(context: AuditContext) -> Plot:
    times = context.own_times
    first, span = np.nanmin(times), np.nanmax(times) - np.nanmin(times)
    seconds = (span / np.timedelta64(1, "s") + 1e-3) / _BINS
    names = ["benign", "attacks"] if context.dataset.benign else ["all"]
    bins, found = timeline(times, seconds, np.minimum(context.sides, len(names) - 1))
    counts = np.zeros((_BINS, found.shape[1]))
    np.add.at(counts, bins.clip(max=_BINS - 1), found)
    x, ticks = np.linspace(0, 1, _BINS).tolist(), np.linspace(0, 1, 5)
    moments = first + ticks * span
    return Plot(
        "Rows over time",
        Axis("time", (0, 1), dict(zip(ticks.tolist(), clock(moments), strict=True))),
        formatting.count_axis("rows", counts.max()),
        [Series(name, x, formatting.count_heights(line)) for name, line in zip(names, counts.T, strict=False)],
        name="rows-over-time",
    )
