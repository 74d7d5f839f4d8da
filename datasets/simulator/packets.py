"""Simulating the packets of flows from a traffic profile."""

from dataclasses import dataclass
from enum import IntFlag

import numpy as np

from baserate.datasets.flows.formulas import FLOW_TIMEOUT

MAX_SEGMENT = 14_480  # bytes; the real capture has segments that the network card merged


class Flag(IntFlag):
    FIN = 1
    SYN = 2
    RST = 4
    PSH = 8
    ACK = 16
    URG = 32
    CWE = 64
    ECE = 128


Distribution = float | tuple[float, float]  # a constant, or the median and sigma of a log-normal


@dataclass(frozen=True)
class Burst:
    """A sequence of packets, `turns`, repeated `times` times. '>' is a packet from the client, '<' from the server."""

    turns: str
    gap: Distribution  # seconds before each repeat
    sent: Distribution = 0  # payload bytes in each packet from the client
    received: Distribution = 0  # payload bytes in each packet from the server
    times: Distribution = 1
    reply: Distribution = (2e-4, 1.0)  # seconds between the packets of a repeat
    flags: Flag = Flag.ACK


@dataclass(frozen=True)
class Profile:
    """One kind of flow within a traffic class."""

    weight: float  # its frequency relative to the other profiles of the class
    ports: tuple[int, ...]  # empty for any port
    script: tuple[Burst, ...]
    windows: tuple[int, ...] = ()  # the client's first TCP window; empty for UDP
    server_windows: tuple[int, ...] = (235,)
    headers: tuple[int, ...] = (32,)  # header lengths in bytes


@dataclass(frozen=True)
class Packets:
    """Parallel arrays with one entry per packet, sorted by flow and then by time."""

    flow: np.ndarray
    micros: np.ndarray  # since the flow's first packet
    forward: np.ndarray
    size: np.ndarray
    flags: np.ndarray


def _draw(distribution: Distribution, count: int, rng: np.random.Generator) -> np.ndarray:
    median, sigma = distribution if isinstance(distribution, tuple) else (distribution, 0.0)
    return median * np.exp(rng.normal(0, sigma, count))


def _burst_packets(burst: Burst, is_first: bool, flows: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Return the flow, preceding gap, direction, size and flags of each packet of one burst, for all flows."""
    min_repeats = 1 if is_first else 0  # every flow needs a packet
    repeats = np.rint(_draw(burst.times, flows, rng)).clip(min_repeats, 3_000).astype(int)
    flow = np.repeat(np.arange(flows), repeats * len(burst.turns))
    turn = np.arange(len(flow)) % len(burst.turns)
    forward = np.array([mark == ">" for mark in burst.turns])[turn]
    gaps = np.where(turn == 0, _draw(burst.gap, len(flow), rng), _draw(burst.reply, len(flow), rng))
    # Sizes are drawn once per flow, since retries and keep-alives repeat the same request and response.
    size = np.where(forward, _draw(burst.sent, flows, rng)[flow], _draw(burst.received, flows, rng)[flow])
    size = np.minimum(np.rint(size), MAX_SEGMENT)
    return flow, gaps, forward, size, np.where(size > 6, burst.flags | Flag.PSH, burst.flags)


def simulate_packets(profile: Profile, flows: int, rng: np.random.Generator) -> Packets:
    bursts = [_burst_packets(burst, index == 0, flows, rng) for index, burst in enumerate(profile.script)]
    columns = [np.concatenate(column) for column in zip(*bursts, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    flow, gaps, forward, size, flags = (column[order] for column in columns)
    clock = np.cumsum((gaps * 1e6).astype(np.int64))
    micros = clock - clock[np.searchsorted(flow, flow)]
    kept = micros < FLOW_TIMEOUT
    if not profile.windows:  # UDP has no flags
        flags = np.zeros_like(flags)
    return Packets(flow[kept], micros[kept], forward[kept], size[kept], flags[kept])
