"""The flow meter: from capture files to tables of flows, a few thousand at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from baserate.datasets.errors import InputError, join_names
from baserate.datasets.flows import table as flow_table
from baserate.datasets.flows.columns import flow_columns
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.packets import capture, headers
from baserate.datasets.readers.packets.common import TruncatedCapture, read_chunks
from baserate.datasets.readers.packets.packet_labels import CLASSES, PacketLabels
from baserate.datasets.readers.packets.pcap import frames_in
from baserate.datasets.source import Source

LABEL = "Label"
CHUNK_BYTES = 1 << 20  # small enough to stay in the processor's cache
_SKIPPED = {
    headers.NOT_IP: ("not_ip", "not IP, such as ARP"),
    headers.CUT_SHORT: ("cut_short", "cut off inside a header"),
    headers.MALFORMED: ("malformed", "with an impossible header"),
}


@dataclass
class Tally:
    """What one pass of the meter met."""

    packets: int = 0
    flows: int = 0
    one_packet_flows: int = 0
    statuses: Counter[int] = field(default_factory=Counter)
    backward_steps: int = 0  # packets with an earlier time than the one before
    ended_early: int = 0
    cut_off: list[str] = field(default_factory=list)  # files that end inside a packet

    @property
    def skipped(self) -> dict[str, int]:
        return {name: self.statuses[status] for status, (name, _) in _SKIPPED.items()}

    @property
    def skipped_text(self) -> str:
        counts = ((self.statuses[status], reason) for status, (_, reason) in _SKIPPED.items())
        return "; ".join(f"{count:,} {reason}" for count, reason in counts if count) or "none"

    def notes(self) -> dict[str, str]:
        notes = {"packets": f"{self.packets:,} read; skipped: {self.skipped_text}"}
        if self.one_packet_flows:
            notes["flows of one packet"] = (
                f"{self.one_packet_flows:,} of {self.flows:,}; a model may misjudge them if it trained on none"
            )
        if self.cut_off:
            notes["cut off"] = f"{join_names(self.cut_off)}; the complete packets are kept"
        if self.backward_steps:
            notes["out of order"] = f"time goes backwards at {self.backward_steps:,} packets; their order is kept"
        if self.ended_early:
            notes["ended early"] = (
                f"{self.ended_early:,} flows, those silent the longest, since more than "
                f"{flow_table.MAX_OPEN_FLOWS:,} were open at once"
            )
        return notes


class Meter:
    """Reads captures as one stream of packets, so that a flow may run on from one file into the next."""

    def __init__(self, files: list[InputFile], source: Source) -> None:
        self.captures, label_files, self._others = capture.group_files(files, source)
        for file in self.captures:
            if not capture.is_pcap(file):
                raise InputError(
                    f"{file.name} is tshark's output, which lacks the flags and payload sizes that flows need. "
                    "Give the pcap or pcapng file."
                )
        self._source, self.tally = source, Tally()
        self._labels = PacketLabels(label_files, source)
        self.has_packet_labels = bool(self._labels.origin)
        if not self.has_packet_labels:  # those are in the order given
            self.captures.sort(key=_first_time)

    def tables(self) -> Iterator[pl.DataFrame]:
        """Yield the flows, and fill `tally` afresh. They have a LABEL column only if the packets have labels."""
        self.tally = tally = Tally()
        every = self._source.read_every
        for flows in self._records():
            kept = flows[-tally.flows % every :: every]
            tally.flows += len(flows)
            tally.one_packet_flows += int(np.count_nonzero(flows["gaps"]["count"] == 0))
            if not len(kept):
                continue
            table = flow_columns(kept)
            if self.has_packet_labels:
                classes = pl.Series(LABEL, CLASSES)
                table = table.with_columns(classes.gather(kept["is_malicious"].astype(np.uint32)))
            yield table
        if not tally.flows:
            names = join_names(file.name for file in self.captures)
            raise InputError(f"{names} holds no complete IP packet, so no flow. Packets skipped: {tally.skipped_text}.")

    def notes(self) -> dict[str, str]:
        passed_over = {"passed over": join_names(file.name for file in self._others)} if self._others else {}
        return self.tally.notes() | passed_over

    def _records(self) -> Iterator[np.ndarray]:
        table, tally, last_time = flow_table.FlowTable(), self.tally, 0
        for packets in self._packets():
            times = packets["time"].copy()
            tally.backward_steps += int(np.count_nonzero(np.diff(times, prepend=last_time) < 0))
            tally.statuses.update(dict(enumerate(np.bincount(packets["status"]).tolist())))
            yield from table.add(packets, self._labels.between(tally.packets, tally.packets + len(packets)))
            tally.packets, last_time = tally.packets + len(packets), times[-1]
        self._labels.check(tally.packets, tally.notes().get("cut off"))
        tally.ended_early = table.ended_early
        yield from table.finish()

    def _packets(self) -> Iterator[np.ndarray]:
        for file in self.captures:
            try:
                for frames in frames_in(file.name, read_chunks(file, CHUNK_BYTES)):
                    if len(frames.starts):
                        yield headers.decode(file.name, frames)
            except TruncatedCapture:
                self.tally.cut_off.append(file.name)


def _first_time(file: InputFile) -> int:
    """Return the time of a capture's first packet. The names of rotated files need not sort by time: 10 precedes 2."""
    with suppress(TruncatedCapture):
        for frames in frames_in(file.name, read_chunks(file, 1 << 16)):
            if len(frames.starts):
                return int(frames.microseconds[0])
    return 0
