"""Hosts and ports as ranges of numbers, so that one address, a network and "any" are all matched alike."""

import ipaddress
import re
import socket
from contextlib import suppress

import xxhash

Ranges = tuple[tuple[int, int], ...]  # each includes both its ends; none at all means "any"

ANY = ("*", "any", "all")
_IPV4_IN_IPV6 = 0xFFFF << 32
_NAMES = 1 << 128  # host names are numbered from here, above every address
_LOOKS_LIKE_IP = re.compile(r"[\d.,/*x-]*\.[\d.,/*x-]*|.*::.*|.*/\d*")
_LIST_SEPARATOR = re.compile(r"[\s,;|]+")


def host_number(text: str) -> int:
    """Number an address, however it is spelled. Other text is a host's name, in any letter case."""
    with suppress(OSError, ValueError):
        if ":" in text:
            return int.from_bytes(socket.inet_pton(socket.AF_INET6, text))
        return _IPV4_IN_IPV6 + int.from_bytes(socket.inet_pton(socket.AF_INET, text))
    if text.isascii() and text.isdigit() and len(text) <= 10:  # some tables hold an IPv4 address as one number
        return _IPV4_IN_IPV6 + int(text)
    return _NAMES + xxhash.xxh3_128_intdigest(text.casefold().encode())


def parse_hosts(text: str) -> Ranges:
    """Parse a list of addresses, networks and names, or raise ValueError."""
    items = _items(text)
    if not items:
        raise ValueError("Write an address, or * for any host.")
    return () if set(items) & set(ANY) else tuple(map(_host_range, items))


def _host_range(text: str) -> tuple[int, int]:
    if not _LOOKS_LIKE_IP.fullmatch(text):
        return host_number(text), host_number(text)
    try:
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise ValueError("Write an address such as 10.0.0.5, a network such as 10.0.0.0/24, or *.") from None
    return host_number(str(network[0])), host_number(str(network[-1]))


def parse_ports(text: str) -> Ranges:
    """Parse a list of ports and ranges of ports, or raise ValueError."""
    items = _items(re.sub(r"\s*[-–]\s*", "-", text))
    if set(items) & set(ANY):
        return ()
    ranges = []
    for item in items:
        match = re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?", item)
        if not match or not int(match[1]) <= int(match[2] or match[1]) < 1 << 16:
            raise ValueError("Write a port such as 22, several such as 80 443, a range such as 1-1024, or nothing.")
        ranges.append((int(match[1]), int(match[2] or match[1])))
    return tuple(ranges)


def _items(text: str) -> list[str]:
    return [item for item in _LIST_SEPARATOR.split(text.casefold()) if item]
