import numpy as np
import polars as pl
import pytest

from baserate.engine.features.time_windows import monotonic_times, timeline, window_totals
from captures import mirai


def seconds(*values):
    return (np.array(values) * 1e6).round().astype("datetime64[us]")


def slow_totals(times, width, amounts, hosts, fixed, in_order):
    totals, rows = [], np.arange(len(times))
    for row, now in enumerate(times):
        if fixed:
            inside = (times - np.nanmin(times)) // width == (now - np.nanmin(times)) // width
        elif in_order:
            inside = (rows <= row) & (times > now - width)
        else:
            inside = (rows == row) | ((times < now) & (times >= now - width))
        totals.append(np.nan if np.isnan(now) else amounts[inside & (hosts == hosts[row])].sum())
    return totals


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("in_order", [False, True])
@pytest.mark.parametrize("by_host", [False, True])
@pytest.mark.parametrize("in_bytes", [False, True])
def test_totals_equal_the_slow_ones(fixed, in_order, by_host, in_bytes):
    rng = np.random.default_rng(0)
    for width in (1, 3, 20, 1000):
        times = rng.integers(5, 100, 120).astype(float)
        times = np.sort(times) if in_order else np.where(rng.random(120) < 0.1, np.nan, times)
        amounts = rng.integers(1, 1501, 120) if in_bytes else np.ones(120, int)
        hosts = rng.integers(0, 4, 120) if by_host else np.zeros(120, int)
        given = amounts if in_bytes else None, hosts if by_host else None
        ours = window_totals(seconds(*times), width, *given, fixed=fixed, in_order=in_order)
        np.testing.assert_array_equal(ours, slow_totals(times, width, amounts, hosts, fixed, in_order))


def test_bytes_of_real_packets_equal_polars(data):
    table = mirai(data).table.head(38_363).unique("Time", maintain_order=True)
    theirs = table.select(pl.col("Length").rolling_sum_by("Time", "10s")).to_series().to_numpy()
    assert (window_totals(table["Time"].to_numpy(), 10, table["Length"].to_numpy(), in_order=True) == theirs).all()


def test_later_packets_change_nothing(data):
    times = mirai(data).times
    whole = window_totals(times, 10, in_order=True)
    for end in (1, 40_000, *(np.flatnonzero(np.diff(times) < np.timedelta64(0, "us")) + 1)):
        assert (window_totals(times[:end], 10, in_order=True) == whole[:end]).all()


@pytest.mark.parametrize(
    ("times", "steady"),
    [
        ((10, 9.9, 10.1), (10, 10, 10.1)),
        ((100, 101, 50, 52, 51.5, 53), (100, 101, 101, 103, 103, 104)),
        ((100, 0, 101), (100, 100, 101)),
    ],
)
def test_the_clock_never_steps_back(times, steady):
    assert (monotonic_times(seconds(*times)) == seconds(*steady).view(np.int64)).all()


def test_the_timeline_counts_each_label():
    bins, counts = timeline(seconds(65, 5, np.nan, 14, 15, 6), 10, np.array([1, 0, 0, 1, 0, 0]))
    assert (bins.tolist(), counts.tolist()) == ([0, 1, 6], [[2, 1], [1, 0], [0, 1]])
    assert not len(timeline(seconds(np.nan), 10, np.array([0]))[0])
