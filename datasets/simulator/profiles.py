"""Traffic profiles for each class, tuned informally to match quantiles of real CICIDS2017 flows.

CICFlowMeter ends a flow at the first FIN, so a connection's last packets form a tiny flow of their own.
Attacks and benign traffic both leave such tail flows, and that is where the classes overlap most.
"""

from baserate.datasets.catalogue.cicids2017 import BENIGN, BRUTE_FORCE, SQL_INJECTION, XSS
from baserate.datasets.simulator.packets import Burst, Distribution, Flag, Profile

LAN_DELAY: Distribution = (1.2e-4, 0.9)  # seconds
INTERNET_DELAY: Distribution = (0.03, 0.7)
LINUX_WINDOWS = (29200,)
CLIENT_WINDOWS = (8192, 8192, 29200, 29200, 65535)
SERVER_WINDOWS = (60, 123, 227, 235, 357, 946, 4755, 28960, 29200, 65535)
OPEN_WINDOWS = (60, 119, 229, 237, 251, 253, 256, 259, 274, 349, 410, 972, 1444, 5223)
MIXED_HEADERS = (20, 32)
WEB = (80,)


def handshake(delay: Distribution = LAN_DELAY) -> Burst:
    return Burst("><>", 0, reply=delay, flags=Flag.SYN)


def close(after: Distribution) -> Burst:
    return Burst("<", after, flags=Flag.FIN | Flag.ACK)


def tail(weight: float, ports: tuple[int, ...], windows: tuple[int, ...], server: int = 235) -> Profile:
    """The last two packets of a connection, which CICFlowMeter counts as a separate flow."""
    return Profile(weight, ports, (Burst("><", 0, reply=(6e-5, 0.4)),), windows, (server,))


def packet_pair(weight: float, ports: tuple[int, ...], windows: tuple[int, ...]) -> Profile:
    """Two packets in one direction, microseconds apart. These flows produce the duplicate rows and infinite rates."""
    return Profile(weight, ports, (Burst(">>", 0, reply=(4e-6, 1.0)),), windows)


def browsing(weight: float, port: int, request: Distribution, response: Distribution) -> Profile:
    script = (
        handshake(INTERNET_DELAY),
        Burst("><", (0.02, 1.5), request, response, (1.5, 0.7), INTERNET_DELAY),
        Burst("<<>", (2e-3, 1.5), 0, (1460, 0.3), (0.6, 1.7)),
        Burst("><", (10, 0.02), 1, 6, (0.4, 1.8), INTERNET_DELAY),
        close((1.0, 2.2)),
    )
    return Profile(weight, (port,), script, CLIENT_WINDOWS, SERVER_WINDOWS, MIXED_HEADERS)


def page_request(
    request: Distribution, response: Distribution, segments: Distribution, linger: Distribution
) -> tuple[Burst, ...]:
    """A request for one page from the attacked web server, which benign clients use too."""
    return (handshake(), Burst(">", LAN_DELAY, request), Burst("<>", (8e-4, 1.2), 0, response, segments), close(linger))


def unused_connection(weight: float) -> Profile:
    """A connection that carries no data, and that the server closes after five seconds."""
    return Profile(weight, WEB, (handshake(), Burst(">", (5.45, 0.055), flags=Flag.FIN)), LINUX_WINDOWS, (28960,))


def unanswered(weight: float, tries: Distribution) -> Profile:
    """Repeated SYN packets that get no response."""
    return Profile(weight, WEB, (Burst(">", (7, 0.6), times=tries, flags=Flag.SYN),) * 2, LINUX_WINDOWS, headers=(40,))


def ssh(weight: float, pause: Distribution, windows: tuple[int, ...]) -> Profile:
    exchange = Burst("><<", (0.01, 1.2), (105, 0.08), (92, 0.08), (13, 0.15))
    script = (handshake(), Burst("><", LAN_DELAY, 640, 976), exchange, Burst("><", pause, 64, 80, (5, 0.1)))
    return Profile(weight, (22,), script, windows, (247,))


def ftp(weight: float, pause: Distribution, attempts: Distribution) -> Profile:
    script = (handshake(), Burst("><<", pause, (18, 0.2), (17, 0.15), attempts), close(LAN_DELAY))
    return Profile(weight, (21,), script, LINUX_WINDOWS, (227,))


def probe(weight: float, size: int, window: int, header: int) -> Profile:
    """A single SYN to any port, and its response."""
    script = (Burst("><", 0, size, 6, reply=(4.8e-5, 0.45), flags=Flag.SYN),)
    return Profile(weight, (), script, (window,), (0,), (header,))


def _dns(weight: float, turns: str, reply: Distribution) -> Profile:
    return Profile(weight, (53,), (Burst(turns, 0, (41, 0.22), (105, 0.45), reply=reply),), headers=MIXED_HEADERS)


PROFILES: dict[str, tuple[Profile, ...]] = {
    BENIGN: (
        _dns(14, "><", (0.04, 0.8)),
        _dns(14, ">><<", (6e-5, 0.7)),
        _dns(14, ">><<", (0.008, 1.6)),
        browsing(19, 443, (260, 0.8), (1400, 0.7)),
        browsing(7, 80, (400, 0.5), (700, 1.1)),
        Profile(19, (), (Burst("><", 0, 6, 6, (1.2, 0.25), (5e-5, 1.1)),), OPEN_WINDOWS, OPEN_WINDOWS, MIXED_HEADERS),
        tail(3, (80, 443, 22), OPEN_WINDOWS),
        packet_pair(3, (80, 443), OPEN_WINDOWS),
        Profile(1.3, (123,), (Burst("><", (66, 0.03), 48, 48, (1.3, 0.3), INTERNET_DELAY),), headers=MIXED_HEADERS),
        Profile(0.8, (137, 138), (Burst(">>", (2e-5, 3), (50, 0.1), times=(3, 0.5)),), headers=(20,)),
        Profile(
            1.5, WEB, page_request((380, 0.3), (3000, 0.7), (2, 0.5), (5, 1.2)), CLIENT_WINDOWS, (235,), MIXED_HEADERS
        ),
        ssh(0.4, (0.25, 0.6), CLIENT_WINDOWS),
        ftp(0.2, (0.05, 1.8), (5, 0.3)),
        unused_connection(0.15),
        unanswered(0.15, (1.5, 0.3)),
        probe(0.1, 0, 29200, 40),
    ),
    "FTP-Patator": (
        ftp(50, (1.3, 0.5), (6, 0.08)),
        Profile(45, (21,), (Burst("><>", 0, 7, 0, reply=(8e-5, 0.9)),), (229,), (0,)),
        packet_pair(5, (21,), (229,)),
    ),
    "SSH-Patator": (ssh(51, (2.2, 0.15), LINUX_WINDOWS), tail(49, (22,), (259,), 247)),
    "DoS slowloris": (
        Profile(55, WEB, (handshake(), Burst(">", (7, 1.1), 231, times=(12, 0.1)), close(LAN_DELAY)), LINUX_WINDOWS),
        Profile(15, WEB, (Burst("><", (51, 0.01), 8, 0, 2),), (229,), (0,)),
        unanswered(25, (1.5, 0.3)),
        packet_pair(5, WEB, (229,)),
    ),
    "DoS Slowhttptest": (
        unanswered(60, (3.5, 0.05)),
        Profile(33, WEB, (handshake(), Burst("><", (30, 0.9), (440, 0.3), 0, (2, 0.3))), LINUX_WINDOWS),
        tail(7, WEB, (229,)),
    ),
    "DoS Hulk": (
        Profile(
            68, WEB, page_request((350, 0.1), (3865, 0.3), (3, 0.15), (92, 0.08)), (251, 274, 0), headers=MIXED_HEADERS
        ),
        Profile(20, WEB, page_request((350, 0.1), (3865, 0.3), (3, 0.15), (0.1, 1.5)), LINUX_WINDOWS),
        packet_pair(12, WEB, (251, 274)),
    ),
    "DoS GoldenEye": (
        Profile(75, WEB, page_request((390, 0.25), (3525, 0.5), (2, 0.4), (8, 0.7)), LINUX_WINDOWS),
        Profile(25, WEB, (Burst(">>", 0, reply=(9, 0.8)),), (410, 229)),
    ),
    "Heartbleed": (
        Profile(1, (444,), (Burst(">><", (0.04, 1.2), 4, (3800, 0.05), (1400, 0.03)),), (235, 349), (235, 349)),
    ),
    BRUTE_FORCE: (
        unused_connection(88),
        Profile(12, WEB, (handshake(), Burst("><", (0.3, 0.5), 430, 700, (100, 0.2))), LINUX_WINDOWS, (348,)),
    ),
    XSS: (
        unused_connection(96),
        Profile(4, WEB, (handshake(), Burst("><", (0.6, 0.5), 480, 1800, (100, 0.2))), LINUX_WINDOWS, (348,)),
    ),
    SQL_INJECTION: (
        Profile(60, WEB, page_request((530, 0.12), (1500, 0.7), 1, (5.005, 0.002)), LINUX_WINDOWS),
        tail(40, WEB, (257, 259)),
    ),
    "Infiltration": (
        Profile(1, (444,), (Burst("><", (0.3, 2.5), (300, 0.7), 6, (40, 1.2)),), (255, 8192), (1452,), (20,)),
    ),
    "Bot": (
        Profile(62, (8080,), page_request((200, 0.03), (130, 0.03), 1, (0.1, 1.0)), (8192,), (237,), (20,)),
        Profile(38, (), (Burst("><", 0, 6, 6, reply=(4e-5, 0.9)),), (237,), (256, 237), (20,)),
    ),
    "PortScan": (probe(52, 2, 1024, 24), probe(47, 0, 29200, 40), packet_pair(1, (), (229,))),
    "DDoS": (
        Profile(63, WEB, page_request(20, (3870, 0.3), (3, 0.2), (1.0, 2.2)), (8192, 256), (229,), (20,)),
        Profile(37, WEB, (Burst(">", (1.2, 1.3), 6, times=(4, 0.15)),), (256,), headers=(20,)),
    ),
}
