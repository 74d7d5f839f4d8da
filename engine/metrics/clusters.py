"""Design effects: how much the dependence between rows inflates the variance of a rate.

Duplicates, the rows of one entity and the rows of a burst in time tend to be misclassified together.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri, stdtrit

from baserate.engine.core.grouping import sorted_distinct

TIME_BLOCKS = 25
_MIN_CLUSTERS = 15  # an outcome must occur in this many clusters for its design effect to be measured
_NEAR_FACTOR = 5  # rows that count as near the threshold, per row with the rarer outcome
_NORMAL_QUANTILE = 1.96
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)  # Fibonacci hashing


@dataclass(frozen=True, eq=False)
class _Clustering:
    ids: np.ndarray  # each row's cluster, from 0
    sizes: np.ndarray
    is_duplicates: bool = False  # if so, the rows of a cluster are known to be dependent
    is_temporal: bool = False  # if so, a burst may continue into the next cluster

    @cached_property
    def _squared_sizes(self) -> float:
        return float(np.square(self.sizes).sum())

    def design_effect(self, is_counted: np.ndarray) -> float:
        """Return the variance of the fraction of counted rows, divided by its variance for independent rows."""
        counted = self.ids[np.flatnonzero(is_counted)]
        total, clusters = len(self.ids), len(self.sizes)
        fraction = len(counted) / total
        if clusters == 1 or not 0 < fraction < 1:
            return self._squared_sizes / total  # nothing to measure: assume the worst
        counts = np.bincount(counted, minlength=clusters)
        # The sum of (count - fraction * size)^2, taken over the counted rows, which are far fewer than the clusters.
        squares = counts[counted].sum() - 2 * fraction * self.sizes[counted].sum() + fraction**2 * self._squared_sizes
        independent_variance = total * fraction * (1 - fraction) * (clusters - 1) / clusters
        effect = float(squares / independent_variance)
        if not self.is_duplicates and effect < chdtri(clusters - 1, 0.05) / (clusters - 1):
            return 1.0  # independent rows vary this much by chance
        if self.is_temporal:  # add the covariance of neighbouring blocks
            residuals = counts - fraction * self.sizes
            effect += 2 * max(0.0, float(residuals[1:] @ residuals[:-1])) / independent_variance
        # The variance is itself an estimate, from few clusters (Korn and Graubard, 1998).
        t_correction = (stdtrit(max(np.count_nonzero(counts) - 1, 2), 0.975) / _NORMAL_QUANTILE) ** 2
        max_effect = total / 2 if self.is_temporal else self.sizes.max()
        return float(np.clip(1 + (effect - 1) * t_correction, 1, max_effect))


class ClusteredRows:
    """The rows in the denominator of one rate, such as the benign test rows, and the clusters among them."""

    def __init__(
        self, scores: np.ndarray, groups: np.ndarray, times: np.ndarray | None, entities: np.ndarray | None
    ) -> None:
        self._scores, self._groups, self._times, self._entities = scores, groups, times, entities
        self._extreme_masks: dict[tuple[_Clustering, int], np.ndarray] = {}

    def __len__(self) -> int:
        return len(self._scores)

    def design_effect(self, flagged: np.ndarray) -> float:
        """Return the design effect of the flagged fraction: how many of these rows are worth one independent row.

        If the rarer outcome occurs in too few clusters, the rows that score closest to it are counted with it.
        """
        direction = 1 if 2 * np.count_nonzero(flagged) <= len(flagged) else -1
        is_rare = flagged if direction == 1 else ~flagged
        effects = [1.0]
        for clustering in self._clusterings:
            is_counted = is_rare | self._extreme_mask(clustering, direction)
            effects.append(clustering.design_effect(is_counted))
            if clustering.is_duplicates:
                # A row with many duplicates that just misses the threshold could as easily have crossed it.
                is_near = self._near_threshold_mask(is_rare, direction)
                effects.append(clustering.design_effect(is_counted | is_near))
        return max(effects)

    def _near_threshold_mask(self, is_rare: np.ndarray, direction: int) -> np.ndarray:
        """Mask the highest scores (the lowest if `direction` is -1): `_NEAR_FACTOR` for each rare outcome."""
        count = min(_NEAR_FACTOR * int(np.count_nonzero(is_rare)), len(self) // 2)
        if direction == 1:
            return self._scores > self._sorted_scores[-1 - count]
        return self._scores < self._sorted_scores[count]

    @cached_property
    def _sorted_scores(self) -> np.ndarray:
        return np.sort(self._scores)

    @cached_property
    def _clusterings(self) -> list[_Clustering]:
        clusterings = [_clustering(self._groups, is_duplicates=True)]
        if self._entities is not None:
            clusterings.append(_clustering(self._entities))
        if self._times is not None and len(self) >= 4:
            blocks = time_blocks(self._times, min(TIME_BLOCKS, len(self) // 2))
            clusterings.append(_clustering(blocks, is_temporal=True))
        return [clustering for clustering in clusterings if len(clustering.sizes) < len(self)]

    def _extreme_mask(self, clustering: _Clustering, direction: int) -> np.ndarray:
        """Mask the highest scores (the lowest if `direction` is -1): just enough to cover `_MIN_CLUSTERS` clusters."""
        if (clustering, direction) not in self._extreme_masks:
            scores = direction * self._scores
            cluster_maxima = np.full(len(clustering.sizes), -np.inf)
            np.maximum.at(cluster_maxima, clustering.ids, scores)
            n_clusters = min(_MIN_CLUSTERS, (len(cluster_maxima) + 1) // 2)
            cutoff = np.partition(cluster_maxima, -n_clusters)[-n_clusters]
            if not clustering.is_duplicates:
                # Rows outside the top tenth are too far from the threshold to be informative.
                max_rows = max(len(self) // 10, n_clusters)
                cutoff = max(cutoff, np.partition(scores, -max_rows)[-max_rows])
            is_extreme = scores > cutoff
            # A tree gives most rows one score, so sample the tied rows. Hashing keeps duplicates together.
            tied = np.flatnonzero(scores == cutoff)
            hashes = self._groups[tied].astype(np.uint32) * _HASH_MULTIPLIER
            chosen = sorted_distinct(hashes)[: n_clusters - np.count_nonzero(cluster_maxima > cutoff)]
            is_extreme[tied[hashes <= chosen[-1]]] = True
            self._extreme_masks[clustering, direction] = is_extreme
        return self._extreme_masks[clustering, direction]


def time_blocks(times: np.ndarray, count: int) -> np.ndarray:
    """Return each row's block, out of `count` consecutive blocks of time with equally many rows."""
    blocks = np.empty(len(times), np.int64)
    blocks[np.argsort(times.view(np.int64), kind="stable")] = np.arange(len(times)) * count // len(times)
    return blocks


def _clustering(keys: np.ndarray, *, is_duplicates: bool = False, is_temporal: bool = False) -> _Clustering:
    sizes = np.bincount(keys)
    used = np.flatnonzero(sizes > 0)
    id_of_key = np.empty(len(sizes), np.int32)
    id_of_key[used] = np.arange(len(used), dtype=np.int32)
    return _Clustering(id_of_key[keys], sizes[used].astype(np.float64), is_duplicates, is_temporal)
