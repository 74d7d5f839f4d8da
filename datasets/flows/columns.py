"""Flow records as a table with the corrected CICFlowMeter's header."""

import numpy as np
import polars as pl

from baserate.datasets.flows import formulas
from baserate.datasets.flows.formulas import Columns, Statistics, Version
from baserate.datasets.flows.records import FLAGS, STATISTICS
from baserate.datasets.readers.packets.addresses import ip_addresses
from baserate.datasets.readers.packets.headers import TCP
from baserate.datasets.readers.tables.cicflowmeter import CORRECTED_COLUMNS, column_name

_HEADER = {name: column_name(name) for name in CORRECTED_COLUMNS if name != "Label"}
_ENDINGS_OF_FRACTIONS = ("Mean", "Std", "Variance", "/s", "Ratio", "Size Avg", "Average Packet Size")
_MAY_BE_NAN = ("Flow IAT Max", "Flow IAT Min")
_SCHEMA = {
    name: np.float64 if name.endswith(_ENDINGS_OF_FRACTIONS) or name in _MAY_BE_NAN else np.int64 for name in _HEADER
}


def flow_columns(flows: np.ndarray) -> pl.DataFrame:
    """Return every column but the label for an array of FLOW records."""
    numbers = _numbers(flows)
    table = pl.DataFrame(
        {
            "Src IP": ip_addresses(flows, "source"),
            "Dst IP": ip_addresses(flows, "destination"),
            "Timestamp": flows["start"].astype("datetime64[us]"),
            **{
                name: numbers[ours].astype(_SCHEMA[name], copy=False)
                for name, ours in _HEADER.items()
                if ours in numbers
            },
        }
    )
    flow_id = pl.concat_str("Src IP", "Dst IP", "Src Port", "Dst Port", "Protocol", separator="-")
    return table.with_columns(flow_id.alias("Flow ID"))[list(_HEADER)]


def _statistics(records: np.ndarray) -> Statistics:
    return Statistics(*(records[name].copy() for name in STATISTICS.names or ()))  # contiguous arrays are faster


def _numbers(flows: np.ndarray) -> Columns:
    forward, backward = flows["forward"], flows["backward"]
    sent, received, gaps = map(_statistics, (forward["sizes"], backward["sizes"], flows["gaps"]))
    columns = {
        "Source Port": flows["source_port"],
        "Destination Port": flows["destination_port"],
        "Protocol": flows["protocol"],
        **formulas.size_columns(sent, received, Version.CORRECTED),
        **formulas.rate_columns(sent, received, gaps.total),
        **formulas.gap_columns(gaps, _statistics(forward["gaps"]), _statistics(backward["gaps"]), Version.CORRECTED),
        **formulas.activity_columns(_statistics(flows["active"]), _statistics(flows["idle"])),
        **{f"{flag} Flag Count": flows["flag_counts"][:, bit] for bit, flag in enumerate(FLAGS)},
        "Init_Win_bytes_forward": forward["window"],
        "Init_Win_bytes_backward": backward["window"],
        "act_data_pkt_fwd": flows["data_packets"],
        "min_seg_size_forward": flows["min_header_size"],
        "ICMP Code": flows["icmp_code"],
        "ICMP Type": flows["icmp_type"],
        "Total TCP Flow Time": np.where(flows["protocol"] == TCP, flows["last_time"] - flows["connection_start"], 0),
    }
    for way, side in (("Fwd", forward), ("Bwd", backward)):
        columns |= formulas.bulk_columns(
            way, side["bulks"], side["bulk_packets"], side["bulk_bytes"], side["bulk_time"]
        )
        columns |= {f"{way} {flag} Flags": side[flag.lower()] for flag in ("PSH", "URG", "RST")}
        columns[f"{way} Header Length"] = side["header_bytes"]
    return columns
