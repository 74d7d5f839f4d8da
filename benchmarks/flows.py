"""`baserate flows` against nfstream, from a capture to a CSV file; and its memory on a long capture and on floods.

The long captures are the real samples played again and again, 300 s apart.
"""

import json
import os
import struct
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import dpkt
import numpy as np

from benchmarks.measuring import Inputs, empty_home, heading, line, peer_python, verdict

# The other two samples are left out: 1kxun is pcapng, and instagram spans four years.
CAPTURES = ("anyconnect-vpn", "skype", "SynFlood", "WebDDoS", "webex", "attack10000", "first20000")
PAUSE, START = 300, 1_500_000_000  # seconds
_BASERATE = str(Path(sys.executable).with_name("baserate"))
# Its default is one meter for each spare core. Without dissection and with statistics, it does the same work as ours.
_NFSTREAM = (
    "import sys, nfstream;"
    "print(nfstream.NFStreamer(sys.argv[1], statistical_analysis=True, n_dissections=0).to_csv(sys.argv[2]))"
)
_FILE_HEADER = bytes(dpkt.pcap.LEFileHdr(snaplen=262_144))


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_gb: float  # of the largest process
    output: str

    def cells(self) -> list[str]:
        return [f"{self.seconds:.1f}", f"{self.cpu_seconds:.1f}", f"{self.peak_gb:.2f}"]


def run(inputs: Inputs) -> None:
    samples = [next(inputs.samples.glob(f"*/{name}.pcap")) for name in CAPTURES]
    with empty_home() as folder:
        capture = folder / "capture.pcap"
        _flows(samples[0], folder / "flows.csv")  # compiles the kernels
        heading("5,000,000 packets to a CSV file", ["meter", "flows", "seconds", "CPU seconds", "peak GB", "ratio"])
        _save_replayed(samples, 5_000_000, capture)
        python = peer_python("nfstream>=6.6")
        subprocess.run([*python, "-c", "import nfstream"], check=True)  # installs it
        theirs = _usage(*python, "-c", _NFSTREAM, capture, folder / "nfstream.csv")
        ours, summary = _flows(capture, folder / "flows.csv")
        line("nfstream", f"{int(theirs.output):,}", *theirs.cells(), "")
        line("baserate", f"{summary['flows']:,}", *ours.cells(), verdict(theirs.seconds / ours.seconds, 10))

        heading("Memory", ["capture", "file", "flows", "ended early", "seconds", "CPU seconds", "peak GB"])
        _save_replayed(samples, 20_000_000, capture)
        _memory_line("20,000,000 packets", capture, folder / "flows.csv")
        _memory_line("20,000,000 packets", capture, folder / "flows.parquet")
        _save_syns(5_000_000, 1_000, capture, is_scan=True)
        _memory_line("a scan of 5,000,000 hosts, 1,000 a second", capture, folder / "flows.csv")
        _save_syns(5_000_000, 100_000, capture, is_scan=False)
        _memory_line("5,000,000 forged SYNs, 100,000 a second", capture, folder / "flows.csv")


def _memory_line(title: str, capture: Path, out: Path) -> None:
    usage, summary = _flows(capture, out)
    missed = " MISSED (1 GB)" if usage.peak_gb >= 1 else ""
    *cells, peak = usage.cells()
    line(title, out.suffix, f"{summary['flows']:,}", f"{summary['ended_early']:,}", *cells, peak + missed)


def _flows(capture: Path, out: Path) -> tuple[Usage, dict]:
    usage = _usage(_BASERATE, "flows", capture, "--out", out, "--json")
    out.unlink()
    return usage, json.loads(usage.output)


def _usage(*command: object) -> Usage:
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, resources = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    cpu_seconds = resources.ru_utime + resources.ru_stime
    return Usage(time.perf_counter() - started, cpu_seconds, resources.ru_maxrss * 1024 / 1e9, output)


def _save_replayed(samples: Sequence[Path], packets: int, path: Path) -> None:
    """The samples are little-endian pcap files, so each record starts with its seconds."""
    plays = []
    for sample in samples:
        data, at, records = sample.read_bytes(), len(_FILE_HEADER), []
        while at + 16 <= len(data):
            seconds, microseconds, captured = struct.unpack_from("<III", data, at)
            if at + 16 + captured <= len(data):
                records.append((seconds, microseconds, data[at + 4 : at + 16 + captured]))
            at += 16 + captured
        records.sort(key=lambda record: record[:2])
        plays.append([(seconds - records[0][0], rest) for seconds, _, rest in records])
    start = START
    with path.open("wb") as file:
        file.write(_FILE_HEADER)
        for play in cycle(plays):
            file.write(b"".join([(start + seconds).to_bytes(4, "little") + rest for seconds, rest in play[:packets]]))
            packets -= len(play)
            start += play[-1][0] + PAUSE
            if packets <= 0:
                break


def _save_syns(packets: int, per_second: int, path: Path, *, is_scan: bool) -> None:
    """Every SYN opens a flow: a scan changes the destination, and a flood forges the source."""
    syn = bytes(dpkt.ethernet.Ethernet(data=dpkt.ip.IP(p=6, data=dpkt.tcp.TCP(dport=23))))
    record = np.frombuffer(struct.pack("<IIII", 0, 0, len(syn), len(syn)) + syn, np.uint8)
    address_at = 16 + (30 if is_scan else 26)
    with path.open("wb") as file:
        file.write(_FILE_HEADER)
        for numbers in np.array_split(np.arange(packets), 100):
            records = np.tile(record, (len(numbers), 1))
            times = np.column_stack(divmod(START * 10**6 + numbers * 10**6 // per_second, 10**6))
            records[:, :8] = times.astype("<u4").view(np.uint8)
            records[:, address_at : address_at + 4] = ((11 << 24) + numbers[:, None]).astype(">u4").view(np.uint8)
            file.write(records.data)
