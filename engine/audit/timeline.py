"""Rows over time, for the checks that look at it."""

import numpy as np

from baserate.engine.audit.bench import Bench
from baserate.engine.views import wording
from baserate.engine.views.values import Axis, Plot, Series

_BINS = 120


def clock(moments: np.ndarray) -> list[str]:
    """As briefly as tells them apart."""
    span = moments.max() - moments.min()
    form = "%H:%M" if span < np.timedelta64(1, "D") else "%d %b %H:%M" if span < np.timedelta64(30, "D") else "%Y-%m-%d"
    return [f"{moment.item():{form}}" for moment in moments.astype("datetime64[us]")]


def periods(times: np.ndarray, count: int) -> np.ndarray:
    """Stretches with about as many rows each. Equal times stay together."""
    micros = times.view(np.int64)
    return np.searchsorted(np.quantile(micros, np.arange(1, count) / count, method="lower"), micros)


def timeline_plot(bench: Bench) -> Plot:
    times = bench.times[: len(bench.dataset)]
    known = ~np.isnat(times)
    micros, is_attack = times[known].view(np.int64), (bench.sides[known] > 0) & bool(bench.dataset.benign)
    places = (micros - micros.min()) / (np.ptp(micros) + 1)
    sides = {"benign": ~is_attack, "attacks": is_attack} if bench.dataset.benign else {"all": ~is_attack}
    counts = {name: np.histogram(places[rows], _BINS, (0, 1))[0] for name, rows in sides.items()}
    x, ticks = np.linspace(0, 1, _BINS).tolist(), np.linspace(0, 1, 5)
    moments = (micros.min() + (ticks * np.ptp(micros)).astype(np.int64)).view("datetime64[us]")
    return Plot(
        "Rows over time",
        Axis("time", (0, 1), dict(zip(ticks.tolist(), clock(moments), strict=True))),
        wording.count_axis("rows", max(line.max() for line in counts.values())),
        [Series(name, x, wording.count_heights(line)) for name, line in counts.items()],
    )
