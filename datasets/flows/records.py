"""The records that the meter keeps, and the kernel that adds packets to them.

A connection is a pair of endpoints and a protocol. Its packets make one flow after another. The kernel follows the
corrected CICFlowMeter, with its quirks, so that a model of the corrected CICIDS2017 gets the numbers that it learnt.
"""

from typing import Any

import numpy as np

from baserate.datasets.common.kernels import kernel
from baserate.datasets.flows.formulas import BULK_GAP, BULK_PACKETS, FLOW_TIMEOUT, IDLE_GAP, SECOND
from baserate.datasets.readers.packets.headers import COMPLETE, ENDPOINTS, TCP

FORGET_AFTER = 3 * 3600 * SECOND  # of silence; longer than the two hours between TCP's keep-alives
FLAGS = ("FIN", "SYN", "RST", "PSH", "ACK", "URG", "ECE", "CWE")  # by bit
_FIN, _SYN, _RST, _PSH, _ACK, _URG = (1 << bit for bit in range(6))

STATISTICS = np.dtype([(name, "f8") for name in ("count", "total", "squares", "minimum", "maximum")])
SIDE = np.dtype(
    [
        ("sizes", STATISTICS),
        ("gaps", STATISTICS),
        *((name, "i8") for name in ("last_time", "header_bytes", "bulk_bytes", "bulk_time")),
        *((name, "i8") for name in ("run_start", "run_end", "run_bytes")),  # a run of payloads, which may become a bulk
        *((name, "u4") for name in ("run_packets", "bulks", "bulk_packets", "fin", "rst", "psh", "urg", "window")),
    ]
)
FLOW = np.dtype(
    [
        ("number", "i8"),  # flows are counted from 1; 0 marks a free record
        *ENDPOINTS,
        ("min_header_size", "u1"),
        ("is_replaced", "?"),  # its connection has gone on to another flow
        ("is_malicious", "?"),
        ("icmp_code", "i2"),
        ("icmp_type", "i2"),
        *((name, "i8") for name in ("start", "last_time", "active_start", "connection_start", "data_packets")),
        ("flag_counts", "u4", len(FLAGS)),
        ("gaps", STATISTICS),
        ("forward", SIDE),
        ("backward", SIDE),
        ("active", STATISTICS),
        ("idle", STATISTICS),
    ],
    align=True,
)
CONNECTION = np.dtype(
    [
        *ENDPOINTS,  # the source is the forward side of its latest flow
        ("fins", "u1"),  # 1 after a FIN, and 2 after one from each side
        ("is_closed", "?"),
        *((name, "i8") for name in ("start", "last_time", "flow_number", "flow_index")),
    ],
    align=True,
)
COUNTERS = np.dtype([(name, "i8") for name in ("flows", "connections", "free_flows")])


@kernel
def add_packets(
    packets: np.ndarray,
    is_malicious: np.ndarray,
    flows: np.ndarray,
    free: np.ndarray,
    connections: np.ndarray,
    index: np.ndarray,
    seed: int,
    counters: Any,
) -> int:
    """Add packets until the flows or the connections are full, and return how many were taken.

    `free[:counters.free_flows]` are the unused records of `flows`. `index` is a hash table of the connections.
    """
    for position in range(len(packets)):
        packet = packets[position]
        if packet.status != COMPLETE:
            continue
        if counters.free_flows == 0 or counters.connections == len(connections):
            return position
        slot = _find(packet, connections, index, seed)
        is_known = index[slot] >= 0
        if not is_known:
            index[slot] = counters.connections
            counters.connections += 1
        connection = connections[index[slot]]
        flow = flows[connection.flow_index]
        is_open = is_known and flow.number == connection.flow_number
        is_new = not is_known or _starts_connection(packet, connection)
        if is_new or not is_open or _ends_flow(packet, flow):
            if is_open:
                flow.is_replaced = True
            if is_new or packet.protocol != TCP:  # a TCP connection keeps its direction from flow to flow
                _copy_endpoints(packet, connection)
                connection.start = packet.time
            counters.flows += 1
            counters.free_flows -= 1
            connection.flow_number, connection.flow_index = counters.flows, free[counters.free_flows]
            flow = flows[connection.flow_index]
            _start_flow(packet, flow, connection)
        else:
            _continue_flow(packet, flow)
            _follow_closing(packet, flow, connection)
        connection.last_time = packet.time
        flow.is_malicious |= is_malicious[position]
    return len(packets)


@kernel
def index_connections(connections: np.ndarray, index: np.ndarray, seed: int) -> None:
    """Fill an empty hash table with the positions of these connections."""
    for position in range(len(connections)):
        index[_find(connections[position], connections, index, seed)] = position


@kernel
def _find(ends: Any, connections: np.ndarray, index: np.ndarray, seed: int) -> int:
    """Return the slot of `index` that holds the connection with these endpoints, or else the empty slot for it."""
    one = _mix(_mix(_mix(ends.source_high ^ seed) ^ ends.source_low) ^ ends.source_port)
    other = _mix(_mix(_mix(ends.destination_high ^ seed) ^ ends.destination_low) ^ ends.destination_port)
    mask = len(index) - 1
    slot = _mix(one + other + ends.protocol) & mask  # a sum is the same in both directions
    while index[slot] >= 0:
        connection = connections[index[slot]]
        is_same_kind = connection.protocol == ends.protocol and connection.network == ends.network
        if is_same_kind and (_is_forward(ends, connection) or _is_backward(ends, connection)):
            break
        slot = (slot + 1) & mask
    return slot


@kernel
def _mix(value: int) -> int:
    value *= 0x2545F4914F6CDD1D
    return value ^ (value >> 32)


@kernel
def _is_forward(a: Any, b: Any) -> bool:
    return (
        (a.source_low == b.source_low and a.destination_low == b.destination_low)
        and (a.source_port == b.source_port and a.destination_port == b.destination_port)
        and (a.source_high == b.source_high and a.destination_high == b.destination_high)
    )


@kernel
def _is_backward(a: Any, b: Any) -> bool:
    return (
        (a.source_low == b.destination_low and a.destination_low == b.source_low)
        and (a.source_port == b.destination_port and a.destination_port == b.source_port)
        and (a.source_high == b.destination_high and a.destination_high == b.source_high)
    )


@kernel
def _copy_endpoints(old: Any, new: Any) -> None:
    new.source_high, new.destination_high = old.source_high, old.destination_high
    new.source_low, new.destination_low = old.source_low, old.destination_low
    new.source_port, new.destination_port = old.source_port, old.destination_port
    new.network, new.protocol = old.network, old.protocol


@kernel
def _starts_connection(packet: Any, connection: Any) -> bool:
    """Whether a packet between the same endpoints belongs to a new connection. A clock that was set back starts one."""
    is_reopened = connection.is_closed and packet.flags & _SYN != 0
    return is_reopened or not -FLOW_TIMEOUT <= packet.time - connection.last_time <= FORGET_AFTER


@kernel
def _ends_flow(packet: Any, flow: Any) -> bool:
    is_other_icmp = packet.icmp_code != flow.icmp_code and packet.icmp_type != flow.icmp_type
    return is_other_icmp or packet.time - flow.start > FLOW_TIMEOUT


@kernel
def _follow_closing(packet: Any, flow: Any, connection: Any) -> None:
    """A connection is closed by a reset, or by the ACK after a FIN from each side. Only a SYN then ends its flow."""
    if packet.flags & _FIN:
        has_both_fins = flow.forward.fin > 0 and flow.backward.fin > 0
        connection.fins = 2 if connection.fins and has_both_fins else 1
    elif packet.flags & _RST or (packet.flags & _ACK and connection.fins == 2):
        connection.is_closed = True


@kernel
def _start_flow(packet: Any, flow: Any, connection: Any) -> None:
    connection.fins, connection.is_closed = 0, False
    _copy_endpoints(connection, flow)
    flow.number, flow.connection_start = connection.flow_number, connection.start
    flow.start = flow.active_start = packet.time
    flow.icmp_code, flow.icmp_type = packet.icmp_code, packet.icmp_type
    if _is_forward(packet, flow):  # otherwise both stay 0, whatever follows
        flow.forward.window, flow.min_header_size = packet.window, packet.header_size
    _count_packet(packet, flow)


@kernel
def _continue_flow(packet: Any, flow: Any) -> None:
    """Add a packet that is not the flow's first. Only such packets count as data packets, or as one side's resets."""
    gap = packet.time - flow.last_time
    _add(flow.gaps, gap)
    if gap > IDLE_GAP:
        _add(flow.idle, gap)
        if flow.last_time > flow.active_start:
            _add(flow.active, flow.last_time - flow.active_start)
        flow.active_start = packet.time
    is_forward = _is_forward(packet, flow)
    if is_forward:
        flow.min_header_size = min(flow.min_header_size, packet.header_size)
        flow.data_packets += packet.size > 0
    side = flow.forward if is_forward else flow.backward
    side.rst += packet.flags & _RST != 0
    _count_packet(packet, flow)


@kernel
def _count_packet(packet: Any, flow: Any) -> None:
    if _is_forward(packet, flow):
        side, other_side = flow.forward, flow.backward
    else:
        side, other_side = flow.backward, flow.forward
        side.window = packet.window  # the backward "initial" window is the last one
    if side.sizes.count:
        _add(side.gaps, packet.time - side.last_time)
    _add(side.sizes, np.int64(packet.size))
    side.last_time = flow.last_time = packet.time
    side.header_bytes += packet.header_size
    side.fin += packet.flags & _FIN != 0
    side.psh += packet.flags & _PSH != 0
    side.urg += packet.flags & _URG != 0
    for bit in range(8):
        flow.flag_counts[bit] += packet.flags >> bit & 1
    if other_side.run_end > side.run_start:  # a payload from the other side ends a run
        side.run_packets = 0
    if packet.size:
        _extend_run(packet, side)


@kernel
def _extend_run(packet: Any, side: Any) -> None:
    if side.run_packets == 0 or packet.time - side.run_end > BULK_GAP:
        side.run_start, side.run_packets, side.run_bytes = packet.time, 0, 0
    side.run_packets += 1
    side.run_bytes += packet.size
    if side.run_packets == BULK_PACKETS:
        side.bulks += 1
        side.bulk_packets += BULK_PACKETS
        side.bulk_bytes += side.run_bytes
        side.bulk_time += packet.time - side.run_start
    elif side.run_packets > BULK_PACKETS:
        side.bulk_packets += 1
        side.bulk_bytes += packet.size
        side.bulk_time += packet.time - side.run_end
    side.run_end = packet.time


@kernel
def _add(statistics: Any, value: Any) -> None:
    """Add a value by Welford's method, which loses no precision when large values differ little."""
    count = statistics.count
    if count:
        statistics.squares += (value - statistics.total / count) ** 2 * count / (count + 1)
        statistics.minimum, statistics.maximum = min(statistics.minimum, value), max(statistics.maximum, value)
    else:
        statistics.minimum = statistics.maximum = value
    statistics.count += 1
    statistics.total += value
