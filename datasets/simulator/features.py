"""CICFlowMeter's features, computed from simulated packets so that a flow's columns are consistent."""

import numpy as np

from baserate.datasets.readers.tables.cicflowmeter import COLUMNS, REPEATED_COLUMN
from baserate.datasets.simulator.packets import Flag, Packets, Profile

IDLE_MICROS = 5_000_000  # a longer gap between packets ends an active period
_STATISTICS = ("Mean", "Std", "Max", "Min")


def _flow_statistics(flow: np.ndarray, values: np.ndarray, flows: int) -> dict[str, np.ndarray]:
    """Return the count, total, mean, std, maximum and minimum of each flow's values (0 if it has none)."""
    count = np.bincount(flow, minlength=flows)
    total = np.bincount(flow, values, flows)
    mean = total / np.maximum(count, 1)
    variance = np.bincount(flow, (values - mean[flow]) ** 2, flows) / np.maximum(count - 1, 1)
    maximum, minimum = np.zeros(flows), np.zeros(flows)
    starts = np.flatnonzero(np.diff(flow, prepend=-1))
    maximum[flow[starts]] = np.maximum.reduceat(values, starts)
    minimum[flow[starts]] = np.minimum.reduceat(values, starts)
    return {"Count": count, "Total": total, "Mean": mean, "Std": variance**0.5, "Max": maximum, "Min": minimum}


def _inter_arrival_times(flow: np.ndarray, micros: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the flow and the length in microseconds of each gap between consecutive packets of a flow."""
    same_flow = np.diff(flow) == 0
    return flow[1:][same_flow], np.diff(micros)[same_flow]


def _activity_features(packets: Packets, flows: int) -> dict[str, np.ndarray]:
    """Return the statistics of each flow's active and idle periods."""
    flow, gaps = _inter_arrival_times(packets.flow, packets.micros)
    is_idle = gaps > IDLE_MICROS
    new_period = (np.diff(packets.flow, prepend=-1) != 0) | (np.diff(packets.micros, prepend=0) > IDLE_MICROS)
    starts = np.flatnonzero(new_period)
    lengths = np.maximum.reduceat(packets.micros, starts) - packets.micros[starts]
    counted = (lengths > 0) & np.isin(packets.flow[starts], flow[is_idle])
    periods = {
        "Idle": _flow_statistics(flow[is_idle], gaps[is_idle], flows),
        "Active": _flow_statistics(packets.flow[starts][counted], lengths[counted], flows),
    }
    return {f"{state} {stat}": periods[state][stat] for state in periods for stat in _STATISTICS}


def flow_features(packets: Packets, profile: Profile, flows: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Return CICFlowMeter's feature columns by name, with one value per flow."""
    sizes = _flow_statistics(packets.flow, packets.size, flows)
    gaps = _flow_statistics(*_inter_arrival_times(packets.flow, packets.micros), flows)
    seconds = gaps["Total"] / 1e6
    header = rng.choice(profile.headers, flows)
    features = {name: np.zeros(flows) for name in COLUMNS if "Bulk" in name or name.endswith(" Flags")}
    features |= {f"Flow IAT {stat}": gaps[stat] for stat in _STATISTICS} | _activity_features(packets, flows)

    for direction, in_direction in (("Fwd", packets.forward), ("Bwd", ~packets.forward)):
        direction_sizes = _flow_statistics(packets.flow[in_direction], packets.size[in_direction], flows)
        gap_flows, gap_micros = _inter_arrival_times(packets.flow[in_direction], packets.micros[in_direction])
        direction_gaps = _flow_statistics(gap_flows, gap_micros, flows)
        count, total_bytes = direction_sizes["Count"], direction_sizes["Total"]
        features |= {f"{direction} Packet Length {stat}": direction_sizes[stat] for stat in _STATISTICS}
        features |= {f"{direction} IAT {stat}": direction_gaps[stat] for stat in ("Total", *_STATISTICS)}
        features[f"Subflow {direction} Packets"] = count
        features[f"Subflow {direction} Bytes"] = features[f"Total Length of {direction} Packets"] = total_bytes
        features[f"Avg {direction} Segment Size"] = direction_sizes["Mean"]
        features[f"{direction} Header Length"] = count * header
        features[f"{direction} Packets/s"] = np.divide(count, seconds, np.zeros(flows), where=seconds > 0)

    for flag in Flag:  # in the real files, a flag count is never above 1
        features[f"{flag.name} Flag Count"] = np.bincount(packets.flow, packets.flags & flag > 0, flows).clip(0, 1)
    first = np.searchsorted(packets.flow, np.arange(flows))
    sent, received = features["Subflow Fwd Packets"], features["Subflow Bwd Packets"]
    with np.errstate(divide="ignore", invalid="ignore"):  # a flow of zero duration has infinite rates
        features |= {"Flow Bytes/s": sizes["Total"] / seconds, "Flow Packets/s": sizes["Count"] / seconds}
    answered_tcp = (received > 0) & bool(profile.windows)
    return features | {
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
        REPEATED_COLUMN: features["Fwd Header Length"],
        "Init_Win_bytes_forward": rng.choice(profile.windows or (-1,), flows),
        "Init_Win_bytes_backward": np.where(answered_tcp, rng.choice(profile.server_windows, flows), -1),
        "act_data_pkt_fwd": np.bincount(packets.flow, packets.forward & (packets.size > 0), flows),
        "min_seg_size_forward": header,
    }
