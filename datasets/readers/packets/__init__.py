"""Captures: pcap, pcapng and the fields that tshark prints."""
