"""One Gini tree on binned columns. Every tree model is built from this."""

from dataclasses import dataclass

import numpy as np

from baserate.engine.core.kernels import kernel, prefetch
from baserate.engine.models.trees.binning import BINS, Bins
from baserate.engine.models.trees.sparse_histogram import MANY_CLASSES, best_chained_cut, chain_rows

LEAF = 0  # no node's child is the root
_LARGE_NODE = 2_048  # from here on, copying a histogram costs less than filling it
_AHEAD = 12  # rows to fetch early: a node's rows lie scattered through far more memory than any cache


@dataclass(frozen=True, eq=False)
class Tree:
    column: np.ndarray
    threshold: np.ndarray  # values above it go to child + 1
    child: np.ndarray
    shares: np.ndarray  # nodes x classes

    @property
    def depth(self) -> int:
        level, depth = self.child[:1], 0
        while len(level := level[level != LEAF]):
            level, depth = self.child[np.r_[level, level + 1]], depth + 1
        return depth

    def add_votes(self, X: np.ndarray, votes: np.ndarray, max_depth: int = 1 << 30) -> None:
        _add_votes(X, self.column, self.threshold, self.child, self.shares, max_depth, votes)


@dataclass(frozen=True, eq=False)
class BinnedData:
    bins: Bins
    y: np.ndarray
    classes: int


def build_tree(
    rows: BinnedData,
    weights: np.ndarray,
    *,
    max_depth: int | None,
    rng: np.random.Generator,
    columns: np.ndarray | None = None,
    per_split: int | None = None,
) -> tuple[Tree, np.ndarray]:
    """The tree, and the leaf of each row that has weight. Each split tries `per_split` of `columns`."""
    bins, y, classes = rows.bins, rows.y, rows.classes
    columns = np.arange(len(bins.columns)) if columns is None else columns
    leaves = np.zeros(len(y), np.int32)
    column, threshold, child, shares = _grow(
        bins.codes,
        bins.edges,
        y,
        weights,
        classes,
        columns.astype(np.uint32),
        min(per_split or len(columns), len(columns)),
        min(max_depth or len(y), len(y)),
        rng.integers(1 << 63, dtype=np.uint64),
        leaves,
    )
    return Tree(bins.columns[column].astype(np.uint32), threshold, child, shares), leaves


@kernel
def _scramble(state: np.uint64) -> np.uint64:
    state = (state ^ (state >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return (state ^ (state >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


@kernel
def _grow(
    codes: np.ndarray,
    edges: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    classes: int,
    columns: np.ndarray,
    per_split: int,
    max_depth: int,
    seed: np.uint64,
    leaves: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    rows = np.flatnonzero(weights).astype(np.uint32)
    spill = np.empty_like(rows)
    capacity = min(2 * len(rows), 2 << min(max_depth, 40)) + 1
    column, threshold = np.zeros(capacity, np.uint32), np.empty(capacity)
    child, totals = np.empty(capacity, np.uint32), np.empty((capacity, classes))
    # Padded, or every column's commonest bin would fight for the same few cache lines.
    is_chained = classes >= MANY_CLASSES
    histogram = np.zeros((per_split * (not is_chained), BINS + 5, classes))
    heads = np.zeros((per_split * is_chained, BINS + 5), np.uint32)
    links = np.empty((per_split * is_chained, len(rows) + 1), np.uint32)
    occupied = np.zeros((per_split, BINS + 8), np.uint8)
    left = np.zeros(classes)

    # Most splits peel a few rows off a large node, so the larger child's sums are its parent's less its sibling's.
    # That is exact only for whole weights, and a histogram is of use only if every split tries the same columns.
    is_exact = bool((weights == np.floor(weights)).all())
    can_inherit = is_exact and per_split == len(columns) and not is_chained
    inherited, heir = np.zeros((per_split * can_inherit, BINS + 5, classes)), -1
    slot_of = np.zeros(codes.shape[1], np.int64)
    slot_of[columns] = np.arange(len(columns))
    _add_up(y, weights, rows, totals[0])

    # A node's draws hang on its path alone, so a shallow tree is the top of a deep one.
    pending = [(0, 0, len(rows), 0, seed)]
    nodes = 1
    while pending:
        node, start, stop, depth, state = pending.pop()
        here = rows[start:stop]
        inherits = can_inherit and len(here) >= _LARGE_NODE
        best, best_column, below, above = -1.0, 0, 0, 0
        if depth < max_depth and np.count_nonzero(totals[node]) > 1:
            if inherits and node != heir:
                inherited[:] = 0.0
                _fill(codes, y, weights, here, columns, inherited, occupied)
            order = columns.copy()
            for first in range(0, len(order), per_split):  # draw again only if no drawn column varies
                last = min(first + per_split, len(order))
                for place in range(first, last):
                    state = _scramble(state)
                    other = place + np.int64((state >> np.uint64(33)) % np.uint64(len(order) - place))
                    order[place], order[other] = order[other], order[place]
                drawn = order[first:last]
                if is_chained:
                    chain_rows(codes, here, drawn, heads, links, occupied)
                    best, slot, below, above = best_chained_cut(
                        y, weights, here, heads, links, occupied, totals[node], left
                    )
                    best_column = drawn[slot]
                else:
                    if inherits:
                        _copy_columns(inherited, slot_of[drawn], histogram, occupied)
                    else:
                        _fill(codes, y, weights, here, drawn, histogram, occupied)
                    for slot in range(len(drawn)):
                        purity, low, high = _best_cut(histogram[slot], occupied[slot], totals[node], left)
                        if purity > best:
                            best, best_column, below, above = purity, drawn[slot], low, high
                if best >= 0:
                    break
        if best < 0:
            child[node], threshold[node] = LEAF, np.inf
            for row in here:
                leaves[row] = node
            continue
        middle = start + _partition(codes, best_column, below, here, spill)
        column[node], child[node] = best_column, nodes
        threshold[node] = edges[best_column, below] / 2 + edges[best_column, above - 1] / 2
        small = (nodes + 1, middle, stop, depth + 1, _scramble(state + np.uint64(1)))
        large = (nodes, start, middle, depth + 1, _scramble(state + np.uint64(2)))
        if stop - middle > middle - start:
            small, large = large, small
        few, many = rows[small[1] : small[2]], rows[large[1] : large[2]]
        _add_up(y, weights, few, totals[small[0]])
        if is_exact:
            for label in range(classes):
                totals[large[0], label] = totals[node, label] - totals[small[0], label]
        else:
            _add_up(y, weights, many, totals[large[0]])
        if inherits and len(many) >= _LARGE_NODE and depth + 1 < max_depth:
            _fill(codes, y, weights, few, columns, histogram, occupied)
            inherited -= histogram
            histogram[:], occupied[:], heir = 0.0, 0, large[0]
        pending.append(small)
        pending.append(large)
        nodes += 2
    shares = totals[:nodes].copy()
    for node in range(nodes):
        shares[node] /= totals[node].sum()
    return column[:nodes].copy(), threshold[:nodes].copy(), child[:nodes].copy(), shares


@kernel
def _add_up(y: np.ndarray, weights: np.ndarray, rows: np.ndarray, totals: np.ndarray) -> None:
    totals[:] = 0.0
    for row in rows:
        totals[y[row]] += weights[row]


@kernel
def _copy_columns(source: np.ndarray, slots: np.ndarray, histogram: np.ndarray, occupied: np.ndarray) -> None:
    for slot in range(len(slots)):
        for code in range(BINS):
            occupied[slot, code] = 0
            for label in range(source.shape[2]):
                histogram[slot, code, label] = source[slots[slot], code, label]
                occupied[slot, code] |= histogram[slot, code, label] > 0


@kernel
def _fill(
    codes: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    histogram: np.ndarray,
    occupied: np.ndarray,
) -> None:
    is_small = len(rows) < 2 * BINS  # in a large node it is cheaper to look at the bins afterwards
    cells, width = codes.reshape(-1), codes.shape[1]
    for place, row in enumerate(rows):
        if place + _AHEAD < len(rows):
            coming = np.int64(rows[place + _AHEAD])
            prefetch(cells, coming * width)
            prefetch(cells, coming * width + width - 1)
            prefetch(y, coming)
            prefetch(weights, coming)
        label, weight = np.uint64(y[row]), weights[row]
        for slot in range(len(columns)):
            code = codes[row, columns[slot]]
            histogram[slot, code, label] += weight
            if is_small:
                occupied[slot, code] = 1
    for slot in range(0 if is_small else len(columns)):
        for code in range(BINS):
            for weighed in range(histogram.shape[2]):
                occupied[slot, code] |= histogram[slot, code, weighed] > 0


@kernel
def _best_cut(
    histogram: np.ndarray, occupied: np.ndarray, totals: np.ndarray, left: np.ndarray
) -> tuple[float, int, int]:
    """The purest cut, and the occupied bins on either side of it. Leaves the histogram empty."""
    best, below, above, previous = -1.0, 0, 0, -1
    left[:] = 0.0
    words = occupied.view(np.uint64)
    for word in range(len(words)):
        if words[word] == 0:  # deep nodes fill few bins, so skip eight at a time
            continue
        for code in range(8 * word, 8 * word + 8):
            if not occupied[code]:
                continue
            left_weight = right_weight = left_squares = right_squares = 0.0
            for label in range(len(totals)):
                right = totals[label] - left[label]
                left_weight += left[label]
                right_weight += right
                left_squares += left[label] * left[label]
                right_squares += right * right
                left[label] += histogram[code, label]
                histogram[code, label] = 0.0
            if previous >= 0 and right_weight > 0:
                purity = left_squares / left_weight + right_squares / right_weight
                if purity > best:
                    best, below, above = purity, previous, code
            previous = code
        words[word] = 0
    return best, below, above


@kernel
def _partition(codes: np.ndarray, column: int, last_left: int, rows: np.ndarray, spill: np.ndarray) -> int:
    """Stable, so that every node reads its rows in memory order."""
    kept = moved = 0
    cells, width = codes.reshape(-1), codes.shape[1]
    for place, row in enumerate(rows):
        prefetch(cells, np.int64(rows[min(place + 2 * _AHEAD, len(rows) - 1)]) * width + column)
        goes_left = codes[row, column] <= last_left
        rows[kept] = spill[moved] = row
        kept += goes_left
        moved += 1 - goes_left
    for place in range(moved):
        rows[kept + place] = spill[place]
    return kept


@kernel
def _add_votes(
    X: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    child: np.ndarray,
    shares: np.ndarray,
    max_depth: int,
    votes: np.ndarray,
) -> None:
    # All rows go down a level together: their memory reads overlap, where one row's would queue.
    nodes = np.zeros(len(X), np.uint32)
    moving = np.arange(len(X)).astype(np.uint32)
    count, depth = len(X) * (child[0] != LEAF), 0
    while count and depth < max_depth:
        still = np.uint32(0)
        for place in range(count):
            row = moving[place]
            node = nodes[row]
            nodes[row] = node = child[node] + np.uint32(X[row, column[node]] > threshold[node])
            moving[still] = row
            still += np.uint32(child[node] != LEAF)
        count, depth = np.int64(still), depth + 1
    for row in range(len(X)):
        for label in range(shares.shape[1]):
            votes[row, label] += shares[nodes[row], label]
