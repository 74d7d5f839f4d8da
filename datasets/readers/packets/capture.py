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
from baserate.datasets.readers.packets.common import ROLES, TIME, TruncatedCapture, read_chunks
from baserate.datasets.source import Source


def malicious_from(first_malicious: int, packets: int) -> np.ndarray:
    """Return a mask that marks every packet from `first_malicious` on."""
    if not 0 <= first_malicious <= packets:
        raise InputError(
            f"--attack-from is {first_malicious:,}, but the capture has {packets:,} packets, counted from 0."
        )
    return np.arange(packets) >= first_malicious


def read_malicious_flags(file: InputFile, source: Source) -> np.ndarray:
    """Read a label file and return a mask of the malicious packets."""
    column = read_label_list(file, source.label)
    labels = read_labels(column, source, str, None)
    if (labels.codes < 0).any():
        raise InputError(f"{file.name} has no label for packet {int(labels.codes.argmin()):,}, counted from 0.")
    return labels.codes > 0 if labels.benign else np.ones(len(column), bool)


CLASSES = ("benign", "malicious")
_PCAP_MAGICS = [bytes.fromhex(magic) for magic in ("a1b2c3d4", "a1b23c4d", "a1b2cd34")]
_MAGICS = (*_PCAP_MAGICS, *(magic[::-1] for magic in _PCAP_MAGICS), b"\n\r\r\n")
_BYTES_PER_PACKET = 300  # the table, and its copy while the cache is written


def is_capture(file: InputFile, label: str | None = None) -> bool:
    """Return whether the file is pcap, pcapng or tshark output. tshark output with a label column is a plain table."""
    head = file.head()
    if head.startswith(_MAGICS):
        return True
    header = tshark.find_header(file.text_head())
    return header is not None and not {key(label or "label"), *LABEL_KEYS} & set(map(key, header.names))


def read_capture(files: list[InputFile], source: Source) -> Dataset:
    captures, label_files, others = _group_files(files, source)
    decisions = {"layout": "packet capture", "benign": CLASSES[0]}
    if others:
        decisions["passed over"] = join_names(file.name for file in others)
    skipped = Counter(empty=0, header=0, unlabelled=0)
    max_packets = limits.free_memory() // _BYTES_PER_PACKET
    tables, file_records, truncated = [], [], []
    packets = kept = 0
    for file in captures:
        kept_before, packets_before = kept, packets
        try:
            for table in _packet_tables(file, skipped):
                offset = -packets % source.read_every  # continues the sampling across chunks and files
                tables.append(table.gather_every(source.read_every, offset))
                packets += len(table)
                kept += len(tables[-1])
                limits.check_limit(max_packets, kept, "packets to hold in memory", "Read a part with --read-every.")
        except TruncatedCapture:
            truncated.append(f"{file.name} is cut off; its {packets - packets_before:,} complete packets are kept")
        file_records.append(File(file.name, kept - kept_before))
    if not packets:
        raise InputError(f"{join_names(file.name for file in captures)} holds no complete packet.")
    if truncated:
        decisions["cut off"] = join_names(truncated)
    malicious = _label_packets(packets, label_files, source, decisions)
    table = pl.concat(tables)
    decisions["time"] = f"packet timestamps, in UTC{_out_of_order_note(table[TIME])}"
    return Dataset(
        table=table,
        roles=dict(ROLES),
        labels=malicious[:: source.read_every].astype(np.int16),
        classes=CLASSES,
        benign=CLASSES[0],
        files=tuple(file_records),
        kind=PACKETS,
        time_column=TIME,
        skipped=dict(skipped),
        decisions=decisions,
    )


def _group_files(files: list[InputFile], source: Source) -> tuple[list[InputFile], list[InputFile], list[InputFile]]:
    """Group the files into captures, label files and the rest."""
    found = [file for file in files if is_capture(file)]
    # Kitsune's code writes x.pcap.tsv beside x.pcap, with the same packets.
    copies = {f"{file.name}.tsv" for file in found}
    captures = [file for file in found if file.name not in copies]
    if source.labels and source.attack_from is not None:
        raise InputError("Give --labels or --attack-from, not both.")
    if source.labels:
        label_files = [InputFile(Path(source.labels).expanduser())]
    else:
        beside = [file for file in files if file not in found and "label" in file.name.casefold()]
        label_files = beside if source.attack_from is None else []
    return captures, label_files, [file for file in files if file not in (*captures, *label_files)]


def _packet_tables(file: InputFile, skipped: Counter[str]) -> Iterator[pl.DataFrame]:
    """Yield the file's packets as tables, one per chunk."""
    header = None if file.head().startswith(_MAGICS) else tshark.find_header(file.text_head())
    if header:
        return tshark.read_fields(file.name, header, read_chunks(file), skipped)
    # dpkt is slow to import, and every file that is opened passes through this module.
    from baserate.datasets.readers.packets.dissection import dissect
    from baserate.datasets.readers.packets.pcap import frames_in

    return (dissect(file.name, frames) for frames in frames_in(file.name, read_chunks(file)))


def _label_packets(packets: int, label_files: list[InputFile], source: Source, decisions: dict[str, str]) -> np.ndarray:
    """Return whether each packet is malicious, and record the source of the labels in `decisions`."""
    if source.attack_from is not None:
        decisions["label"] = f"malicious from packet {source.attack_from:,} on"
        return malicious_from(source.attack_from, packets)
    if not label_files and source.label:
        raise InputError(f"The capture has no column {source.label!r}. Give its labels with --labels or --attack-from.")
    if not label_files:
        decisions["label"] = "none given, so every packet counts as benign; see --labels and --attack-from"
        return np.zeros(packets, bool)
    decisions["label"] = names = join_names(file.name for file in label_files)
    malicious = np.concatenate([read_malicious_flags(file, source) for file in label_files])
    if len(malicious) != packets:
        hint = f" ({decisions['cut off']})" if "cut off" in decisions else ""
        if len(malicious) == packets + 1:
            hint += "; if the first line is a header, name it with --label"
        raise InputError(
            f"{names} has {len(malicious):,} labels, but the capture has {packets:,} packets{hint}. "
            "Give one label per packet, or use --attack-from."
        )
    return malicious


def _out_of_order_note(times: pl.Series) -> str:
    """Return a note on the packets whose timestamp is earlier than the previous one, or "" if there are none."""
    steps = np.diff(times.to_physical().to_numpy())
    count = np.count_nonzero(steps < 0)
    if not count:
        return ""
    seconds = f"{-steps.min() / 1e6:,.6f}".rstrip("0").rstrip(".")
    return f"; time goes backwards at {count:,} of the packets, by up to {seconds} s; the file's order is kept"
