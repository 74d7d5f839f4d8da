"""How far rows are from independent: copies of one row, one entity's rows and a burst in time tend to fail together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri, stdtrit

TIME_BLOCKS = 25
_ENOUGH_CLUSTERS = 15  # that hold an outcome, to measure how it clusters
_NEAR_FACTOR = 5
_NORMAL_QUANTILE = 1.96


@dataclass(frozen=True, eq=False)
class _Clustering:
    ids: np.ndarray  # each row's cluster, from 0
    sizes: np.ndarray
    is_copies: bool = False  # so the rows of a cluster are known to depend on each other
    is_in_time: bool = False  # so a burst may run on into the next cluster

    def design_effect(self, is_counted: np.ndarray) -> float:
        """The variance of the fraction of rows that is counted, over what independent rows would give."""
        rows = np.flatnonzero(is_counted)
        total, clusters = len(self.ids), len(self.sizes)
        fraction = len(rows) / total
        if clusters == 1 or not 0 < fraction < 1:
            return float(self.sizes @ self.sizes / total)  # nothing to measure: assume the worst
        counts = np.bincount(self.ids[rows], minlength=clusters)
        residuals = counts - fraction * self.sizes
        independent = total * fraction * (1 - fraction) * (clusters - 1) / clusters
        effect = float(residuals @ residuals / independent)
        if not self.is_copies and effect < chdtri(clusters - 1, 0.05) / (clusters - 1):
            return 1.0  # independent rows vary this much by chance
        if self.is_in_time:
            effect += 2 * max(0.0, float(residuals[1:] @ residuals[:-1])) / independent
        # The variance is itself an estimate, from few clusters (Korn and Graubard, 1998).
        allowance = (stdtrit(max(np.count_nonzero(counts) - 1, 2), 0.975) / _NORMAL_QUANTILE) ** 2
        most = total / 2 if self.is_in_time else self.sizes.max()
        return float(np.clip(1 + (effect - 1) * allowance, 1, most))


class ClusteredRows:
    """The rows that one rate is taken over, such as the benign test rows, and the clusters among them."""

    def __init__(
        self, scores: np.ndarray, groups: np.ndarray, times: np.ndarray | None, entities: np.ndarray | None
    ) -> None:
        self._scores, self._groups, self._times, self._entities = scores, groups, times, entities
        self._extremes: dict[tuple[_Clustering, int], np.ndarray] = {}

    def __len__(self) -> int:
        return len(self._scores)

    def design_effect(self, flagged: np.ndarray) -> float:
        """How many of these rows are worth one independent row, for the fraction that is flagged.

        Where few clusters hold the rarer outcome, the rows that came nearest to it are counted with it.
        """
        direction = 1 if 2 * np.count_nonzero(flagged) <= len(flagged) else -1
        is_rare = flagged if direction == 1 else ~flagged
        effects = [1.0]
        for clustering in self._clusterings:
            is_counted = is_rare | self._extreme(clustering, direction)
            effects.append(clustering.design_effect(is_counted))
            if clustering.is_copies:  # a much-copied row just short of the threshold might as well have crossed it
                effects.append(clustering.design_effect(is_counted | self._near(is_rare, direction)))
        return max(effects)

    def _near(self, is_rare: np.ndarray, direction: int) -> np.ndarray:
        """A mask of the highest scores, or the lowest: a few times as many as have the rarer outcome."""
        scores = direction * self._scores
        place = -1 - min(_NEAR_FACTOR * int(is_rare.sum()), len(self) // 2)
        return scores > np.partition(scores, place)[place]

    @cached_property
    def _clusterings(self) -> list[_Clustering]:
        found = [_clustering(self._groups, is_copies=True)]
        if self._entities is not None:
            found.append(_clustering(self._entities))
        if self._times is not None and len(self) >= 4:
            count = min(TIME_BLOCKS, len(self) // 2)
            blocks = np.empty(len(self), np.int64)
            blocks[np.argsort(self._times.view(np.int64), kind="stable")] = np.arange(len(self)) * count // len(self)
            found.append(_clustering(blocks, is_in_time=True))
        return [clustering for clustering in found if len(clustering.sizes) < len(self)]

    def _extreme(self, clustering: _Clustering, direction: int) -> np.ndarray:
        """A mask of the highest scores, or the lowest: just enough of them to reach into enough clusters."""
        if (clustering, direction) not in self._extremes:
            scores = direction * self._scores
            peaks = np.full(len(clustering.sizes), -np.inf)
            np.maximum.at(peaks, clustering.ids, scores)
            wanted = min(_ENOUGH_CLUSTERS, (len(peaks) + 1) // 2)
            level = np.partition(peaks, -wanted)[-wanted]
            if not clustering.is_copies:  # beyond a tenth, rows are too far from the threshold to say much of it
                most = max(len(self) // 10, wanted)
                level = max(level, np.partition(scores, -most)[-most])
            is_extreme = scores > level
            # A tree gives most rows one score, so only some of the tied rows are taken. Copies are taken together.
            tied = np.flatnonzero(scores == level)
            lots = self._groups[tied].astype(np.uint32) * np.uint32(0x9E3779B1)
            drawn = np.unique(lots)[: wanted - np.count_nonzero(peaks > level)]
            is_extreme[tied[lots <= drawn[-1]]] = True
            self._extremes[clustering, direction] = is_extreme
        return self._extremes[clustering, direction]


def _clustering(keys: np.ndarray, *, is_copies: bool = False, is_in_time: bool = False) -> _Clustering:
    sizes = np.bincount(keys)
    ids = (np.cumsum(sizes > 0, dtype=np.int32) - 1)[keys]
    return _Clustering(ids, sizes[sizes > 0].astype(np.float64), is_copies, is_in_time)
