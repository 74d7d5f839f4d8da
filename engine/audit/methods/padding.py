"""What a flow's columns become if its sender pads each of its packets and stretches the flow in time."""

import re

import numpy as np
import polars as pl

Columns = dict[str, np.ndarray]
MOST_PAYLOAD = 1_460  # bytes that fit in one Ethernet frame
_SENT, _RECEIVED = "Total Fwd Packets", "Total Backward Packets"
_BY_THE_PACKET = (*(f"Fwd Packet Length {stat}" for stat in ("Max", "Min", "Mean")), "Avg Fwd Segment Size")
_CIC_TIME = re.compile(r"Flow Duration|IAT|^Active |^Idle |Total TCP Flow Time")
_CIC_RATE = re.compile(r"/s$|Bulk Rate")
_CIC_NEEDS = {_SENT, _RECEIVED, "Flow Duration", "Total Length of Fwd Packets", "Total Length of Bwd Packets"}
# Other tables go by the words in their names.
_THEIRS = re.compile(r"^(d(?!ur|el)|resp|bwd|recv|received|in_)|win")
_SIZE = re.compile(r"bytes|size|length|(^|_)len$|^smean$")
_TIME = re.compile(r"^dur|duration|iat|inpkt|jit|delay|interval")
_RATE = re.compile(r"^rate$|^[sd]load$|per_?s|/s$|[bp]ps$")
_PACKETS = re.compile(r"^(s|src_|orig_|fwd_|out_)?(pkts|packets)$")


def numbers_of(table: pl.DataFrame) -> Columns:
    return {column.name: column.cast(pl.Float64).to_numpy() for column in table if column.dtype.is_numeric()}


def is_cicflowmeter(flows: Columns) -> bool:
    return set(flows) >= _CIC_NEEDS


def padded_and_delayed(flows: Columns, padding: float, stretch: float) -> Columns:
    """The columns that change."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return (_of_cicflowmeter if is_cicflowmeter(flows) else _by_name)(flows, padding, stretch)


def _of_cicflowmeter(flows: Columns, padding: float, stretch: float) -> Columns:
    def old(name: str) -> np.ndarray:
        return flows.get(name, np.zeros_like(flows[_SENT]))

    sent, received, both = flows[_SENT], flows[_RECEIVED], flows[_SENT] + flows[_RECEIVED]
    pad = np.clip(MOST_PAYLOAD - old("Fwd Packet Length Max"), 0, padding) * (sent > 0)
    gap = flows["Total Length of Fwd Packets"] / sent.clip(1) - flows["Total Length of Bwd Packets"] / received.clip(1)
    # The spread within each direction stays; only the gap between their means moves.
    added_variance = sent * received / both.clip(1) * ((gap + pad) ** 2 - gap**2) / (both - 1).clip(1)
    least = np.minimum(old("Fwd Packet Length Min") + pad, np.where(received > 0, old("Bwd Packet Length Min"), np.inf))
    padded = {
        **{name: old(name) + pad for name in _BY_THE_PACKET},
        **{name: old(name) + sent * pad / both.clip(1) for name in ("Packet Length Mean", "Average Packet Size")},
        "Total Length of Fwd Packets": old("Total Length of Fwd Packets") + sent * pad,
        "Subflow Fwd Bytes": old("Subflow Fwd Bytes") + old("Subflow Fwd Packets") * pad,
        "Min Packet Length": least,
        "Max Packet Length": np.maximum(old("Max Packet Length"), old("Fwd Packet Length Max") + pad),
        "Packet Length Variance": (old("Packet Length Variance") + added_variance).clip(0),
        "Packet Length Std": (old("Packet Length Std") ** 2 + added_variance).clip(0) ** 0.5,
        "act_data_pkt_fwd": sent,
        "Flow Bytes/s": np.where(
            old("Flow Duration") > 0, old("Flow Bytes/s") + sent * pad * 1e6 / old("Flow Duration"), np.inf
        ),
    }
    new = {name: np.where(pad > 0, values, flows[name]) for name, values in padded.items() if name in flows}
    new |= {name: values * stretch for name, values in flows.items() if _CIC_TIME.search(name)}
    return new | {name: new.get(name, values) / stretch for name, values in flows.items() if _CIC_RATE.search(name)}


def _by_name(flows: Columns, padding: float, stretch: float) -> Columns:
    packets = next((values for name, values in flows.items() if _PACKETS.match(name.lower())), 1.0)
    words = {name: re.sub(r"[ .-]+", "_", name.lower()) for name in flows}
    sizes = [
        name for name, word in words.items() if _SIZE.search(word) and not (_THEIRS.search(word) or _RATE.search(word))
    ]
    new = {name: flows[name] + padding * (packets if "bytes" in words[name] else 1) for name in sizes}
    growth = next((np.where(flows[name] > 0, new[name] / flows[name], 1) for name in sizes), 1.0)
    for name, word in words.items():
        if _RATE.search(word):
            new[name] = flows[name] / stretch * (growth if re.search("^sload|byte|bps", word) else 1)
        elif _TIME.search(word):
            new[name] = flows[name] * stretch
    return new
