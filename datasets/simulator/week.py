"""Simulating the eight CICIDS2017 files: flows with their hosts, ports and timestamps."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np
import polars as pl

from baserate.datasets.catalogue.cicids2017 import ATTACK_HOURS, BENIGN, DAYS, Day
from baserate.datasets.readers.tables.cicflowmeter import COLUMNS
from baserate.datasets.readers.tables.raw_table import RawTable
from baserate.datasets.simulator.features import flow_features
from baserate.datasets.simulator.packets import Profile, simulate_packets
from baserate.datasets.simulator.profiles import PROFILES

SEED = 2017
BENIGN_FLOWS = 32_000  # per day; measuring an FPR of 1e-3 needs 3,000 independent benign validation rows
ATTACKER, VICTIM, NAME_SERVER = "172.16.0.1", "192.168.10.50", "192.168.10.3"
_WORKSTATIONS = [f"192.168.10.{host}" for host in (5, 8, 9, 12, 14, 15, 16, 17, 19, 25)]
_INTERNET = [f"{network}.{host}" for network in ("198.51.100", "203.0.113") for host in range(1, 200)]
_OUTBOUND_ATTACKS = ("Bot", "Infiltration")  # an infected workstation connects to the attacker


def simulate_files(day: str) -> Iterator[RawTable]:
    """Yield the simulated file for one day, or all eight files for "all"."""
    for name in DAYS if day == "all" else [day]:
        yield RawTable(DAYS[name].file, simulate_day(name))


def simulate_day(name: str, seed: int = SEED) -> pl.DataFrame:
    """Simulate one day with the 85 columns of the real files, including their 12-hour timestamps."""
    day = DAYS[name]
    rng = np.random.default_rng([seed, list(DAYS).index(name)])
    frames = []
    for label in day.counts:
        weights = np.array([profile.weight for profile in PROFILES[label]])
        counts = rng.multinomial(_flow_count(day, label), weights / weights.sum())
        frames += [
            _simulate_flows(day, label, profile, count, rng)
            for profile, count in zip(PROFILES[label], counts, strict=True)
            if count
        ]
    five_tuple = ("Source IP", "Destination IP", "Source Port", "Destination Port", "Protocol")
    time_format = "%d/%m/%Y %I:%M:%S" if name == "monday" else "%-d/%-m/%Y %-I:%M"
    return (
        pl.concat(frames, how="vertical_relaxed")
        .sort("Timestamp", maintain_order=True)
        .with_columns(
            pl.concat_str(five_tuple, separator="-").alias("Flow ID"),
            pl.col("Timestamp").dt.strftime(time_format),
            pl.col(pl.Float64).round(6),
        )
        .select(COLUMNS)
    )


def _flow_count(day: Day, label: str) -> int:
    """Scale the real day's count for a class. Rare classes are scaled down less, so that they do not vanish."""
    real = day.counts[label]
    return max(round(real * BENIGN_FLOWS / day.counts[BENIGN]), min(real, 200))


def _simulate_flows(day: Day, label: str, profile: Profile, count: int, rng: np.random.Generator) -> pl.DataFrame:
    hours = ATTACK_HOURS.get(label, day.hours)
    start, end = (np.datetime64(datetime.fromisoformat(f"{day.date} {hour}"), "us") for hour in hours)
    if label == BENIGN:
        servers = [NAME_SERVER] if not profile.windows else [*_INTERNET, *[VICTIM] * 20]
        clients = _WORKSTATIONS
    elif label in _OUTBOUND_ATTACKS:
        clients, servers = _WORKSTATIONS[:3], [ATTACKER]
    else:
        clients, servers = [ATTACKER], [VICTIM]
    any_port = rng.integers(32_768 if label == BENIGN else 1, 65_536, count)
    return pl.DataFrame(
        {
            "Source IP": rng.choice(clients, count),
            "Source Port": rng.integers(32_768, 65_536, count),
            "Destination IP": rng.choice(servers, count),
            "Destination Port": rng.choice(profile.ports, count) if profile.ports else any_port,
            "Timestamp": start + (end - start) * rng.random(count),
            **flow_features(simulate_packets(profile, count, rng), profile, count, rng),
            "Label": [label] * count,
        }
    )
