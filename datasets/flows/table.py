"""The table of open flows. It grows with their number up to a limit, and hands out each flow once it has ended."""

import secrets
from collections.abc import Iterator

import numpy as np

from baserate.datasets.flows.formulas import FLOW_TIMEOUT, SECOND
from baserate.datasets.flows.records import CONNECTION, COUNTERS, FLOW, FORGET_AFTER, add_packets, index_connections
from baserate.datasets.readers.packets.headers import TCP

# Powers of two. A flow takes about 600 bytes and a connection 80.
FIRST_CAPACITY = 1 << 15
MAX_OPEN_FLOWS = 1 << 19
_BATCH_FLOWS = 1 << 14
_LATE_PACKETS = 10 * SECOND  # how long a flow is kept after its timeout, for packets that were captured out of order


class FlowTable:
    """Takes decoded packets, and yields arrays of FLOW records.

    Flows come in the order of their first packets, unless some had to be ended early.
    """

    def __init__(self) -> None:
        self.ended_early = 0  # flows that were still open when the table was full
        self._all_flows = np.zeros(MAX_OPEN_FLOWS, FLOW)  # takes memory only as it is used
        self._flows = self._all_flows[:FIRST_CAPACITY]
        self._counters = np.zeros(1, COUNTERS)[0]
        self._seed = secrets.randbits(63)  # so that crafted packets cannot all collide; no result depends on it
        self._list_free_flows()
        self._set_connections(np.zeros(0, CONNECTION), 2 * FIRST_CAPACITY)

    def add(self, packets: np.ndarray, is_malicious: np.ndarray) -> Iterator[np.ndarray]:
        while True:
            tables = self._flows, self._free, self._connections, self._index
            taken = add_packets(packets, is_malicious, *tables, self._seed, self._counters)
            packets, is_malicious = packets[taken:], is_malicious[taken:]
            if not len(packets):
                return
            if self._counters["free_flows"]:
                self._make_room_for_connections(packets["time"][0])
            else:
                yield from self._make_room_for_flows(packets["time"][0])

    def finish(self) -> Iterator[np.ndarray]:
        """Yield the flows that are still open."""
        return self._remove(np.flatnonzero(self._flows["number"]))

    def _make_room_for_flows(self, now: int) -> Iterator[np.ndarray]:
        """Remove the flows that have timed out. If they are few, grow; at the limit, end those silent the longest."""
        flows, wanted = self._flows, len(self._flows) // 4
        is_timed_out = np.abs(now - flows["start"]) > FLOW_TIMEOUT + _LATE_PACKETS
        removed = np.flatnonzero(is_timed_out)
        if len(removed) < wanted and len(flows) < len(self._all_flows):
            self._flows = self._all_flows[: 2 * len(flows)]
        elif len(removed) < wanted:
            has_ended = flows["is_replaced"] | (np.abs(now - flows["start"]) > FLOW_TIMEOUT)
            removed = np.argsort(np.where(has_ended, -1, flows["last_time"]), kind="stable")[:wanted]
            self.ended_early += int(np.count_nonzero(~has_ended[removed]))
        yield from self._remove(removed)
        self._list_free_flows()

    def _remove(self, positions: np.ndarray) -> Iterator[np.ndarray]:
        positions = positions[np.argsort(self._flows["number"][positions])]
        raw = self._flows.view(np.uint8).reshape(len(self._flows), -1)  # NumPy copies records field by field
        for start in range(0, len(positions), _BATCH_FLOWS):
            batch = positions[start : start + _BATCH_FLOWS]
            yield raw[batch].view(FLOW).ravel()
            raw[batch] = 0

    def _list_free_flows(self) -> None:
        self._free = np.flatnonzero(self._flows["number"] == 0)[::-1].copy()  # the kernel takes the last first
        self._counters["free_flows"] = len(self._free)

    def _make_room_for_connections(self, now: int) -> None:
        """Forget the connections that no later packet can continue. At the limit, forget the oldest without a flow."""
        connections, capacity = self._connections, len(self._connections)
        has_flow = self._flows["number"][connections["flow_index"]] == connections["flow_number"]
        may_continue = (connections["protocol"] == TCP) & (now - connections["last_time"] <= FORGET_AFTER)
        kept = np.flatnonzero(has_flow | may_continue)
        if len(kept) > capacity // 2 and capacity < 2 * len(self._all_flows):
            capacity *= 2
        elif len(kept) > capacity * 3 // 4:
            age = np.where(has_flow, -np.inf, now - connections["last_time"])[kept]
            kept = kept[np.argsort(age, kind="stable")[: capacity * 3 // 4]]
        self._set_connections(connections.take(kept), capacity)

    def _set_connections(self, connections: np.ndarray, capacity: int) -> None:
        self._connections, self._index = np.zeros(capacity, CONNECTION), np.full(2 * capacity, -1, np.int32)
        self._connections[: len(connections)] = connections
        self._counters["connections"] = len(connections)
        if len(connections):
            index_connections(connections, self._index, self._seed)
