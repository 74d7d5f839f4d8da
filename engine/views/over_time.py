"""Tables and plots of a detector's scores, period by period."""

from collections.abc import Mapping, Sequence

import numpy as np

from baserate.engine.metrics.over_time import RATES, PeriodScores
from baserate.engine.metrics.table import METRICS
from baserate.engine.views import formatting
from baserate.engine.views.values import Axis, Cell, Column, Plot, Series, Table

_MAX_TICKS = 7


def periods_table(title: str, periods: Sequence[PeriodScores], **details: object) -> Table:
    """List each period's rates with their intervals. `details` are further fields of the Table."""
    columns = [Column("period", left=True), Column("rows", optional=2), Column("attacks", optional=2)]
    for rate in RATES:
        columns += [Column(METRICS[rate].title), Column("95%", optional=1 if rate == "f1" else 3)]
    columns.append(Column("F1, new rows"))
    rows = []
    for period in periods:
        counts = period.counts
        row = [Cell(period.name), *map(formatting.count_cell, (counts.attacks + counts.benign, counts.attacks))]
        for rate in RATES:
            interval = period.interval(rate)
            is_small = interval and METRICS[rate].is_small
            text = formatting.rates_between(interval) if interval and is_small else formatting.format_interval(interval)
            row += [formatting.metric_cell(rate, period.value(rate)), Cell(text, tone="dim")]
        rows.append([*row, formatting.fraction_cell(period.new_rows.f1)])
    return Table(title, columns, rows, **details)  # type: ignore[arg-type]


def rate_plot(
    rate: str,
    title: str,
    lines: Mapping[str, Sequence[PeriodScores]],
    levels: Mapping[str, float | None],
    **details: object,
) -> Plot:
    """Plot one rate over the periods, with its 95% band. `levels` are drawn as horizontal lines."""
    names = [period.name for period in next(iter(lines.values()))]
    last = max(len(names) - 1, 1)
    series = [_series(name, periods, rate) for name, periods in lines.items()]
    series += [Series(name, [0, last], [level, level]) for name, level in levels.items() if level is not None]
    series = [each for each in series if each.x]
    step = -(-len(names) // _MAX_TICKS)
    step = next(round_step for round_step in (*(1, 2, 3, 4, 6, 12, 24), step) if round_step >= step)
    x = Axis("period", (0, last), {index: names[index] for index in range(0, len(names), step)})
    label = METRICS[rate].title
    y = formatting.fraction_axis(label)
    if METRICS[rate].is_small:
        y = _small_rate_axis(label, max((max(each.y) for each in series), default=0))
    return Plot(title, x, y, series, **details)  # type: ignore[arg-type]


def _series(name: str, periods: Sequence[PeriodScores], rate: str) -> Series:
    x, y, low, high = [], [], [], []
    for index, period in enumerate(periods):
        value, interval = period.value(rate), period.interval(rate)
        if value is not None and interval:
            x.append(index)
            y.append(value)
            low.append(interval[0])
            high.append(interval[1])
    return Series(name, x, y, (low, high))


def _small_rate_axis(label: str, highest: float) -> Axis:
    """Return a linear axis from 0 to the next round number."""
    tops = (digit * 10.0**power for power in range(-4, 1) for digit in (1, 2, 4, 8))
    top = next(top for top in tops if top >= highest)
    return Axis(label, (0, top), {float(tick): f"{100 * tick:.3g}%" for tick in np.linspace(0, top, 5)})
