"""Packet captures: pcap, pcapng and tshark's field output."""
