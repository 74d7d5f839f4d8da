"""The published layouts that are recognised by their columns, and what is known about each."""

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
    title: str
    matches: Callable[[list[str]], bool]
    kind: Kind = FLOWS
    column_name: Callable[[str], str | None] = lambda name: None  # None for a column it does not know
    class_name: Callable[[str], str] = lambda name: name
    benign: str | None = None
    restating: tuple[str, ...] = ()  # columns that give the label away
    repeated: tuple[str, ...] = ()  # columns that are in the file twice
    captures: tuple[Span, ...] = ()
    mend_times: Callable[[pl.Series], pl.Series] = lambda times: times
    test_file: str | None = None  # found in the name of the publisher's test file
    part_rows: tuple[int, int] | None = None  # of its training and test files, where their names cannot be trusted
    convert_units: Callable[[pl.DataFrame], tuple[pl.DataFrame, str]] = lambda table: (table, "")  # and what was done
    can_hold_labels: bool = True  # false for a tool's log, which has none unless a column is named so


def _has(*names: str) -> Callable[[list[str]], bool]:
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
        restating=("Attempted Category",),
        repeated=(cicflowmeter.REPEATED_COLUMN,),
        captures=cicflowmeter.CAPTURE_DATES,
        mend_times=cicflowmeter.mend_clock,
        convert_units=cicflowmeter.in_microseconds,
    ),
    Layout(
        "NSL-KDD",
        _has("protocol_type", "src_bytes", "dst_host_count"),
        column_name=lambda name: _NSL_KDD_NAMES.get(key(name)),
        class_name=lambda name: name.lower().removesuffix("."),
        benign="normal",
        restating=("difficulty",),
        test_file="kddtest",
    ),
    Layout(
        "UNSW-NB15",
        _has("sbytes", "dbytes", "sttl"),
        class_name=lambda name: "Backdoor" if name == "Backdoors" else name,
        benign="Normal",
        test_file="testingset",
        part_rows=(175_341, 82_332),
    ),
    Layout("Zeek", _has("ts", "uid", "id.orig_h"), can_hold_labels=False),
    Layout("Suricata", _has("timestamp", "event_type", "src_ip", "flow_id"), can_hold_labels=False),
    Layout("labelled table", lambda columns: True, kind=ROWS),
)


def recognise(columns: list[str]) -> Layout:
    return next(layout for layout in LAYOUTS if layout.matches(columns))


def implied_header(first_row: list[str]) -> list[str] | None:
    """NSL-KDD's files have no header, and nor have the four raw files of UNSW-NB15."""
    if len(first_row) == len(UNSW_NB15_COLUMNS) and all(first_row[place].count(".") == 3 for place in (0, 2)):
        return list(UNSW_NB15_COLUMNS)
    if len(first_row) in (42, 43) and first_row[1].strip().lower() in ("tcp", "udp", "icmp"):
        return list(NSL_KDD_COLUMNS[: len(first_row)])
    return None
