"""CICFlowMeter's formulas: from the statistics of flows to their columns, under the names of the CICIDS2017 files.

The meter, the demo's simulator and the audit's evasion attacker all compute their columns here. Every array has one
value a flow. Sizes are bytes of TCP or UDP payload, and times are microseconds.
"""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Self

import numpy as np

Columns = dict[str, np.ndarray]

SECOND = 1_000_000
FLOW_TIMEOUT = 120 * SECOND  # a packet later than this after a flow's first starts another flow
IDLE_GAP = 5 * SECOND  # a longer gap between packets is an idle period
BULK_GAP = SECOND  # a longer gap ends a bulk, which is a run of packets with payloads from one side
BULK_PACKETS = 4  # the fewest packets in a bulk


class Version(Enum):
    ORIGINAL = "original"  # made CICIDS2017 and CSE-CIC-IDS2018
    CORRECTED = "corrected"  # made the corrected CICIDS2017 of Liu, Engelen et al., 2022


def divide(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, giving 0 where the denominator is 0."""
    return np.divide(numerator, denominator, np.zeros(len(numerator)), where=denominator != 0)


@dataclass(frozen=True)
class Statistics:
    """Of some values in each flow, such as its packets' sizes. All are 0 for a flow without such values."""

    count: np.ndarray
    total: np.ndarray
    squares: np.ndarray  # the sum of squared differences from the mean
    minimum: np.ndarray
    maximum: np.ndarray

    @classmethod
    def of_one(cls, value: np.ndarray) -> Self:
        return cls(np.ones_like(value), value, np.zeros_like(value), value, value)

    @property
    def mean(self) -> np.ndarray:
        return divide(self.total, self.count)

    @property
    def variance(self) -> np.ndarray:
        return self.squares / np.maximum(self.count - 1, 1)

    def merged(self, other: Self) -> Self:
        """Return the statistics of both sets of values together."""
        count = self.count + other.count
        between = divide((self.mean - other.mean) ** 2 * self.count * other.count, count)
        has_both = (self.count > 0) & (other.count > 0)
        # Where one is empty its extremes are 0, so a sum gives those of the other.
        return type(self)(
            count,
            self.total + other.total,
            self.squares + other.squares + between,
            np.where(has_both, np.minimum(self.minimum, other.minimum), self.minimum + other.minimum),
            np.where(has_both, np.maximum(self.maximum, other.maximum), self.maximum + other.maximum),
        )

    def plus(self, amount: np.ndarray) -> Self:
        """Return the statistics after adding `amount` to every value."""
        amount = np.where(self.count > 0, amount, 0)
        total = self.total + self.count * amount
        return replace(self, total=total, minimum=self.minimum + amount, maximum=self.maximum + amount)

    def columns(self, name: str) -> Columns:
        return {
            f"{name} Mean": self.mean,
            f"{name} Std": np.sqrt(self.variance),
            f"{name} Max": self.maximum,
            f"{name} Min": self.minimum,
        }


def size_columns(
    sent: Statistics, received: Statistics, version: Version, first_size: np.ndarray | None = None
) -> Columns:
    """Return the columns that follow from the sizes of the forward and backward packets.

    Only the original version needs the size of the flow's first packet.
    """
    sizes = sent.merged(received)
    packets, ratio = sizes.count, divide(received.count, sent.count)
    if version is Version.ORIGINAL:  # it counts the first packet twice, and sees a flow as one subflow
        assert first_size is not None
        sizes, subflows, ratio = sizes.merged(Statistics.of_one(first_size)), np.ones_like(packets), np.floor(ratio)
    else:  # it starts a subflow at every packet
        subflows = np.maximum(packets, 1)
    columns = {
        "Total Fwd Packets": sent.count,
        "Total Backward Packets": received.count,
        "Down/Up Ratio": ratio,
        "Min Packet Length": sizes.minimum,
        "Max Packet Length": sizes.maximum,
        "Packet Length Mean": sizes.mean,
        "Packet Length Std": np.sqrt(sizes.variance),
        "Packet Length Variance": sizes.variance,
        "Average Packet Size": divide(sizes.total, packets),
    }
    for way, own in (("Fwd", sent), ("Bwd", received)):
        columns |= own.columns(f"{way} Packet Length") | {
            f"Total Length of {way} Packets": own.total,
            f"Avg {way} Segment Size": own.mean,
            f"Subflow {way} Packets": own.count // subflows,
            f"Subflow {way} Bytes": own.total // subflows,
        }
    return columns


def first_packet_size(flows: Columns) -> np.ndarray:
    """Recover the size of each flow's first packet from the original version's columns, which count it twice."""
    packets = flows["Total Fwd Packets"] + flows["Total Backward Packets"]
    total = flows["Total Length of Fwd Packets"] + flows["Total Length of Bwd Packets"]
    if "Packet Length Mean" in flows:
        return flows["Packet Length Mean"] * (packets + 1) - total
    if "Average Packet Size" in flows:
        return flows["Average Packet Size"] * packets - total
    return np.zeros_like(total)


def rate_columns(sent: Statistics, received: Statistics, duration: np.ndarray) -> Columns:
    seconds = duration / SECOND
    with np.errstate(divide="ignore", invalid="ignore"):  # without a duration, these two are infinite or NaN
        return {
            "Flow Bytes/s": (sent.total + received.total) / seconds,
            "Flow Packets/s": (sent.count + received.count) / seconds,
            "Fwd Packets/s": np.where(duration > 0, sent.count / seconds, 0),
            "Bwd Packets/s": np.where(duration > 0, received.count / seconds, 0),
        }


def gap_columns(gaps: Statistics, sent_gaps: Statistics, received_gaps: Statistics, version: Version) -> Columns:
    """Return the columns that follow from the times between packets: all, the forward ones and the backward ones."""
    columns = gaps.columns("Flow IAT")
    if version is Version.CORRECTED:  # the original writes no flow of one packet
        columns = {name: np.where(gaps.count > 0, values, np.nan) for name, values in columns.items()}
    for way, own in (("Fwd", sent_gaps), ("Bwd", received_gaps)):
        columns |= own.columns(f"{way} IAT") | {f"{way} IAT Total": own.total}
    return columns | {"Flow Duration": gaps.total}


def activity_columns(active: Statistics, idle: Statistics) -> Columns:
    """Return the columns of the idle periods, and of the active periods around them. Without idling, all are 0."""
    return active.columns("Active") | idle.columns("Idle")


def bulk_columns(way: str, bulks: np.ndarray, packets: np.ndarray, size: np.ndarray, duration: np.ndarray) -> Columns:
    """Return one direction's columns from the number of its bulks and their totals. The original writes only zeros."""
    return {
        f"{way} Avg Bytes/Bulk": np.trunc(divide(size, bulks)),
        f"{way} Avg Packets/Bulk": np.trunc(divide(packets, bulks)),
        f"{way} Avg Bulk Rate": np.trunc(divide(size, duration / SECOND)),
    }
