"""The columns of a capture, whichever format it came in."""

import polars as pl

from baserate.datasets.dataset import Role

TIME, LENGTH, PROTOCOL = "Time", "Length", "Protocol"
SOURCE_MAC, DESTINATION_MAC = "Source MAC", "Destination MAC"
SOURCE_IP, DESTINATION_IP = "Source IP", "Destination IP"  # for ARP, the sender's and the target's
SOURCE_PORT, DESTINATION_PORT = "Source Port", "Destination Port"  # NaN unless TCP or UDP

PROTOCOLS = ("other", "arp", "icmp", "tcp", "udp")
LAST_SECOND = 2**32  # in 2106, where pcap's own clock ends
SCHEMA = pl.Schema(
    {
        TIME: pl.Datetime("us"),
        LENGTH: pl.Int64(),  # on the wire, however little of it was captured
        SOURCE_MAC: pl.String(),
        DESTINATION_MAC: pl.String(),
        SOURCE_IP: pl.String(),
        DESTINATION_IP: pl.String(),
        SOURCE_PORT: pl.Float32(),
        DESTINATION_PORT: pl.Float32(),
        PROTOCOL: pl.String(),
    }
)
ROLES: dict[str, Role] = {name: "feature" if name in (LENGTH, PROTOCOL) else "identifier" for name in SCHEMA}
