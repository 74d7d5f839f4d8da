"""Recomputing a flow's features after its sender pads each packet and stretches the flow in time."""

import re

import numpy as np

from baserate.datasets.flows import alterations
from baserate.datasets.flows.formulas import Columns

# In tables other than CICFlowMeter's, columns are recognised by their names.
_NOT_PADDED = re.compile(r"^(d(?!ur|el)|resp|bwd|recv|received|in_)|win")  # the reply direction, or a TCP window
_SIZE = re.compile(r"bytes|size|length|(^|_)len$|^smean$")
_TIME = re.compile(r"^dur|duration|iat|inpkt|jit|delay|interval")
_RATE = re.compile(r"^rate$|^[sd]load$|per_?s|/s$|[bp]ps$")
_BYTE_RATE = re.compile(r"^sload|byte|bps")
_PACKETS = re.compile(r"^(s|src_|orig_|fwd_|out_)?(pkts|packets)$")


def is_cicflowmeter(flows: Columns) -> bool:
    return set(flows) >= alterations.REQUIRED


def padded_and_delayed(flows: Columns, padding: float, stretch: float) -> Columns:
    """Return the columns that change if each sent packet gains `padding` bytes and times grow by `stretch`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if is_cicflowmeter(flows):
            padded = alterations.padded(flows, padding)
            return padded | alterations.stretched(flows | padded, stretch)
        return _change_columns_by_name(flows, padding, stretch)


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
