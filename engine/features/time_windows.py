"""Count rows or bytes in a time window, overall or per host, in one pass."""

import numpy as np

from baserate.datasets.common.kernels import kernel

_CLOCK_RESET = 1_000_000  # microseconds; a larger step back means a clock reset, or files out of order


def microseconds(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[us]", copy=False).view(np.int64)


def monotonic_times(times: np.ndarray) -> np.ndarray:
    """Return the times as microseconds that never decrease. The rows must be in order of arrival."""
    ticks = microseconds(times)
    return ticks if (ticks[1:] >= ticks[:-1]).all() else _make_monotonic(ticks, np.empty_like(ticks))


def window_totals(
    times: np.ndarray,
    seconds: float,
    amounts: np.ndarray | None = None,
    hosts: np.ndarray | None = None,
    *,
    fixed: bool = False,
    in_order: bool = False,
) -> np.ndarray:
    """Return the number of rows in each row's window, or the sum of their integer `amounts`.

    With `hosts` (integer codes), only rows of the same host count. A row without a time gets NaN.

    By default the window slides, and holds the row and its past. If the rows are `in_order` of arrival, as packets are,
    the past is the preceding rows less than `seconds` older. Otherwise a row with an equal time may have come later, so
    the past is the rows with a strictly earlier time, at most `seconds` older.

    With `fixed`, the windows are consecutive bins that start at the first time. Every row gets its whole bin's total,
    which is known only when the bin ends.
    """
    width = _window_microseconds(seconds)
    if in_order and not fixed and hosts is None:
        return _running_total_all_hosts(monotonic_times(times), width, amounts, np.empty(len(times)))
    if in_order:
        return _running_totals(monotonic_times(times), width, amounts, hosts, fixed, True, np.empty(len(times)))
    timed = np.flatnonzero(~np.isnat(times))
    ticks = microseconds(times)
    order = timed[np.argsort(ticks[timed], kind="stable")]
    amounts, hosts = (None if values is None else values[order] for values in (amounts, hosts))
    totals = np.full(len(times), np.nan)
    totals[order] = _running_totals(ticks[order], width, amounts, hosts, fixed, False, np.empty(len(order)))
    return totals


def timeline(
    times: np.ndarray, seconds: float, labels: np.ndarray, *, in_order: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Count rows per fixed bin and label. Returns the indices of the non-empty bins, and counts as bins x labels."""
    totals = window_totals(times, seconds, hosts=labels, fixed=True, in_order=in_order)
    timed = ~np.isnan(totals)
    ticks = (monotonic_times(times) if in_order else microseconds(times))[timed]
    bins, inverse = np.unique((ticks - ticks.min(initial=2**62)) // _window_microseconds(seconds), return_inverse=True)
    counts = np.zeros((len(bins), int(labels.max(initial=0)) + 1), np.int64)
    counts[inverse, labels[timed]] = totals[timed]
    return bins, counts


def _window_microseconds(seconds: float) -> int:
    if not 1e-6 <= seconds <= 1e9:
        raise ValueError("The window must be between one microsecond and a billion seconds long.")
    return round(seconds * 1e6)


@kernel
def _make_monotonic(ticks: np.ndarray, steady: np.ndarray) -> np.ndarray:
    """Write non-decreasing times to `steady`.

    During a small step back, the clock stands still. After a large one, it continues from where it was.
    """
    now, shift = ticks[0], 0
    for row, tick in enumerate(ticks):
        if tick >= now:
            now, shift = tick, 0
        elif tick + shift >= now:
            now = tick + shift
        elif now - (tick + shift) > _CLOCK_RESET:
            shift = now - tick
        steady[row] = now
    return steady


@kernel
def _running_totals(
    ticks: np.ndarray,
    width: int,
    amounts: np.ndarray | None,
    hosts: np.ndarray | None,
    fixed: bool,
    in_order: bool,
    totals: np.ndarray,
) -> np.ndarray:
    """Fill `totals` as `window_totals` describes, from sorted `ticks` and a `width` in microseconds.

    Keeps one running sum per host. Each row is added once, at `head`, and subtracted once, at `tail`.
    """
    if not len(ticks):
        return totals
    sums = np.zeros(1 if hosts is None else np.int64(hosts.max()) + 1, np.int64)
    max_age = width - 1 if in_order else width
    head = tail = 0
    for row, now in enumerate(ticks):
        if fixed:
            start = now - (now - ticks[0]) % width
            end = start + width
        else:
            start, end = now - max_age, now
        while head < len(ticks) and (head <= row if in_order and not fixed else ticks[head] < end):
            sums[0 if hosts is None else hosts[head]] += 1 if amounts is None else amounts[head]
            head += 1
        while ticks[tail] < start:
            sums[0 if hosts is None else hosts[tail]] -= 1 if amounts is None else amounts[tail]
            tail += 1
        amount = 1 if amounts is None else amounts[row]
        uncounted = amount if head <= row else 0  # the row itself, if it is not in the sum yet
        totals[row] = sums[0 if hosts is None else hosts[row]] + uncounted
    return totals


@kernel
def _running_total_all_hosts(
    ticks: np.ndarray, width: int, amounts: np.ndarray | None, totals: np.ndarray
) -> np.ndarray:
    """A faster `_running_totals` for the usual case (sliding, in order, no hosts): the sum stays in a register."""
    tail, total = np.uint64(0), 0  # unsigned, so that numba skips its check for negative indices
    for row, now in enumerate(ticks):
        total += 1 if amounts is None else amounts[row]
        while ticks[tail] <= now - width:
            total -= 1 if amounts is None else amounts[tail]
            tail += np.uint64(1)
        totals[row] = total
    return totals
