"""Decoded packets as a table."""

import numpy as np
import polars as pl

from baserate.datasets.readers.packets.addresses import ip_addresses, mac_addresses
from baserate.datasets.readers.packets.common import PROTOCOLS, SCHEMA
from baserate.datasets.readers.packets.headers import ARP, ICMP, TCP, UDP, decode
from baserate.datasets.readers.packets.pcap import Frames

_SIDES = ("source", "destination")


def dissect(name: str, frames: Frames) -> pl.DataFrame:
    """Return a table with one row per packet and the columns of SCHEMA."""
    packets = decode(name, frames)
    protocol, has_ports = packets["protocol"].copy(), packets["has_ports"].copy()
    # In the order of PROTOCOLS[1:].
    protocol_masks = [packets["network"] == ARP, protocol == ICMP, protocol == TCP, protocol == UDP]
    columns = (
        frames.microseconds,
        frames.lengths.astype(np.int64),
        *(mac_addresses(packets, side) for side in _SIDES),
        *(ip_addresses(packets, side) for side in _SIDES),
        *(np.where(has_ports, packets[f"{side}_port"], np.float32("nan")) for side in _SIDES),
        pl.Series(PROTOCOLS).gather(np.select(protocol_masks, range(1, len(PROTOCOLS)))),
    )
    return pl.DataFrame(dict(zip(SCHEMA, columns, strict=True))).cast(SCHEMA)
