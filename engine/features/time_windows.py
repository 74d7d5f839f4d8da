"""Rows or bytes in a window of time, overall or by host, in one pass."""

import numpy as np

from baserate.engine.core.kernels import kernel

_RESET = 1_000_000  # microseconds: a longer step back is a clock that was set, or files out of order


def microseconds(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[us]", copy=False).view(np.int64)


def monotonic_times(times: np.ndarray) -> np.ndarray:
    """The times of rows that arrived in this order, in microseconds that never step back."""
    ticks = microseconds(times)
    return ticks if (ticks[1:] >= ticks[:-1]).all() else _steadied(ticks, np.empty_like(ticks))


def window_totals(
    times: np.ndarray,
    seconds: float,
    amounts: np.ndarray | None = None,
    hosts: np.ndarray | None = None,
    *,
    fixed: bool = False,
    in_order: bool = False,
) -> np.ndarray:
    """For each row, the rows in its window or their whole-numbered `amounts`; with `hosts` (codes), its own host's.

    A sliding window holds the row and its past. If the rows are `in_order` of arrival, as packets are, that is
    the rows above it, less than `seconds` older. Otherwise order means nothing, and rows with an equal time may
    have come later: the past is the rows with an earlier time, at most `seconds` older. A row with no time gets NaN.

    `fixed` bins start at the first time. Every row gets its whole bin's total, which is known only at the bin's end.
    """
    width = _width(seconds)
    if in_order and not fixed and hosts is None:
        return _overall(monotonic_times(times), width, amounts, np.empty(len(times)))
    if in_order:
        return _totals(monotonic_times(times), width, amounts, hosts, fixed, True, np.empty(len(times)))
    timed = np.flatnonzero(~np.isnat(times))
    ticks = microseconds(times)
    order = timed[np.argsort(ticks[timed], kind="stable")]
    amounts, hosts = (None if values is None else values[order] for values in (amounts, hosts))
    totals = np.full(len(times), np.nan)
    totals[order] = _totals(ticks[order], width, amounts, hosts, fixed, False, np.empty(len(order)))
    return totals


def timeline(
    times: np.ndarray, seconds: float, labels: np.ndarray, *, in_order: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the fixed bins that hold any row, from 0, and their rows by label: one column a label."""
    totals = window_totals(times, seconds, hosts=labels, fixed=True, in_order=in_order)
    timed = ~np.isnan(totals)
    ticks = (monotonic_times(times) if in_order else microseconds(times))[timed]
    bins, places = np.unique((ticks - ticks.min(initial=2**62)) // _width(seconds), return_inverse=True)
    counts = np.zeros((len(bins), int(labels.max(initial=0)) + 1), np.int64)
    counts[places, labels[timed]] = totals[timed]
    return bins, counts


def _width(seconds: float) -> int:
    if not 1e-6 <= seconds <= 1e9:
        raise ValueError("A window lasts from a microsecond to a billion seconds.")
    return round(seconds * 1e6)


@kernel
def _steadied(ticks: np.ndarray, steady: np.ndarray) -> np.ndarray:
    """The clock stands still through a small step back. After a large one it carries on from where it was."""
    now, shift = ticks[0], 0
    for row, tick in enumerate(ticks):
        if tick >= now:
            now, shift = tick, 0
        elif tick + shift >= now:
            now = tick + shift
        elif now - (tick + shift) > _RESET:
            shift = now - tick
        steady[row] = now
    return steady


@kernel
def _totals(
    ticks: np.ndarray,
    width: int,
    amounts: np.ndarray | None,
    hosts: np.ndarray | None,
    fixed: bool,
    in_order: bool,
    totals: np.ndarray,
) -> np.ndarray:
    """Rows enter a running sum at its head and leave at its tail, each once."""
    if not len(ticks):
        return totals
    sums = np.zeros(1 if hosts is None else np.int64(hosts.max()) + 1, np.int64)
    head = tail = 0
    for row, now in enumerate(ticks):
        if fixed:
            start = now - (now - ticks[0]) % width
            end = start + width
        else:
            start, end = now - width + in_order, now
        while head < len(ticks) and (head <= row if in_order and not fixed else ticks[head] < end):
            sums[0 if hosts is None else hosts[head]] += 1 if amounts is None else amounts[head]
            head += 1
        while ticks[tail] < start:
            sums[0 if hosts is None else hosts[tail]] -= 1 if amounts is None else amounts[tail]
            tail += 1
        itself = 0 if head > row else 1 if amounts is None else amounts[row]
        totals[row] = sums[0 if hosts is None else hosts[row]] + itself
    return totals


@kernel
def _overall(ticks: np.ndarray, width: int, amounts: np.ndarray | None, totals: np.ndarray) -> np.ndarray:
    """The commonest case of `_totals`, with its one sum in a register."""
    tail, total = np.uint64(0), 0  # an unsigned index is not checked for counting from the end
    for row, now in enumerate(ticks):
        total += 1 if amounts is None else amounts[row]
        while ticks[tail] <= now - width:
            total -= 1 if amounts is None else amounts[tail]
            tail += np.uint64(1)
        totals[row] = total
    return totals
