"""A slow, obvious flow meter. It keeps every packet of every flow, and shares no code with the real one."""

from dataclasses import dataclass, field
from itertools import pairwise
from math import inf, nan
from statistics import fmean

SECOND = 10**6
FLAGS = {"FIN": 1, "SYN": 2, "RST": 4, "PSH": 8, "ACK": 16, "URG": 32, "CWR": 128, "ECE": 64}


@dataclass
class Packet:
    time: int
    source: tuple  # (address, port)
    destination: tuple
    protocol: int
    size: int = 0
    header: int = 0
    flags: int = 0
    window: int = 0
    icmp: tuple = (-1, -1)  # (code, type)

    def has(self, flag):
        return bool(self.flags & FLAGS[flag])


@dataclass
class Flow:
    source: tuple
    destination: tuple
    connection_start: int
    packets: list = field(default_factory=list)

    def is_closed(self):
        """After a reset, or an ACK that follows a FIN from each side. The first packet does not count."""
        closed, fins = False, 0
        for number, packet in enumerate(self.packets[1:], 2):
            if packet.has("FIN"):
                both = len({each.source for each in self.packets[:number] if each.has("FIN")}) == 2
                fins = 2 if fins and both else max(fins, 1)
            elif packet.has("RST") or (packet.has("ACK") and fins == 2):
                closed = True
        return closed


def flows_of(packets):
    """Return one dict a flow, in the order of their first packets, with the corrected release's column names."""
    flows, latest = [], {}
    for packet in packets:
        key = frozenset([packet.source, packet.destination]), packet.protocol
        old = flow = latest.get(key)
        ends = packet.source, packet.destination
        silence = packet.time - old.packets[-1].time if old else inf
        if not -120 * SECOND <= silence <= 3 * 3600 * SECOND or (packet.has("SYN") and old.is_closed()):
            flow = Flow(*ends, packet.time)
        elif packet.time - old.packets[0].time > 120 * SECOND:
            if packet.protocol == 6:
                flow = Flow(old.source, old.destination, old.connection_start)
            else:
                flow = Flow(*ends, packet.time)
        elif all(a != b for a, b in zip(packet.icmp, old.packets[0].icmp, strict=True)):
            flow = Flow(*ends, packet.time)
        if flow is not old:
            flows.append(flow)
        flow.packets.append(packet)
        latest[key] = flow
    return [columns(flow) for flow in flows]


def statistics(name, values, empty=0):
    if not values:
        return {f"{name} {each}": empty for each in ("Mean", "Std", "Max", "Min")}
    mean = fmean(values)
    std = (sum((value - mean) ** 2 for value in values) / max(len(values) - 1, 1)) ** 0.5
    return {f"{name} Mean": mean, f"{name} Std": std, f"{name} Max": max(values), f"{name} Min": min(values)}


def gaps(packets):
    return [later.time - earlier.time for earlier, later in pairwise(packets)]


def bulks(flow, sender):
    """Runs of four or more packets with payloads from one side, at most a second apart."""
    runs, other_side_last, is_open = [], 0, False
    for packet in flow.packets:
        if packet.source != sender:
            other_side_last = packet.time if packet.size else other_side_last
            continue
        is_open = is_open and other_side_last <= runs[-1][0].time
        if packet.size:
            if not is_open or packet.time - runs[-1][-1].time > SECOND:
                runs.append([])
            runs[-1].append(packet)
            is_open = True
    return [run for run in runs if len(run) >= 4]


def columns(flow):
    packets, first = flow.packets, flow.packets[0]
    duration, sizes = packets[-1].time - first.time, [packet.size for packet in packets]
    periods = [[first]]
    for packet, gap in zip(packets[1:], gaps(packets), strict=True):
        if gap > 5 * SECOND:
            periods.append([])
        periods[-1].append(packet)
    active = [period[-1].time - period[0].time for period in periods[:-1]]
    row = {
        "Src IP": flow.source[0],
        "Src Port": flow.source[1],
        "Dst IP": flow.destination[0],
        "Dst Port": flow.destination[1],
        "Protocol": first.protocol,
        "Timestamp": first.time,
        "Flow Duration": duration,
        "Flow Bytes/s": sum(sizes) * SECOND / duration if duration else inf if sum(sizes) else nan,
        "Flow Packets/s": len(sizes) * SECOND / duration if duration else inf,
        **statistics("Flow IAT", gaps(packets), nan),
        **statistics("Packet Length", sizes),
        **statistics("Active", [length for length in active if length > 0]),
        **statistics("Idle", [gap for gap in gaps(packets) if gap > 5 * SECOND]),
        **{f"{flag} Flag Count": sum(packet.has(flag) for packet in packets) for flag in FLAGS},
        "Average Packet Size": fmean(sizes),
        "ICMP Code": first.icmp[0],
        "ICMP Type": first.icmp[1],
        "Total TCP Flow Time": packets[-1].time - flow.connection_start if first.protocol == 6 else 0,
    }
    row["Flow ID"] = "-".join(str(row[name]) for name in ("Src IP", "Dst IP", "Src Port", "Dst Port", "Protocol"))
    row["Packet Length Variance"] = row["Packet Length Std"] ** 2
    forward = [packet for packet in packets if packet.source == flow.source]
    backward = [packet for packet in packets if packet.source != flow.source]
    for way, own in (("Fwd", forward), ("Bwd", backward)):
        sizes, runs = [packet.size for packet in own], bulks(flow, own[0].source) if own else []
        bulk_bytes = sum(packet.size for run in runs for packet in run)
        bulk_time = sum(run[-1].time - run[0].time for run in runs)
        row |= statistics(f"{way} Packet Length", sizes) | statistics(f"{way} IAT", gaps(own))
        row |= {f"{way} {flag} Flags": sum(packet.has(flag) for packet in own) for flag in ("PSH", "URG")}
        row[f"{way} RST Flags"] = sum(packet.has("RST") for packet in own if packet is not first)
        row |= {
            f"Total Length of {way} Packet": sum(sizes),
            f"{way} IAT Total": sum(gaps(own)),
            f"{way} Header Length": sum(packet.header for packet in own),
            f"{way} Packets/s": len(own) * SECOND / duration if duration > 0 else 0,
            f"{way} Segment Size Avg": row[f"{way} Packet Length Mean"],
            f"{way} Bytes/Bulk Avg": bulk_bytes // len(runs) if runs else 0,
            f"{way} Packet/Bulk Avg": sum(map(len, runs)) // len(runs) if runs else 0,
            f"{way} Bulk Rate Avg": int(bulk_bytes / (bulk_time / SECOND)) if bulk_time else 0,
            f"Subflow {way} Packets": len(own) // len(packets),
            f"Subflow {way} Bytes": sum(sizes) // len(packets),
        }
    return row | {
        "Total Fwd Packet": len(forward),
        "Total Bwd packets": len(backward),
        "Down/Up Ratio": len(backward) / len(forward) if forward else 0,
        "FWD Init Win Bytes": first.window if first.source == flow.source else 0,
        "Bwd Init Win Bytes": backward[-1].window if backward else 0,
        "Fwd Act Data Pkts": sum(packet.size > 0 for packet in forward if packet is not first),
        "Fwd Seg Size Min": min(packet.header for packet in forward) if first.source == flow.source else 0,
    }
