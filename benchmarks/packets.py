"""Window counts against polars, and Kitsune from file to scores against its per-packet twin.

The captures are the real samples repeated to the size of the whole Mirai capture, and to ten times that.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, islice, pairwise
from pathlib import Path

import dpkt
import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.load import load
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.packets.capture import read_capture
from baserate.datasets.source import Source
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.parallel import parallel_config, usable_cores
from baserate.engine.features.damped import DampedStatistics
from baserate.engine.features.time_windows import monotonic_times, window_totals
from baserate.engine.models.detectors.kitsune import Kitsune
from baserate.engine.pipeline.execute import fit_and_score
from baserate.engine.pipeline.job import plan
from benchmarks.measuring import Inputs, apart, best_of, empty_home, heading, line, peak_gb, timed, verdict
from tests.support import kitsune_twin as twin

PACKETS = 764_137
MAPPING, TRAINING = 5000, 50_000
TWIN_TRAINING, TWIN_SCORED = 8000, 8000  # enough to time; the whole capture would take it many minutes
Packet = tuple[int, bytes]  # microseconds since the one before, and the frame


def run(inputs: Inputs) -> None:
    with empty_home() as folder:
        real = _real_packets(inputs.samples / "mirai")
        captures = {
            count: _saved(islice(cycle(real), count), folder / f"{count}.pcap") for count in (PACKETS, 10 * PACKETS)
        }
        heading("Bytes in a sliding 10 s window", ["packets", "baserate ms", "polars ms", "ratio"])
        for count, path in captures.items():
            ours, theirs = apart(_windows, path)
            line(f"{count:,}", f"{ours * 1e3:.1f}", f"{theirs * 1e3:.1f}", verdict(theirs / ours, 2))
        _against_twin(captures, _saved(real, folder / "real.pcap"))
        _under_scans(folder)


def _against_twin(captures: dict[int, Path], real: Path) -> None:
    mapping, training, scoring = apart(_twin_seconds_a_packet, real)
    columns = ["packets", "timed", "seconds", "packets a second", "peak GB", "twin s (extrapolated)", "ratio"]
    heading("Kitsune against its twin", columns)
    for what, work, target in (("file to scores", _to_scores, 200), ("with cache and curves", _whole_run, 0)):
        seconds = []
        for count, path in captures.items():
            ours, peak, _ = apart(_measured, work, path, real)
            theirs = MAPPING * mapping + (TRAINING - MAPPING) * training + (count - TRAINING) * scoring
            figures = f"{ours:.2f}", f"{count / ours:,.0f}", f"{peak:.2f}", f"{theirs:,.0f}"
            line(f"{count:,}", what, *figures, verdict(theirs / ours, target))
            seconds.append(ours)
        growth = seconds[1] / seconds[0]
        line("growth", what, f"{growth:.1f}x" + " MISSED (12x)" * (growth > 12), "", "", "", "")
    print(f"\nThe twin scores {1 / scoring:,.0f} packets a second, on one core; baserate may use {usable_cores()}.")


def _under_scans(folder: Path) -> None:
    heading("Kitsune under a scan of 1,000,000 packets", ["addresses", "seconds", "peak GB", "streams forgotten"])
    for addresses in (1000, 250_000, 1_000_000):
        scan = _saved(_scan(addresses), folder / "scan.pcap")
        seconds, peak, n_evicted = apart(_measured, _to_scores, scan, folder / "real.pcap")
        line(f"{addresses:,}", f"{seconds:.2f}", f"{peak:.2f}", f"{n_evicted:,}")


def _real_packets(samples: Path) -> list[Packet]:
    packets = []
    for name in ("first20000.pcap", "attack10000.pcap"):
        with (samples / name).open("rb") as file:
            pairs = pairwise(dpkt.pcap.Reader(file))
            packets += [(max(0, round((time - before) * 1e6)), frame) for (before, _), (time, frame) in pairs]
    return packets


def _scan(addresses: int) -> Iterator[Packet]:
    """Forged sources too, so that every kind of stream grows."""
    probe = bytes(dpkt.ethernet.Ethernet(data=dpkt.ip.IP(p=6, data=dpkt.tcp.TCP(dport=23))))
    for number in islice(cycle(range(addresses)), 1_000_000):
        yield 100, probe[:26] + struct.pack(">II", (10 << 24) + number, (11 << 24) + number) + probe[34:]


def _saved(packets: Iterable[Packet], path: Path) -> Path:
    now = 1_540_000_000 * 10**6
    with path.open("wb") as file:
        file.write(bytes(dpkt.pcap.LEFileHdr(snaplen=65_535)))
        for gap, frame in packets:
            now += gap
            file.write(struct.pack("<IIII", *divmod(now, 10**6), len(frame), len(frame)) + frame)
    return path


def _read(path: Path) -> Dataset:
    return read_capture([InputFile(path)], Source(str(path)))


def _windows(path: Path) -> tuple[float, float]:
    table = _read(path).table.select("Time", "Length").rechunk().set_sorted("Time")
    times, lengths = table["Time"].to_numpy(), table["Length"].to_numpy()
    summed = pl.col("Length").rolling_sum_by("Time", "10s")
    is_last_of_its_time = np.diff(monotonic_times(times), append=0) != 0  # polars lets a packet see later ones that tie
    agree = window_totals(times, 10, lengths, in_order=True) == table.select(summed).to_series().to_numpy()
    assert agree[is_last_of_its_time].all()
    return best_of(9, lambda: window_totals(times, 10, lengths, in_order=True)), best_of(
        9, lambda: table.select(summed)
    )


def _measured[Out](work: Callable[[Path], Out], path: Path, warm_up: Path) -> tuple[float, float, Out]:
    with parallel_config(usable_cores()):
        work(warm_up)  # loads the kernels
        seconds, result = timed(lambda: work(path))
    return seconds, peak_gb(), result


def _to_scores(path: Path) -> int:
    """Gives the number of streams that were forgotten."""
    table, statistics = _read(path).table, DampedStatistics()
    training = min(TRAINING, len(table) // 2)
    model = Kitsune(MAPPING).fit_blocks(DampedStatistics().of(table[:training]), training)
    assert sum(len(model.anomaly_score(block)) for block in statistics.of(table)) == len(table)
    return statistics.n_evicted


def _whole_run(path: Path) -> None:
    """As a worker does it for the app: fingerprint, parse, write the cache, split, fit, score and sweep."""
    source = Source(str(path))
    dataset = load(source)
    fit_and_score(plan(Experiment(source, "kitsune", train_packets=min(TRAINING, len(dataset) // 2)), dataset))


def _twin_seconds_a_packet(path: Path) -> tuple[float, float, float]:
    statistics = twin.Statistics()
    rows = (statistics(*packet) for packet in twin.packets_in(path))
    mapping, ensemble = timed(lambda: twin.Ensemble(list(islice(rows, MAPPING))))
    training, _ = timed(lambda: [ensemble(row, 0.1) for row in islice(rows, TWIN_TRAINING)])
    with np.errstate(over="ignore"):
        scoring, _ = timed(lambda: [ensemble(row) for row in islice(rows, TWIN_SCORED)])
    return mapping / MAPPING, training / TWIN_TRAINING, scoring / TWIN_SCORED
