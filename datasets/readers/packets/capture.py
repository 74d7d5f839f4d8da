"""Read captures as one dataset of packets, and label them."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import key
from baserate.datasets.dataset import Dataset, File
from baserate.datasets.errors import InputError, join_names
from baserate.datasets.kinds import PACKETS
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.label_file import read_label_list
from baserate.datasets.readers.labels import LABEL_KEYS, read_labels
from baserate.datasets.readers.packets import tshark
from baserate.datasets.readers.packets.common import ROLES, TIME, CutOff, chunks_of
from baserate.datasets.source import Source


def cut_at(first_malicious: int, packets: int) -> np.ndarray:
    if not 0 <= first_malicious <= packets:
        raise InputError(
            f"--attack-from is {first_malicious:,}, but the capture has {packets:,} packets, counted from 0."
        )
    return np.arange(packets) >= first_malicious


def malicious_in(member: InputFile, source: Source) -> np.ndarray:
    column = read_label_list(member, source.label)
    labels = read_labels(column, source, str, None)
    if (labels.codes < 0).any():
        raise InputError(f"{member.name} has no label for packet {int(labels.codes.argmin()):,}, counted from 0.")
    return labels.codes > 0 if labels.benign else np.ones(len(column), bool)


CLASSES = ("benign", "malicious")
_PCAP_MAGICS = [bytes.fromhex(magic) for magic in ("a1b2c3d4", "a1b23c4d", "a1b2cd34")]
_MAGICS = (*_PCAP_MAGICS, *(magic[::-1] for magic in _PCAP_MAGICS), b"\n\r\r\n")
_BYTES_A_PACKET = 300  # the table, and its copy on the way to the cache


def is_capture(member: InputFile, label: str | None = None) -> bool:
    """A table of tshark's with a label column of its own is an ordinary table."""
    head = member.head()
    if head.startswith(_MAGICS):
        return True
    header = tshark.header_in(member.text_head())
    return header is not None and not {key(label or "label"), *LABEL_KEYS} & set(map(key, header.names))


def read_capture(members: list[InputFile], source: Source) -> Dataset:
    captures, label_files, others = _sorted_out(members, source)
    decisions = {"layout": "packet capture", "benign": CLASSES[0]}
    if others:
        decisions["passed over"] = join_names(member.name for member in others)
    skipped = Counter(empty=0, header=0, unlabelled=0)
    most = limits.free_memory() // _BYTES_A_PACKET
    tables, files, cut_off, packets, kept = [], [], [], 0, 0
    for member in captures:
        kept_before, packets_before = kept, packets
        try:
            for table in _tables(member, skipped):
                tables.append(table.gather_every(source.read_every, -packets % source.read_every))
                packets, kept = packets + len(table), kept + len(tables[-1])
                limits.refuse_past(most, kept, "Packets to hold in memory", "Read a part with --read-every.")
        except CutOff:
            cut_off.append(f"{member.name} is cut off; its {packets - packets_before:,} whole packets are kept")
        files.append(File(member.name, kept - kept_before))
    if not packets:
        raise InputError(f"{join_names(member.name for member in captures)} holds no whole packet.")
    if cut_off:
        decisions["cut off"] = join_names(cut_off)
    malicious = _malicious(packets, label_files, source, decisions)
    table = pl.concat(tables)
    decisions["time"] = f"each packet's, in UTC{_steps_back(table[TIME])}"
    return Dataset(
        table=table,
        roles=dict(ROLES),
        labels=malicious[:: source.read_every].astype(np.int16),
        classes=CLASSES,
        benign=CLASSES[0],
        files=tuple(files),
        kind=PACKETS,
        time_column=TIME,
        skipped=dict(skipped),
        decisions=decisions,
    )


def _sorted_out(members: list[InputFile], source: Source) -> tuple[list[InputFile], list[InputFile], list[InputFile]]:
    """The captures, their label files, and the rest."""
    found = [member for member in members if is_capture(member)]
    # Kitsune's own code leaves x.pcap.tsv beside x.pcap: the same packets again.
    copies = {f"{member.name}.tsv" for member in found}
    captures = [member for member in found if member.name not in copies]
    if source.labels and source.attack_from is not None:
        raise InputError("Give --labels or --attack-from, not both.")
    if source.labels:
        label_files = [InputFile(Path(source.labels).expanduser())]
    else:
        beside = [member for member in members if member not in found and "label" in member.name.casefold()]
        label_files = beside if source.attack_from is None else []
    return captures, label_files, [member for member in members if member not in (*captures, *label_files)]


def _tables(member: InputFile, skipped: Counter[str]) -> Iterator[pl.DataFrame]:
    head = member.head()
    if not head.startswith(_MAGICS) and (header := tshark.header_in(member.text_head())):
        return tshark.read_fields(member.name, header, chunks_of(member), skipped)
    # dpkt is slow to import, and every file that is opened passes through this module.
    from baserate.datasets.readers.packets.dissection import dissect
    from baserate.datasets.readers.packets.pcap import frames_in

    return (dissect(member.name, frames) for frames in frames_in(member.name, chunks_of(member)))


def _malicious(packets: int, label_files: list[InputFile], source: Source, decisions: dict[str, str]) -> np.ndarray:
    if source.attack_from is not None:
        decisions["label"] = f"malicious from packet {source.attack_from:,} on"
        return cut_at(source.attack_from, packets)
    if not label_files and source.label:
        raise InputError(f"The capture has no column {source.label!r}. Give its labels with --labels or --attack-from.")
    if not label_files:
        decisions["label"] = "none given, so every packet counts as benign; see --labels and --attack-from"
        return np.zeros(packets, bool)
    decisions["label"] = names = join_names(member.name for member in label_files)
    malicious = np.concatenate([malicious_in(member, source) for member in label_files])
    if len(malicious) != packets:
        why = f" ({decisions['cut off']})" if "cut off" in decisions else ""
        if len(malicious) == packets + 1:
            why += "; if the first line is a header, name it with --label"
        raise InputError(
            f"{names} has {len(malicious):,} labels, but the capture has {packets:,} packets{why}. "
            "Give one label a packet, or use --attack-from."
        )
    return malicious


def _steps_back(times: pl.Series) -> str:
    steps = np.diff(times.to_physical().to_numpy())
    if not (count := np.count_nonzero(steps < 0)):
        return ""
    most = f"{-steps.min() / 1e6:,.6f}".rstrip("0").rstrip(".")
    return f"; it steps backwards at {count:,} of the packets, by up to {most} s, and they stay in the file's order"
