"""CICFlowMeter's features, computed from simulated packets so that a flow's columns are consistent."""

import numpy as np

from baserate.datasets.flows import formulas
from baserate.datasets.flows.formulas import IDLE_GAP, Columns, Statistics, Version
from baserate.datasets.readers.tables.cicflowmeter import COLUMNS, REPEATED_COLUMN
from baserate.datasets.simulator.packets import Flag, Packets, Profile


def _statistics(flow: np.ndarray, values: np.ndarray, flows: int) -> Statistics:
    """Return the statistics of each flow's values. `flow` is sorted."""
    count, total = np.bincount(flow, minlength=flows), np.bincount(flow, values, flows)
    squares = np.bincount(flow, (values - formulas.divide(total, count)[flow]) ** 2, flows)
    maximum, minimum = np.zeros(flows), np.zeros(flows)
    starts = np.flatnonzero(np.diff(flow, prepend=-1))
    maximum[flow[starts]] = np.maximum.reduceat(values, starts)
    minimum[flow[starts]] = np.minimum.reduceat(values, starts)
    return Statistics(count, total, squares, minimum, maximum)


def _inter_arrival_times(flow: np.ndarray, micros: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the flow and the length in microseconds of each gap between consecutive packets of a flow."""
    same_flow = np.diff(flow) == 0
    return flow[1:][same_flow], np.diff(micros)[same_flow]


def _activity_features(packets: Packets, flows: int) -> Columns:
    flow, gaps = _inter_arrival_times(packets.flow, packets.micros)
    is_idle = gaps > IDLE_GAP
    new_period = (np.diff(packets.flow, prepend=-1) != 0) | (np.diff(packets.micros, prepend=0) > IDLE_GAP)
    starts = np.flatnonzero(new_period)
    flow_of_period, lengths = packets.flow[starts], np.maximum.reduceat(packets.micros, starts) - packets.micros[starts]
    counted = (lengths > 0) & np.isin(flow_of_period, flow[is_idle])
    active = _statistics(flow_of_period[counted], lengths[counted], flows)
    return formulas.activity_columns(active, _statistics(flow[is_idle], gaps[is_idle], flows))


def flow_features(packets: Packets, profile: Profile, flows: int, rng: np.random.Generator) -> Columns:
    """Return the feature columns of the original CICIDS2017 files by name, with one value per flow."""
    directions = packets.forward, ~packets.forward
    sent, received = (_statistics(packets.flow[rows], packets.size[rows], flows) for rows in directions)
    gaps, sent_gaps, received_gaps = (
        _statistics(*_inter_arrival_times(packets.flow[rows], packets.micros[rows]), flows)
        for rows in (slice(None), *directions)
    )
    first = np.searchsorted(packets.flow, np.arange(flows))
    is_data = packets.forward & (packets.size > 0)
    is_data[first] = False  # no version counts a flow's first packet
    header = rng.choice(profile.headers, flows)
    answered_tcp = (received.count > 0) & bool(profile.windows)
    return {
        **{name: np.zeros(flows) for name in COLUMNS if "Bulk" in name or name.endswith(" Flags")},
        **formulas.size_columns(sent, received, Version.ORIGINAL, packets.size[first]),
        **formulas.rate_columns(sent, received, gaps.total),
        **formulas.gap_columns(gaps, sent_gaps, received_gaps, Version.ORIGINAL),
        **_activity_features(packets, flows),
        # In the real files, a flag count is never above 1.
        **{
            f"{flag.name} Flag Count": np.bincount(packets.flow, packets.flags & flag > 0, flows).clip(0, 1)
            for flag in Flag
        },
        "Protocol": np.full(flows, 6 if profile.windows else 17),
        "Fwd PSH Flags": (packets.flags[first] & Flag.PSH > 0).astype(float),
        "Fwd Header Length": sent.count * header,
        "Bwd Header Length": received.count * header,
        REPEATED_COLUMN: sent.count * header,
        "Init_Win_bytes_forward": rng.choice(profile.windows or (-1,), flows),
        "Init_Win_bytes_backward": np.where(answered_tcp, rng.choice(profile.server_windows, flows), -1),
        "act_data_pkt_fwd": np.bincount(packets.flow, is_data, flows),
        "min_seg_size_forward": header,
    }
