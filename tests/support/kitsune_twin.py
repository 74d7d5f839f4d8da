"""Kitsune as its paper tells it, a packet at a time in NumPy. The tests and the benchmarks hold ours against it."""

import math
import socket
from collections import defaultdict

import dpkt
import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree

DECAYS = np.array([5, 3, 1, 0.1, 0.01])


def packets_in(path):
    """The rows of a capture of Ethernet frames, by dpkt's own reader and dissector, with times in microseconds."""
    with path.open("rb") as file:
        for time, data in dpkt.pcap.Reader(file):
            frame = dpkt.ethernet.Ethernet(data)
            inner, ips, ports, protocol = frame.data, (None, None), (None, None), "other"
            if isinstance(inner, dpkt.arp.ARP):
                ips, protocol = map(socket.inet_ntoa, (inner.spa, inner.tpa)), "arp"
            elif isinstance(inner, dpkt.ip.IP | dpkt.ip6.IP6):
                family = socket.AF_INET if inner.v == 4 else socket.AF_INET6
                ips = socket.inet_ntop(family, inner.src), socket.inet_ntop(family, inner.dst)
                if isinstance(inner.data, dpkt.tcp.TCP | dpkt.udp.UDP):
                    ports, protocol = (inner.data.sport, inner.data.dport), type(inner.data).__name__.lower()
                elif isinstance(inner.data, dpkt.icmp.ICMP):
                    protocol = "icmp"
            yield round(time * 1e6), len(data), frame.src.hex(":"), frame.dst.hex(":"), *ips, *ports, protocol


class Stream:
    """A weight, a sum and a sum of squares under each decay."""

    def __init__(self):
        self.sums, self.time, self.residual = np.zeros((3, 5)), None, np.zeros(5)
        self.mean, self.variance = np.zeros(5), np.zeros(5)

    def idle(self, time):
        return 0.0 if self.time is None else (time - self.time) / 1e6

    def fading(self, time):
        return 2 ** (-DECAYS * self.idle(time))

    def insert(self, time, value):
        self.sums = self.sums * self.fading(time) + [[1], [value], [value * value]]
        self.time = time
        self.mean = self.sums[1] / self.sums[0]
        self.variance = abs(self.sums[2] / self.sums[0] - self.mean**2)
        self.residual = value - self.mean
        return [self.sums[0], self.mean, np.sqrt(self.variance)]


class Statistics:
    def __init__(self):
        self.streams, self.products, self.now = defaultdict(Stream), {}, 0

    def __call__(self, time, size, mac, peer_mac, ip, peer_ip, port, peer_port, protocol):
        time = self.now = max(self.now, time)
        host, peer = ip or mac, peer_ip or peer_mac
        ends = (mac, peer_mac) if protocol == "arp" else (host, peer)
        gap = self.streams["channel", host, peer].idle(time)
        groups = (
            self.streams["mac", mac, host].insert(time, size),
            self.streams["source", host].insert(time, size),
            self.streams["jitter", host, peer].insert(time, gap),
            self.two_way("channel", host, peer, time, size),
            self.two_way("socket", (ends[0], port), (ends[1], peer_port), time, size),
        )
        return np.concatenate([np.array(group).T.ravel() for group in groups])

    def two_way(self, kind, source, target, time, size):
        own = self.streams[kind, source, target]
        other = self.streams[kind, target, source] if source != target else Stream()
        one_way = own.insert(time, size)
        pair = kind, frozenset([source, target])
        products, then = self.products.get(pair, (0, time))
        products = products * 2 ** (-DECAYS * (time - then) / 1e6) + own.residual * other.residual
        self.products[pair] = products, time
        covariance = products / (own.sums[0] + other.sums[0] * other.fading(time))
        varies = np.minimum(own.variance, other.variance) > 1e-4
        correlation = np.divide(covariance, np.sqrt(own.variance * other.variance), out=np.zeros(5), where=varies)
        magnitude, radius = np.hypot(own.mean, other.mean), np.hypot(own.variance, other.variance)
        return [*one_way, magnitude, radius, covariance, correlation]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


class Autoencoder:
    def __init__(self, inputs, rng):
        hidden = math.ceil(0.75 * inputs)
        self.weights = rng.uniform(-1 / inputs, 1 / inputs, (inputs, hidden))
        self.hidden_bias, self.visible_bias = np.zeros(hidden), np.zeros(inputs)
        self.low, self.high = np.full(inputs, np.inf), np.full(inputs, -np.inf)

    def __call__(self, x, rate):
        if rate:
            self.low, self.high = np.minimum(self.low, x), np.maximum(self.high, x)
            self.span = np.where(self.high > self.low, self.high - self.low, 1)
        x = (x - self.low) / self.span
        code = sigmoid(x @ self.weights + self.hidden_bias)
        missed = x - sigmoid(self.weights @ code + self.visible_bias)
        if rate:
            blame = missed @ self.weights * code * (1 - code)
            self.weights += rate * (np.outer(x, blame) + np.outer(missed, code))
            self.hidden_bias += rate * blame
            self.visible_bias += rate * missed
        return math.sqrt(missed @ missed / len(x))


def clusters_of(X, largest):
    def split(node):
        return [sorted(node.pre_order())] if node.count <= largest else split(node.left) + split(node.right)

    with np.errstate(invalid="ignore"):
        correlations = np.nan_to_num(np.corrcoef(X.T)).round(9)
    return sorted(split(to_tree(linkage(1 - correlations[np.triu_indices(X.shape[1], 1)], "single"))))


class Ensemble:
    def __init__(self, mapping_rows, largest=10, seed=0):
        rng = np.random.default_rng(seed)
        self.clusters = [np.array(cluster) for cluster in clusters_of(np.array(mapping_rows), largest)]
        self.coders = [Autoencoder(len(cluster), rng) for cluster in self.clusters]
        self.output = Autoencoder(len(self.clusters), rng)

    def __call__(self, x, rate=0.0):
        errors = [coder(x[cluster], rate) for coder, cluster in zip(self.coders, self.clusters, strict=True)]
        return self.output(np.array(errors), rate)


def scores(rows, mapping_rows, training_rows):
    """Of the rows after the first `training_rows`."""
    rows = iter(rows)
    ensemble = Ensemble([next(rows) for _ in range(mapping_rows)])
    for _ in range(training_rows - mapping_rows):
        ensemble(next(rows), 0.1)
    with np.errstate(over="ignore"):
        return np.array([ensemble(row) for row in rows])
