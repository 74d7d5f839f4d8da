"""Choosing a y axis that tells good models apart. From 0 to 1, 0.98 and 0.999 are the same line."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from baserate.engine.views.values import Axis, Plot

_CROWDED = 0.95  # two series whose medians are above this cannot be told apart on a linear axis
_MAX_NINES = 5


def is_crowded(plot: Plot) -> bool:
    """Whether the best series lie too near 1 to be told apart on a linear axis."""
    if not (plot.y.can_zoom and plot.series):
        return False
    medians = sorted(float(np.median(series.y)) for series in plot.series)
    return min(medians[-2:]) > _CROWDED and any(min(series.y) < 1 for series in plot.series)


def zoomed(plot: Plot) -> Plot:
    """Return the plot with its y axis cut to the data, or stretched near 1 if the best series lie there."""
    if not (plot.y.can_zoom and plot.series):
        return plot
    if is_crowded(plot):
        return stretched(plot)
    values = np.concatenate([series.y for series in plot.series])
    ends = np.concatenate([values, *(end for series in plot.series for end in series.band or ())])
    step = 10.0 ** math.floor(math.log10(max(np.ptp(ends), 1e-6) / 1.5))
    step *= next(factor for factor in (0.5, 1, 2, 5) if np.ptp(ends) / step / factor <= 6)
    ticks = step * np.arange(math.floor(ends.min() / step), math.ceil(ends.max() / step - 1e-9) + 1)
    if len(ticks) < 2:
        return plot
    return replace(plot, y=Axis(plot.y.label, (ticks[0], ticks[-1]), {tick: f"{tick:.6g}" for tick in ticks.tolist()}))


def stretched(plot: Plot) -> Plot:
    """Give 0.9, 0.99 and 0.999 equal room, with 1 at the top."""
    if not (plot.y.can_zoom and plot.series):
        return plot
    values = np.concatenate([series.y for series in plot.series])
    nines = int(np.clip(math.floor(-math.log10(1 - values[values < 1].max(initial=0)) + 1e-6), 2, _MAX_NINES))

    def position(fractions: Sequence[float]) -> list[float]:
        return (-np.log10(1 - np.clip(fractions, 0, 1) + 10.0**-nines / 4)).tolist()

    levels = [0.0, 0.5, *(1 - 10.0**-count for count in range(1, nines + 1)), 1.0]
    levels = levels[int(np.clip(np.searchsorted(levels, values.min(), "right") - 1, 0, len(levels) - 2)) :]
    ticks = dict(zip(position(levels), (f"{level:.6g}" for level in levels), strict=True))
    return _with_y(plot, Axis(plot.y.label, (min(ticks), max(ticks)), ticks), position)


def _with_y(plot: Plot, axis: Axis, position: Callable[[Sequence[float]], list[float]]) -> Plot:
    series = [
        replace(each, y=position(each.y), band=each.band and (position(each.band[0]), position(each.band[1])))
        for each in plot.series
    ]
    return replace(plot, y=axis, series=series)
