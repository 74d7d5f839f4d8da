"""Captures to test with."""

import ipaddress
import struct
from functools import cache

import dpkt
import numpy as np
import polars as pl

from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.packets.capture import read_capture
from baserate.datasets.readers.packets.common import SCHEMA
from baserate.datasets.source import Source
from flow_twin import SECOND, Packet

START = 1_540_000_000_000_000
NIGHT = 1_499_140_800 * SECOND  # 04:00 UTC on 4 July 2017, an hour that the original release writes for 16:00
SCAN = "scan,10.0.0.66,10.0.0.1,2017-07-04 04:00:00,2017-07-04 04:01:39\n"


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


def conversations(packets, seed):
    """Packets for the meter's twin: a few connections over IPv4 and IPv6, with gaps on both sides of each timeout."""
    rng = np.random.default_rng(seed)
    gaps = [0, 1, 300, 40_000, 999_999, 10**6, 10**6 + 1, 5 * 10**6, 5 * 10**6 + 1, 60 * 10**6, 4 * 3600 * 10**6]
    times = START + np.cumsum(rng.choice(gaps, packets, p=[0.05, 0.05, 0.5, 0.3, *[0.016] * 6, 0.004]))
    hosts = [["10.0.0.1", "10.0.0.2", "192.168.200.255"], ["2001:db8::1", "fe80::ffff:1", "::ffff:10.0.0.1"]]
    result = []
    for number, time in enumerate(times.tolist()):
        if number == 0 or rng.random() < 0.15:  # otherwise the same connection goes on
            version, protocol = int(rng.random() < 0.2), int(rng.choice([6, 6, 6, 6, 17, 1, 0]))
            ends = [(str(rng.choice(hosts[version][: 2 + seed % 2])), int(rng.choice([80, 65_535]))) for _ in "ab"]
        if rng.random() < 0.25:
            ends = ends[::-1]
        if protocol in (6, 17):
            packet = Packet(time, *ends, protocol, int(rng.choice([0, 1, 200, 1400])), header=8)
        else:
            packet = Packet(time, (ends[0][0], 0), (ends[1][0], 0), 58 if version and protocol else protocol)
        if protocol == 6:
            packet.flags = int(rng.choice([16, 16, 16, 24, 17, 17, 2, 18, 4, rng.integers(256)]))
            packet.header, packet.window = int(rng.choice([20, 32, 60])), int(rng.integers(65_536))
        elif protocol == 1:
            packet.icmp = int(rng.integers(2)), int(rng.choice([0, 8]))
        result.append(packet)
    return result


def frame(packet, link="plain"):
    """Encode one of the twin's packets as an Ethernet frame. `link` is plain, vlan or pppoe."""
    (source, sport), (destination, dport) = packet.source, packet.destination
    inner = bytes(reversed(packet.icmp)) + bytes(6) if packet.protocol in (1, 58) else bytes(8)
    if packet.protocol == 6:
        tcp = dpkt.tcp.TCP(sport=sport, dport=dport, off=packet.header // 4, flags=packet.flags, win=packet.window)
        inner = bytes(tcp) + bytes(packet.header - 20 + packet.size)
    elif packet.protocol == 17:
        inner = struct.pack(">4H", sport, dport, 8 + packet.size, 0) + bytes(packet.size)
    addresses = ipaddress.ip_address(source).packed + ipaddress.ip_address(destination).packed
    protocol = packet.protocol or 47  # the meter calls any other protocol 0
    if ":" in source:  # with a hop-by-hop header
        ip = struct.pack(">IHBB", 6 << 28, 8 + len(inner), 0, 64) + addresses + bytes([protocol]) + bytes(7)
        ether_type, ppp = "86dd", "0057"
    else:
        ip = struct.pack(">BxH4xBB2x", 0x45, 20 + len(inner), 64, protocol) + addresses
        ether_type, ppp = "0800", "0021"
    tags = {"plain": ether_type, "vlan": f"88a8 0001 8100 0002 {ether_type}", "pppoe": f"8864 1100 0001 0000 {ppp}"}
    return (bytes(12) + bytes.fromhex(tags[link]) + ip + inner).ljust(60, b"\0")  # Ethernet pads short frames


def saved_capture(path, start=NIGHT):
    """A flow a second for 200 s, each with a reply. Every fourth is a probe from 10.0.0.66."""
    packets = []
    for number in range(200):
        is_probe, time = number % 4 == 0, start + number * SECOND + 17
        ends = ("10.0.0.66" if is_probe else "10.0.0.7", 2000 + number), ("10.0.0.1", 80)
        packets.append(Packet(time, *ends, 6, 0 if is_probe else 300 + number, 20, 2))
        packets.append(Packet(time + 50 + number, *ends[::-1], 6, 0, 20, 18))
    path.write_bytes(pcap([(packet.time, frame(packet)) for packet in packets]))
    return str(path)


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
