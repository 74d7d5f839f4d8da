"""Captures to test with."""

import struct
from functools import cache

import numpy as np
import polars as pl

from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.packets.capture import read_capture
from baserate.datasets.readers.packets.common import SCHEMA
from baserate.datasets.source import Source

START = 1_540_000_000_000_000


def read(*paths, **options):
    return read_capture([InputFile(path) for path in paths], Source(str(paths[0]), **options))


@cache
def mirai(data):
    return read(data / "mirai/clean.tsv", data / "mirai/attack.tsv", attack_from=38_363)


def rows_of(table):
    return table.with_columns(pl.col("Time").to_physical()).fill_nan(None).rows()


def chatter(packets, seed=0, hosts=4):
    """A few hosts that talk to each other, and to themselves, in bursts."""
    rng = np.random.default_rng(seed)
    times = START + np.cumsum(rng.choice([0, 300, 40_000, 2_000_000], packets))
    ends, protocols = rng.integers(0, hosts, (2, packets)), rng.choice(["tcp", "udp", "arp", "other"], packets)
    macs = [[f"02:00:00:00:00:{host % 3:02x}" for host in end] for end in ends]
    ips = [np.where(protocols == "other", None, [f"10.0.0.{host}" for host in end]).tolist() for end in ends]
    ports = np.where(np.isin(protocols, ["tcp", "udp"]), rng.choice([53, 80], (2, packets)), np.nan)
    columns = times, rng.integers(60, 1500, packets), *macs, *ips, *ports, protocols
    return pl.DataFrame(dict(zip(SCHEMA, columns, strict=True))).cast(SCHEMA)


def pcap(packets, link_type=1, order="<", nano=False, snap=65_535):
    """Of (microseconds, bytes) pairs."""
    header = struct.pack(order + "IHHIIII", 0xA1B23C4D if nano else 0xA1B2C3D4, 2, 4, 0, 0, snap, link_type)
    return header + b"".join(
        struct.pack(order + "IIII", time // 10**6, time % 10**6 * 1000**nano + 999 * nano, len(data[:snap]), len(data))
        + data[:snap]
        for time, data in packets
    )


def pcapng(packets, order="<"):
    """Odd packets come from a second interface, which counts nanoseconds from a start of its own."""

    def block(kind, layout, *fields, content=b""):
        body = struct.pack(order + layout, *fields) + content + bytes(-len(content) % 4)
        return struct.pack(order + "II", kind, len(body) + 12) + body + struct.pack(order + "I", len(body) + 12)

    blocks = [
        block(0x0A0D0D0A, "IHHq", 0x1A2B3C4D, 1, 0, -1),
        block(1, "HHI", 1, 0, 0),
        block(1, "HHI HHB3x HHq I", 1, 0, 0, 9, 1, 9, 14, 8, 1000, 0),
        block(4, "I", 0),  # names, to be passed over
    ]
    for number, (time, data) in enumerate(packets):
        ticks = (time - 1000 * 10**6) * 1000 if number % 2 else time
        blocks.append(block(6, "5I", number % 2, *divmod(ticks, 2**32), len(data), len(data), content=data))
    return b"".join(blocks)
