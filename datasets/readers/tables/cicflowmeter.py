"""CICFlowMeter's output. The column and class names of every version are mapped to those of the CICIDS2017 files."""

import re
from datetime import date

import numpy as np
import polars as pl

from baserate.datasets.catalogue.cicids2017 import BENIGN, CLASSES, SQL_INJECTION, WEEK
from baserate.datasets.common.names import key

IDENTIFIERS = ("Flow ID", "Source IP", "Source Port", "Destination IP", "Destination Port", "Timestamp")
REPEATED_COLUMN = "Fwd Header Length.1"
# In the order of the 85-column files.
COLUMNS = (
    "Flow ID", "Source IP", "Source Port", "Destination IP", "Destination Port", "Protocol", "Timestamp",
    "Flow Duration", "Total Fwd Packets", "Total Backward Packets",
    "Total Length of Fwd Packets", "Total Length of Bwd Packets",
    *(f"{way} Packet Length {stat}" for way in ("Fwd", "Bwd") for stat in ("Max", "Min", "Mean", "Std")),
    "Flow Bytes/s", "Flow Packets/s",
    *(f"Flow IAT {stat}" for stat in ("Mean", "Std", "Max", "Min")),
    *(f"{way} IAT {stat}" for way in ("Fwd", "Bwd") for stat in ("Total", "Mean", "Std", "Max", "Min")),
    "Fwd PSH Flags", "Bwd PSH Flags", "Fwd URG Flags", "Bwd URG Flags",
    "Fwd Header Length", "Bwd Header Length", "Fwd Packets/s", "Bwd Packets/s",
    "Min Packet Length", "Max Packet Length", "Packet Length Mean", "Packet Length Std",
    "Packet Length Variance",
    *(f"{flag} Flag Count" for flag in ("FIN", "SYN", "RST", "PSH", "ACK", "URG", "CWE", "ECE")),
    "Down/Up Ratio", "Average Packet Size", "Avg Fwd Segment Size", "Avg Bwd Segment Size", REPEATED_COLUMN,
    *(f"{way} Avg {stat}" for way in ("Fwd", "Bwd") for stat in ("Bytes/Bulk", "Packets/Bulk", "Bulk Rate")),
    *(f"Subflow {way} {unit}" for way in ("Fwd", "Bwd") for unit in ("Packets", "Bytes")),
    "Init_Win_bytes_forward", "Init_Win_bytes_backward", "act_data_pkt_fwd", "min_seg_size_forward",
    *(f"{state} {stat}" for state in ("Active", "Idle") for stat in ("Mean", "Std", "Max", "Min")),
    "Label",
)  # fmt: skip
# The header that the corrected version writes. The corrected release adds `id` and `Attempted Category`.
CORRECTED_COLUMNS = (
    "Flow ID", "Src IP", "Src Port", "Dst IP", "Dst Port", "Protocol", "Timestamp", "Flow Duration",
    "Total Fwd Packet", "Total Bwd packets", "Total Length of Fwd Packet", "Total Length of Bwd Packet",
    *COLUMNS[COLUMNS.index("Fwd Packet Length Max") : COLUMNS.index("Fwd Header Length")],
    "Fwd RST Flags", "Bwd RST Flags", "Fwd Header Length", "Bwd Header Length", "Fwd Packets/s", "Bwd Packets/s",
    *(f"Packet Length {stat}" for stat in ("Min", "Max", "Mean", "Std", "Variance")),
    *(f"{flag} Flag Count" for flag in ("FIN", "SYN", "RST", "PSH", "ACK", "URG", "CWR", "ECE")),
    "Down/Up Ratio", "Average Packet Size", "Fwd Segment Size Avg", "Bwd Segment Size Avg",
    *(f"{way} {stat} Avg" for way in ("Fwd", "Bwd") for stat in ("Bytes/Bulk", "Packet/Bulk", "Bulk Rate")),
    *(f"Subflow {way} {unit}" for way in ("Fwd", "Bwd") for unit in ("Packets", "Bytes")),
    "FWD Init Win Bytes", "Bwd Init Win Bytes", "Fwd Act Data Pkts", "Fwd Seg Size Min",
    *COLUMNS[COLUMNS.index("Active Mean") : COLUMNS.index("Label")],
    "ICMP Code", "ICMP Type", "Total TCP Flow Time", "Label",
)  # fmt: skip
_LATER_COLUMNS = (
    "Fwd RST Flags", "Bwd RST Flags", "ICMP Code", "ICMP Type", "Total TCP Flow Time", "Attempted Category",
)  # fmt: skip
CAPTURE_DATES = (WEEK, (date(2018, 2, 14), date(2018, 3, 2)))  # the capture dates of CICIDS2017 and CSE-CIC-IDS2018
ATTEMPTED = "attempted"

# Versions abbreviate and reorder the same words.
_SYNONYMS = {
    "forward": "fwd", "backward": "bwd", "pkt": "packet", "pkts": "packet", "packets": "packet",
    "byts": "bytes", "len": "length", "tot": "total", "totlen": "total length", "cnt": "count",
    "avg": "average", "seg": "segment", "var": "variance", "blk": "bulk", "b": "bulk", "flags": "flag",
    "src": "source", "dst": "destination", "cwr": "cwe", "of": "",
}  # fmt: skip


def _words(name: str) -> tuple[str, ...]:
    """Return a column name's words, with synonyms unified, in sorted order."""
    words = re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return tuple(sorted(" ".join(_SYNONYMS.get(word, word) for word in words).split()))


_COLUMN_OF_WORDS = {_words(name): name for name in (*COLUMNS, *_LATER_COLUMNS)}
_COLUMN_OF_WORDS[_words("Fwd Header Length_duplicated_0")] = REPEATED_COLUMN
_CLASS_OF_KEY = {key(name): name for name in CLASSES} | {
    "botnet": "Bot",
    "infilteration": "Infiltration",
    "ftpbruteforce": "FTP-Patator",
    "sshbruteforce": "SSH-Patator",
    "bruteforceweb": "Web Attack - Brute Force",
    "bruteforcexss": "Web Attack - XSS",
    "sqlinjection": SQL_INJECTION,
    **{key(name.replace("DoS", "DoS attacks")): name for name in CLASSES if name.startswith("DoS")},
}


def column_name(name: str) -> str | None:
    """Return the CICIDS2017 name of a column from any version, or None if it is not a CICFlowMeter column."""
    return _COLUMN_OF_WORDS.get(_words(name))


def is_cicflowmeter(columns: list[str]) -> bool:
    """Return whether at least three columns, and a third of all, are CICFlowMeter features, as in a trimmed file."""
    known = [name for name in map(column_name, columns) if name not in (None, "Label", "Protocol", *IDENTIFIERS)]
    return len(known) >= 3 and 3 * len(known) >= len(columns)


def class_name(label: str) -> str:
    """Return the CICIDS2017 name of a class. An unknown name is returned unchanged."""
    # The dash in "Web Attack - XSS" comes in many broken encodings, none of them ASCII.
    normalised = key(label.encode("ascii", "ignore").decode())
    # An attempt that carried no payload is benign, as the corrected release's authors advise.
    return BENIGN if normalised.endswith(ATTEMPTED) else _CLASS_OF_KEY.get(normalised, label)


def convert_to_microseconds(table: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    """Convert durations to microseconds if they are in seconds, as CICFlowMeter's Python port writes them.

    They are in seconds if duration times Flow Packets/s equals the packet count in most rows.
    Also returns a note for the user, which is empty if nothing was converted.
    """
    needed = ["Flow Duration", "Flow Packets/s", "Total Fwd Packets", "Total Backward Packets"]
    if not all(name in table and table[name].dtype.is_numeric() for name in needed):
        return table, ""
    duration, rate, forward, backward = table[needed].head(100_000).to_numpy().astype(np.float64).T
    is_timed = (duration > 0) & np.isfinite(rate)
    in_seconds = np.isclose(duration[is_timed] * rate[is_timed], (forward + backward)[is_timed], rtol=0.01)
    if 2 * in_seconds.sum() <= len(in_seconds):
        return table, ""
    times = [name for name in COLUMNS if name in table and re.search("Duration|IAT|^Active|^Idle", name)]
    return table.with_columns((pl.col(times) * 1e6).round(3)), "durations and gaps from seconds to microseconds"


def fix_12_hour_clock(times: pl.Series) -> pl.Series:
    """Move times with an hour from 1 to 7 to the afternoon, on the dates of the two published captures.

    Both ran from about 08:00 to 17:00, and were published on a 12-hour clock without AM or PM. Times with
    microseconds come from a later version of the meter, which has a 24-hour clock.
    """
    if (times.dt.hour() > 12).any() or (times.dt.microsecond() % 1000 > 0).any():
        return times
    time = pl.col(times.name)
    captured = pl.any_horizontal(time.dt.date().is_between(*capture) for capture in CAPTURE_DATES)
    afternoon = captured & time.dt.hour().is_between(1, 7)
    shift = pl.duration(hours=pl.when(afternoon).then(12).otherwise(0))
    return times.to_frame().select(time + shift).to_series()
