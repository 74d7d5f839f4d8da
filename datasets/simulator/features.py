"""CICFlowMeter's features of simulated packets, so that a flow's columns agree with each other."""

import numpy as np

from baserate.datasets.readers.tables.cicflowmeter import COLUMNS, REPEATED_COLUMN
from baserate.datasets.simulator.packets import Flag, Packets, Profile

IDLE_MICROS = 5_000_000  # a longer silence ends an active period
_SPREAD = ("Mean", "Std", "Max", "Min")


def _summary(flow: np.ndarray, values: np.ndarray, flows: int) -> dict[str, np.ndarray]:
    """Statistics of the values of each flow; zero where it has none."""
    count = np.bincount(flow, minlength=flows)
    total = np.bincount(flow, values, flows)
    mean = total / np.maximum(count, 1)
    variance = np.bincount(flow, (values - mean[flow]) ** 2, flows) / np.maximum(count - 1, 1)
    most, least = np.zeros(flows), np.zeros(flows)
    starts = np.flatnonzero(np.diff(flow, prepend=-1))
    most[flow[starts]] = np.maximum.reduceat(values, starts)
    least[flow[starts]] = np.minimum.reduceat(values, starts)
    return {"Count": count, "Total": total, "Mean": mean, "Std": variance**0.5, "Max": most, "Min": least}


def _gaps(flow: np.ndarray, micros: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    within = np.diff(flow) == 0
    return flow[1:][within], np.diff(micros)[within]


def _activity(packets: Packets, flows: int) -> dict[str, np.ndarray]:
    flow, gaps = _gaps(packets.flow, packets.micros)
    is_idle = gaps > IDLE_MICROS
    new_period = (np.diff(packets.flow, prepend=-1) != 0) | (np.diff(packets.micros, prepend=0) > IDLE_MICROS)
    starts = np.flatnonzero(new_period)
    lengths = np.maximum.reduceat(packets.micros, starts) - packets.micros[starts]
    counted = (lengths > 0) & np.isin(packets.flow[starts], flow[is_idle])
    periods = {
        "Idle": _summary(flow[is_idle], gaps[is_idle], flows),
        "Active": _summary(packets.flow[starts][counted], lengths[counted], flows),
    }
    return {f"{state} {stat}": periods[state][stat] for state in periods for stat in _SPREAD}


def flow_features(packets: Packets, profile: Profile, flows: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    sizes = _summary(packets.flow, packets.size, flows)
    gaps = _summary(*_gaps(packets.flow, packets.micros), flows)
    seconds = gaps["Total"] / 1e6
    header = rng.choice(profile.headers, flows)
    out = {name: np.zeros(flows) for name in COLUMNS if "Bulk" in name or name.endswith(" Flags")}
    out |= {f"Flow IAT {stat}": gaps[stat] for stat in _SPREAD} | _activity(packets, flows)

    for way, mine in (("Fwd", packets.forward), ("Bwd", ~packets.forward)):
        own = _summary(packets.flow[mine], packets.size[mine], flows)
        own_gaps = _summary(*_gaps(packets.flow[mine], packets.micros[mine]), flows)
        out |= {f"{way} Packet Length {stat}": own[stat] for stat in _SPREAD}
        out |= {f"{way} IAT {stat}": own_gaps[stat] for stat in ("Total", *_SPREAD)}
        out[f"Subflow {way} Packets"] = own["Count"]
        out[f"Subflow {way} Bytes"] = out[f"Total Length of {way} Packets"] = own["Total"]
        out[f"Avg {way} Segment Size"] = own["Mean"]
        out[f"{way} Header Length"] = own["Count"] * header
        out[f"{way} Packets/s"] = np.divide(own["Count"], seconds, np.zeros(flows), where=seconds > 0)

    for flag in Flag:  # the real files never count a flag twice
        out[f"{flag.name} Flag Count"] = np.bincount(packets.flow, packets.flags & flag > 0, flows).clip(0, 1)
    first = np.searchsorted(packets.flow, np.arange(flows))
    sent, received = out["Subflow Fwd Packets"], out["Subflow Bwd Packets"]
    with np.errstate(divide="ignore", invalid="ignore"):  # a flow of no duration has infinite rates
        out |= {"Flow Bytes/s": sizes["Total"] / seconds, "Flow Packets/s": sizes["Count"] / seconds}
    answered_tcp = (received > 0) & bool(profile.windows)
    return out | {
        "Protocol": np.full(flows, 6 if profile.windows else 17),
        "Flow Duration": gaps["Total"],
        "Total Fwd Packets": sent,
        "Total Backward Packets": received,
        "Fwd PSH Flags": (packets.flags[first] & Flag.PSH > 0).astype(float),
        "Min Packet Length": sizes["Min"],
        "Max Packet Length": sizes["Max"],
        "Packet Length Mean": sizes["Mean"],
        "Packet Length Std": sizes["Std"],
        "Packet Length Variance": sizes["Std"] ** 2,
        "Average Packet Size": sizes["Mean"],
        "Down/Up Ratio": received // sent,
        REPEATED_COLUMN: out["Fwd Header Length"],
        "Init_Win_bytes_forward": rng.choice(profile.windows or (-1,), flows),
        "Init_Win_bytes_backward": np.where(answered_tcp, rng.choice(profile.server_windows, flows), -1),
        "act_data_pkt_fwd": np.bincount(packets.flow, packets.forward & (packets.size > 0), flows),
        "min_seg_size_forward": header,
    }
