"""What alerts need to know about a run's traffic, beyond each scored row's time and pair of hosts."""

from dataclasses import dataclass, field

import numpy as np

_HOST_BITS = 32


def pair_ids(sources: np.ndarray, destinations: np.ndarray) -> np.ndarray:
    """Combine two indices into `Traffic.hosts` into one id."""
    return sources.astype(np.int64) << _HOST_BITS | destinations


@dataclass(frozen=True, eq=False)
class Traffic:
    hosts: tuple[str, ...]  # "" is the host of a row that names none
    validation_seconds: float  # of observed traffic
    test_seconds: float
    # The attack rows of other parts that come just before a test row of their class, by class and then time.
    other_labels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int16))
    other_micros: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def has_addresses(self) -> bool:
        return any(self.hosts)

    def source_and_destination(self, pair: int) -> tuple[str, str]:
        source, destination = divmod(int(pair), 1 << _HOST_BITS)
        return self.hosts[source], self.hosts[destination]

    def has_other_rows(self, labels: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """For each span of time, return whether another part holds a row of its class in it."""
        found = np.zeros(len(labels), bool)
        for label in np.unique(self.other_labels):
            micros, spans = self.other_micros[self.other_labels == label], labels == label
            found[spans] = np.searchsorted(micros, starts[spans]) < np.searchsorted(micros, ends[spans], side="right")
        return found
