"""Packets from a script of who sends what, when."""

from dataclasses import dataclass
from enum import IntFlag

import numpy as np

FLOW_TIMEOUT = 120.0  # seconds after which CICFlowMeter ends a flow
MAX_SEGMENT = 14_480  # the capture saw segments merged by the network card


class Flag(IntFlag):
    FIN = 1
    SYN = 2
    RST = 4
    PSH = 8
    ACK = 16
    URG = 32
    CWE = 64
    ECE = 128


Spread = float | tuple[float, float]  # a constant, or the median and sigma of a log-normal


@dataclass(frozen=True)
class Burst:
    """`turns`, repeated `times`: '>' is a packet from the client and '<' one from the server."""

    turns: str
    gap: Spread  # seconds before each repeat
    sent: Spread = 0  # payload bytes
    received: Spread = 0
    times: Spread = 1
    reply: Spread = (2e-4, 1.0)  # seconds between the packets of a repeat
    flags: Flag = Flag.ACK


@dataclass(frozen=True)
class Profile:
    share: float
    ports: tuple[int, ...]  # empty for any port
    script: tuple[Burst, ...]
    windows: tuple[int, ...] = ()  # the client's first TCP window; empty for UDP
    server_windows: tuple[int, ...] = (235,)
    headers: tuple[int, ...] = (32,)


@dataclass(frozen=True)
class Packets:
    """In order of flow, then time."""

    flow: np.ndarray
    micros: np.ndarray  # since the flow's first packet
    forward: np.ndarray
    size: np.ndarray
    flags: np.ndarray


def _draw(spread: Spread, count: int, rng: np.random.Generator) -> np.ndarray:
    median, sigma = spread if isinstance(spread, tuple) else (spread, 0.0)
    return median * np.exp(rng.normal(0, sigma, count))


def _burst_packets(burst: Burst, opens: bool, flows: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    repeats = np.rint(_draw(burst.times, flows, rng)).clip(int(opens), 3_000).astype(int)
    flow = np.repeat(np.arange(flows), repeats * len(burst.turns))
    turn = np.arange(len(flow)) % len(burst.turns)
    forward = np.array([mark == ">" for mark in burst.turns])[turn]
    gaps = np.where(turn == 0, _draw(burst.gap, len(flow), rng), _draw(burst.reply, len(flow), rng))
    # A flow repeats one request and one answer, as retries and keep-alives do.
    size = np.where(forward, _draw(burst.sent, flows, rng)[flow], _draw(burst.received, flows, rng)[flow])
    size = np.minimum(np.rint(size), MAX_SEGMENT)
    return flow, gaps, forward, size, np.where(size > 6, burst.flags | Flag.PSH, burst.flags)


def simulate_packets(profile: Profile, flows: int, rng: np.random.Generator) -> Packets:
    bursts = [_burst_packets(burst, place == 0, flows, rng) for place, burst in enumerate(profile.script)]
    columns = [np.concatenate(column) for column in zip(*bursts, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    flow, gaps, forward, size, flags = (column[order] for column in columns)
    clock = np.cumsum((gaps * 1e6).astype(np.int64))
    micros = clock - clock[np.searchsorted(flow, flow)]
    kept = micros < FLOW_TIMEOUT * 1e6
    flags = flags * bool(profile.windows)
    return Packets(flow[kept], micros[kept], forward[kept], size[kept], flags[kept])
