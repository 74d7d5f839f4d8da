"""Recomputing a flow's features after its sender pads each packet and stretches the flow in time."""

import re

import numpy as np
import polars as pl

Columns = dict[str, np.ndarray]
MAX_PAYLOAD = 1_460  # bytes that fit in one Ethernet frame
_SENT, _RECEIVED = "Total Fwd Packets", "Total Backward Packets"
_SENT_PACKET_SIZES = (*(f"Fwd Packet Length {stat}" for stat in ("Max", "Min", "Mean")), "Avg Fwd Segment Size")
_CIC_TIME = re.compile(r"Flow Duration|IAT|^Active |^Idle |Total TCP Flow Time")
_CIC_RATE = re.compile(r"/s$|Bulk Rate")
_CIC_REQUIRED = {_SENT, _RECEIVED, "Flow Duration", "Total Length of Fwd Packets", "Total Length of Bwd Packets"}
# In other tables, columns are recognised by their names.
_NOT_PADDED = re.compile(r"^(d(?!ur|el)|resp|bwd|recv|received|in_)|win")  # the reply direction, or a TCP window
_SIZE = re.compile(r"bytes|size|length|(^|_)len$|^smean$")
_TIME = re.compile(r"^dur|duration|iat|inpkt|jit|delay|interval")
_RATE = re.compile(r"^rate$|^[sd]load$|per_?s|/s$|[bp]ps$")
_BYTE_RATE = re.compile(r"^sload|byte|bps")
_PACKETS = re.compile(r"^(s|src_|orig_|fwd_|out_)?(pkts|packets)$")


def numeric_columns(table: pl.DataFrame) -> Columns:
    return {column.name: column.cast(pl.Float64).to_numpy() for column in table if column.dtype.is_numeric()}


def is_cicflowmeter(flows: Columns) -> bool:
    return set(flows) >= _CIC_REQUIRED


def padded_and_delayed(flows: Columns, padding: float, stretch: float) -> Columns:
    """Return the columns that change if each sent packet gains `padding` bytes and times grow by `stretch`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if is_cicflowmeter(flows):
            return _change_cicflowmeter_columns(flows, padding, stretch)
        return _change_columns_by_name(flows, padding, stretch)


def _change_cicflowmeter_columns(flows: Columns, padding: float, stretch: float) -> Columns:
    def old(name: str) -> np.ndarray:
        return flows.get(name, np.zeros_like(flows[_SENT]))

    sent, received = flows[_SENT], flows[_RECEIVED]
    total = sent + received
    room = MAX_PAYLOAD - old("Fwd Packet Length Max")
    pad = np.where(sent > 0, np.clip(room, 0, padding), 0)
    gap = flows["Total Length of Fwd Packets"] / sent.clip(1) - flows["Total Length of Bwd Packets"] / received.clip(1)
    # The variance within each direction is unchanged. Only the gap between the two mean packet sizes changes.
    added_variance = sent * received / total.clip(1) * ((gap + pad) ** 2 - gap**2) / (total - 1).clip(1)
    min_received = np.where(received > 0, old("Bwd Packet Length Min"), np.inf)
    padded = {
        **{name: old(name) + pad for name in _SENT_PACKET_SIZES},
        **{name: old(name) + sent * pad / total.clip(1) for name in ("Packet Length Mean", "Average Packet Size")},
        "Total Length of Fwd Packets": old("Total Length of Fwd Packets") + sent * pad,
        "Subflow Fwd Bytes": old("Subflow Fwd Bytes") + old("Subflow Fwd Packets") * pad,
        "Min Packet Length": np.minimum(old("Fwd Packet Length Min") + pad, min_received),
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


def _change_columns_by_name(flows: Columns, padding: float, stretch: float) -> Columns:
    packets = next((values for name, values in flows.items() if _PACKETS.match(name.lower())), 1.0)
    keys = {name: re.sub(r"[ .-]+", "_", name.lower()) for name in flows}
    sizes = [
        name for name, key in keys.items() if _SIZE.search(key) and not (_NOT_PADDED.search(key) or _RATE.search(key))
    ]
    # A "bytes" column is a total over the flow's packets. Any other size is taken to be per packet.
    new = {name: flows[name] + padding * (packets if "bytes" in keys[name] else 1) for name in sizes}
    # Byte rates grow in proportion to the first size column.
    growth = np.where(flows[sizes[0]] > 0, new[sizes[0]] / flows[sizes[0]], 1) if sizes else 1.0
    for name, key in keys.items():
        if _RATE.search(key):
            new[name] = flows[name] / stretch * (growth if _BYTE_RATE.search(key) else 1)
        elif _TIME.search(key):
            new[name] = flows[name] * stretch
    return new
