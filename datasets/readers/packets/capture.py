"""Read captures as one dataset of packets, and label them."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.common.names import key
from baserate.datasets.dataset import Dataset, File, ScheduleMatch
from baserate.datasets.errors import InputError, join_names
from baserate.datasets.kinds import PACKETS
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.labels import LABEL_KEYS, NO_LABELS_NOTE, read_labels, with_benign
from baserate.datasets.readers.packets import tshark
from baserate.datasets.readers.packets.common import ROLES, TIME, TruncatedCapture, read_chunks
from baserate.datasets.readers.packets.packet_labels import CLASSES, PacketLabels
from baserate.datasets.readers.schedule.labelling import label_by_schedule
from baserate.datasets.source import Source
lazy from baserate.datasets.readers.packets.dissection import dissect
lazy from baserate.datasets.readers.packets.pcap import frames_in

_PCAP_MAGICS = [bytes.fromhex(magic) for magic in ("a1b2c3d4", "a1b23c4d", "a1b2cd34")]
_MAGICS = (*_PCAP_MAGICS, *(magic[::-1] for magic in _PCAP_MAGICS), b"\n\r\r\n")
_BYTES_PER_PACKET = 300  # the table, and its copy while the cache is written


def is_pcap(file: InputFile) -> bool:
    """Return whether the file is pcap or pcapng."""
    return file.head().startswith(_MAGICS)


def holds_capture(files: list[InputFile], source: Source) -> bool:
    return any(is_capture(file, source.label) for file in files)


def is_capture(file: InputFile, label: str | None = None) -> bool:
    """Return whether the file is pcap, pcapng or tshark output. tshark output with a label column is a plain table."""
    if is_pcap(file):
        return True
    header = tshark.find_header(file.text_head())
    return header is not None and not {key(label or "label"), *LABEL_KEYS} & set(map(key, header.names))


def read_capture(files: list[InputFile], source: Source) -> Dataset:
    captures, label_files, others = group_files(files, source)
    packet_labels = PacketLabels(label_files, source)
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
    table = pl.concat(tables)
    decisions["time"] = f"packet timestamps, in UTC{_out_of_order_note(table[TIME])}"
    packet_labels.check(packets, decisions.get("cut off"))
    decisions["label"] = packet_labels.origin or NO_LABELS_NOTE.format(
        "packet", "--attacks, --labels and --attack-from"
    )
    codes, classes = packet_labels.between(0, packets)[:: source.read_every].astype(np.int16), CLASSES
    matches: list[ScheduleMatch] = []
    if source.attacks:
        column, matches = label_by_schedule(table, table[TIME], source, CLASSES[0], decisions)
        labels = read_labels(column, with_benign(source, CLASSES[0]), str, CLASSES[0])
        if not labels.benign or (labels.codes < 0).any():
            raise InputError("Packets need a benign class, and none can be left without a label. Try --flows.")
        codes, classes, decisions["benign"] = labels.codes, labels.classes, labels.benign
    return Dataset(
        table=table,
        roles=dict(ROLES),
        labels=codes,
        classes=classes,
        benign=classes[0],
        files=tuple(file_records),
        kind=PACKETS,
        time_column=TIME,
        skipped=dict(skipped),
        decisions=decisions,
        has_labels=bool(packet_labels.origin or source.attacks),
        schedule=matches,
    )


def group_files(files: list[InputFile], source: Source) -> tuple[list[InputFile], list[InputFile], list[InputFile]]:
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
        label_files = beside if source.attack_from is None and not source.attacks else []
    return captures, label_files, [file for file in files if file not in (*captures, *label_files)]


def _packet_tables(file: InputFile, skipped: Counter[str]) -> Iterator[pl.DataFrame]:
    """Yield the file's packets as tables, one per chunk."""
    header = None if is_pcap(file) else tshark.find_header(file.text_head())
    if header:
        return tshark.read_fields(file.name, header, read_chunks(file), skipped)
    return (dissect(file.name, frames) for frames in frames_in(file.name, read_chunks(file)))


def _out_of_order_note(times: pl.Series) -> str:
    """Return a note on the packets whose timestamp is earlier than the previous one, or "" if there are none."""
    steps = np.diff(times.to_physical().to_numpy())
    count = np.count_nonzero(steps < 0)
    if not count:
        return ""
    seconds = f"{-steps.min() / 1e6:,.6f}".rstrip("0").rstrip(".")
    return f"; time goes backwards at {count:,} of the packets, by up to {seconds} s; the file's order is kept"
