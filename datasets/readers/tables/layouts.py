"""Known dataset layouts, which are recognised by their column names."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from baserate.datasets.catalogue.cicids2017 import BENIGN
from baserate.datasets.common.names import key
from baserate.datasets.kinds import FLOWS, ROWS, Kind
from baserate.datasets.readers.tables import cicflowmeter
from baserate.datasets.readers.tables.times import Span

NSL_KDD_COLUMNS = (
    "duration", "protocol_type", "service", "flag", "src_bytes", "dst_bytes", "land", "wrong_fragment",
    "urgent", "hot", "num_failed_logins", "logged_in", "num_compromised", "root_shell", "su_attempted",
    "num_root", "num_file_creations", "num_shells", "num_access_files", "num_outbound_cmds",
    "is_host_login", "is_guest_login", "count", "srv_count", "serror_rate", "srv_serror_rate",
    "rerror_rate", "srv_rerror_rate", "same_srv_rate", "diff_srv_rate", "srv_diff_host_rate",
    "dst_host_count", "dst_host_srv_count", "dst_host_same_srv_rate", "dst_host_diff_srv_rate",
    "dst_host_same_src_port_rate", "dst_host_srv_diff_host_rate", "dst_host_serror_rate",
    "dst_host_srv_serror_rate", "dst_host_rerror_rate", "dst_host_srv_rerror_rate", "label", "difficulty",
)  # fmt: skip
UNSW_NB15_COLUMNS = (
    "srcip", "sport", "dstip", "dsport", "proto", "state", "dur", "sbytes", "dbytes", "sttl", "dttl", "sloss", "dloss",
    "service", "Sload", "Dload", "Spkts", "Dpkts", "swin", "dwin", "stcpb", "dtcpb", "smeansz", "dmeansz",
    "trans_depth", "res_bdy_len", "Sjit", "Djit", "Stime", "Ltime", "Sintpkt", "Dintpkt", "tcprtt", "synack", "ackdat",
    "is_sm_ips_ports", "ct_state_ttl", "ct_flw_http_mthd", "is_ftp_login", "ct_ftp_cmd", "ct_srv_src", "ct_srv_dst",
    "ct_dst_ltm", "ct_src_ltm", "ct_src_dport_ltm", "ct_dst_sport_ltm", "ct_dst_src_ltm", "attack_cat", "Label",
)  # fmt: skip


@dataclass(frozen=True)
class Layout:
    """What is known about the files of one dataset or tool: standard names, benign class and quirks."""

    title: str
    matches: Callable[[list[str]], bool]
    kind: Kind = FLOWS
    column_name: Callable[[str], str | None] = lambda name: None  # the standard name, or None if unknown
    class_name: Callable[[str], str] = lambda name: name
    benign: str | None = None
    leaking_columns: tuple[str, ...] = ()  # columns that reveal the label
    repeated: tuple[str, ...] = ()  # the second copies of columns that the file has twice
    captures: tuple[Span, ...] = ()  # the capture dates, which show whether day or month comes first
    fix_times: Callable[[pl.Series], pl.Series] = lambda times: times
    test_file: str | None = None  # a substring of the name of the publisher's test file
    part_rows: tuple[int, int] | None = None  # rows in the training and test files, if their names are unreliable
    # Returns the converted table and a note for the user.
    convert_units: Callable[[pl.DataFrame], tuple[pl.DataFrame, str]] = lambda table: (table, "")
    usually_labelled: bool = True  # false for a tool's log, where only a column named as a label is one


def _has_columns(*names: str) -> Callable[[list[str]], bool]:
    return lambda columns: set(map(key, names)) <= set(map(key, columns))


_NSL_KDD_NAMES = {key(name): name for name in NSL_KDD_COLUMNS} | dict.fromkeys(
    ("level", "difficultylevel", "lastflag"), "difficulty"
)

LAYOUTS = (
    Layout(
        "CICFlowMeter",
        cicflowmeter.is_cicflowmeter,
        column_name=cicflowmeter.column_name,
        class_name=cicflowmeter.class_name,
        benign=BENIGN,
        leaking_columns=("Attempted Category",),
        repeated=(cicflowmeter.REPEATED_COLUMN,),
        captures=cicflowmeter.CAPTURE_DATES,
        fix_times=cicflowmeter.fix_12_hour_clock,
        convert_units=cicflowmeter.convert_to_microseconds,
    ),
    Layout(
        "NSL-KDD",
        _has_columns("protocol_type", "src_bytes", "dst_host_count"),
        column_name=lambda name: _NSL_KDD_NAMES.get(key(name)),
        class_name=lambda name: name.lower().removesuffix("."),
        benign="normal",
        leaking_columns=("difficulty",),
        test_file="kddtest",
    ),
    Layout(
        "UNSW-NB15",
        _has_columns("sbytes", "dbytes", "sttl"),
        class_name=lambda name: "Backdoor" if name == "Backdoors" else name,
        benign="Normal",
        test_file="testingset",
        part_rows=(175_341, 82_332),
    ),
    Layout("Zeek", _has_columns("ts", "uid", "id.orig_h"), usually_labelled=False),
    Layout("Suricata", _has_columns("timestamp", "event_type", "src_ip", "flow_id"), usually_labelled=False),
    Layout("labelled table", lambda columns: True, kind=ROWS),
)


def recognise(columns: list[str]) -> Layout:
    return next(layout for layout in LAYOUTS if layout.matches(columns))


def implied_header(first_row: list[str]) -> list[str] | None:
    """Return the column names if the row is from NSL-KDD or a raw UNSW-NB15 file, which have no header."""
    if len(first_row) == len(UNSW_NB15_COLUMNS) and all(first_row[index].count(".") == 3 for index in (0, 2)):
        return list(UNSW_NB15_COLUMNS)
    if len(first_row) in (42, 43) and first_row[1].strip().lower() in ("tcp", "udp", "icmp"):
        return list(NSL_KDD_COLUMNS[: len(first_row)])
    return None
