"""The columns that CICFlowMeter would write if the sender padded its packets or stretched its flows in time.

The statistics of the packets are recovered from the columns, changed, and put through the formulas again. A trimmed
file may lack some; they count as 0, and each column moves by the difference, so that it keeps what it knew.
"""

import re
from collections import defaultdict

import numpy as np

from baserate.datasets.flows import formulas
from baserate.datasets.flows.formulas import FLOW_TIMEOUT, IDLE_GAP, Columns, Statistics, divide
from baserate.datasets.flows.versions import version_of

MAX_PAYLOAD = 1_460  # bytes that fit in one Ethernet frame
REQUIRED = {
    "Total Fwd Packets",
    "Total Backward Packets",
    "Total Length of Fwd Packets",
    "Total Length of Bwd Packets",
    "Flow Duration",
}
_TIME = re.compile(r"Flow Duration|IAT|^Active |^Idle |Total TCP Flow Time")
_RATE = re.compile(r"/s$|Bulk Rate")
_PADDED = re.compile(r"Fwd Packet Length M|^(Min|Max) Packet|^Packet Length|Packet Size|Fwd Segment|Fwd Bytes|of Fwd")


def padded(flows: Columns, padding: float) -> Columns:
    """Return the columns that change if each forward packet gains `padding` bytes, or as many as the largest can."""
    old: Columns = defaultdict(lambda: np.zeros_like(flows["Flow Duration"]), flows)
    sent, received = _sizes(old, "Fwd", "Total Fwd Packets"), _sizes(old, "Bwd", "Total Backward Packets")
    pad = np.where(sent.count > 0, np.clip(MAX_PAYLOAD - sent.maximum, 0, padding), 0)
    version, first = version_of(flows), formulas.first_packet_size(flows)  # the first packet is a forward one there
    before = formulas.size_columns(sent, received, version, first)
    after = formulas.size_columns(sent.plus(pad), received, version, first + pad)
    new = {name: old[name] + (after[name] - before[name]) for name in after if _PADDED.search(name)}
    added_variance = after["Packet Length Variance"] - before["Packet Length Variance"]
    new |= {
        "Packet Length Variance": (old["Packet Length Variance"] + added_variance).clip(0),
        "Packet Length Std": np.sqrt((old["Packet Length Std"] ** 2 + added_variance).clip(0)),
        "Flow Bytes/s": formulas.rate_columns(sent.plus(pad), received, old["Flow Duration"])["Flow Bytes/s"],
        # No version counts the flow's first packet. Where that was a backward one, the count may already be higher.
        "act_data_pkt_fwd": np.maximum(old["act_data_pkt_fwd"], sent.count - 1),
    }
    # The bulks are taken to stay the same, since the columns do not say where padded ACKs would begin or end one.
    bulk_bytes = old["Fwd Avg Bytes/Bulk"] + pad * old["Fwd Avg Packets/Bulk"]
    new["Fwd Avg Bytes/Bulk"] = bulk_bytes
    new["Fwd Avg Bulk Rate"] = np.trunc(old["Fwd Avg Bulk Rate"] * divide(bulk_bytes, old["Fwd Avg Bytes/Bulk"]))
    return {name: np.where(pad > 0, values, flows[name]) for name, values in new.items() if name in flows}


def stretched(flows: Columns, stretch: float) -> Columns:
    """Return the columns that change if every gap grows by a factor of `stretch`, or as much as the timeout allows."""
    duration = flows["Flow Duration"]
    factor = np.where(duration > 0, np.clip(divide(np.full(len(duration), FLOW_TIMEOUT), duration), 1, stretch), 1)
    new = {name: values * factor for name, values in flows.items() if _TIME.search(name)}
    new |= {name: values / factor for name, values in flows.items() if _RATE.search(name)}
    if "Flow IAT Max" in flows:
        # The longest gap may become an idle period. The columns do not say where it lies, so it is taken to be last.
        longest = new["Flow IAT Max"]
        becomes_idle = (flows["Flow IAT Max"] <= IDLE_GAP) & (longest > IDLE_GAP)
        active = Statistics.of_one((new["Flow Duration"] - longest).clip(0))
        periods = formulas.activity_columns(active, Statistics.of_one(longest))
        new |= {name: np.where(becomes_idle, values, new[name]) for name, values in periods.items() if name in flows}
    return new


def _sizes(flows: Columns, way: str, count_column: str) -> Statistics:
    count = flows[count_column]
    squares = flows[f"{way} Packet Length Std"] ** 2 * (count - 1).clip(0)
    extremes = flows[f"{way} Packet Length Min"], flows[f"{way} Packet Length Max"]
    return Statistics(count, flows[f"Total Length of {way} Packets"], squares, *extremes)
