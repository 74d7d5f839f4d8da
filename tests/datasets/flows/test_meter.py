"""The flow meter against the corrected CICFlowMeter's own output, and against its slow twin."""

import gzip
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from baserate.datasets.errors import InputError
from baserate.datasets.flows import meter, table
from baserate.datasets.flows.export import FlowExport
from baserate.datasets.source import Source
from captures import START, conversations, frame, pcap, pcapng
from flow_twin import SECOND, Packet, flows_of

REFERENCES = (
    "1kxun",
    "SynFlood",
    "WebDDoS",
    "anyconnect-vpn",
    "instagram",
    "skype",
    "webex",
    "attack10000",
    "first20000",
)


@pytest.fixture
def metered(tmp_path):
    """Meter files with these contents, and return the flows and the summary."""

    def run(*contents, suffix=".pcap", **options):
        paths = [tmp_path / f"{number}{suffix}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        export = FlowExport(Source(str(paths[0]), more=tuple(map(str, paths[1:])), **options))
        return export.frame(), export.summary()

    return run


def framed(packets, link="plain"):
    return [(packet.time, frame(packet, link)) for packet in packets]


def assert_like_twin(flows, packets):
    flows = flows.drop("Label").with_columns(pl.col("Timestamp").to_physical())
    expected = pl.DataFrame(flows_of(packets), infer_schema_length=None)
    assert_frame_equal(flows, expected, check_dtypes=False, check_column_order=False, rel_tol=1e-9, abs_tol=1e-6)


def packets_in(flows):
    return flows["Total Fwd Packet"].sum() + flows["Total Bwd packets"].sum()


def syn(number, time):
    return Packet(time, (f"10.1.{number // 256}.{number % 256}", 999), ("10.0.0.2", 80), 6, header=20, flags=2)


@pytest.mark.parametrize("name", REFERENCES)
def test_every_column_of_every_flow_is_cicflowmeters(name, data):
    ours = FlowExport(Source(str(next(data.glob(f"*/{name}.pcap*"))))).frame()
    theirs = pl.read_csv(data / f"captures/{name}.flows.csv.gz", infer_schema_length=None, try_parse_dates=True)
    # It reads the bytes of ARP and of one other kind of frame as if they were IPv4, and it skips IPv6.
    theirs = theirs.remove(pl.col("Src IP").str.contains(r"^(8\.6|0\.8)\.0\.\d$"), Protocol=0)
    ours = ours.filter(~pl.col("Src IP").str.contains(":"))
    theirs = theirs.cast({name: pl.Float64 for name in theirs.columns if ours[name].dtype.is_float()})
    order = ["Timestamp", "Flow ID", "Flow Duration"]
    assert_frame_equal(ours.sort(order), theirs.sort(order), check_dtypes=False, rel_tol=1e-9, abs_tol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_random_traffic_in_any_wrapping_and_order(seed, metered, monkeypatch):
    packets, rng = conversations(600, seed), np.random.default_rng(seed)
    if seed % 4 == 1:  # captured a little out of order
        packets.sort(key=lambda packet: packet.time + rng.integers(3 * SECOND))
    if seed % 4 == 2:  # in no order at all
        rng.shuffle(packets)
    else:  # so that flows leave the table, and both tables grow
        monkeypatch.setattr(table, "FIRST_CAPACITY", 4)
    monkeypatch.setattr(meter, "CHUNK_BYTES", 50_001)
    frames = framed(packets, ("plain", "vlan", "pppoe")[seed % 3])
    flows, summary = metered(pcapng(frames) if seed % 2 else pcap(frames, snap=96))
    assert_like_twin(flows, packets)
    assert summary["out_of_order"] == np.count_nonzero(np.diff([packet.time for packet in packets]) < 0)
    assert (summary["packets"], summary["flows"], summary["ended_early"]) == (600, len(flows), 0)


def test_flows_run_on_across_files_given_in_any_order(metered):
    packets = conversations(300, 20)
    parts = [gzip.compress(pcap(framed(packets[start : start + 100]))) for start in (200, 0, 100)]
    assert_like_twin(metered(*parts, suffix=".pcap.gz")[0], packets)


@pytest.mark.parametrize("seed", range(4))
def test_a_file_cut_anywhere_gives_the_flows_of_its_complete_packets(seed, metered):
    packets, save = conversations(60, seed), (pcap, pcapng)[seed % 2]
    kept = int(np.random.default_rng(seed).integers(1, 60))
    flows, summary = metered(save(framed(packets))[: len(save(framed(packets[:kept]))) + 1 + 13 * seed])
    assert_like_twin(flows, packets[:kept])
    assert summary["cut_off"] == ["0.pcap"]


@pytest.mark.parametrize("link", ["plain", "vlan", "pppoe"])
def test_cut_and_damaged_packets_are_in_a_flow_or_counted(link, metered):
    rng, good = np.random.default_rng(0), [syn(number, START + number) for number in range(50)]
    damaged = []
    for _, content in framed(conversations(1500, 3), link):
        content = bytearray(content[: rng.integers(1, 100)])
        for position in rng.integers(len(content), size=rng.integers(4)):
            content[position] = rng.choice([0, 1, 0x44, 0x81, 255])
        damaged.append((START + 50, bytes(content)))
    flows, summary = metered(pcap(framed(good) + damaged))
    assert min(summary["skipped"].values()) > 0
    assert packets_in(flows) + sum(summary["skipped"].values()) == summary["packets"] == 1550
    assert flows["Packet Length Max"].is_between(0, 100).all()
    assert_like_twin(flows[:50], good)


def test_each_kind_of_odd_packet(metered):
    tcp = frame(replace(syn(1, START), size=100))

    def changed(at, new):
        return tcp[:at] + bytes.fromhex(new) + tcp[at + len(new) // 2 :]

    for content, reason in [
        (changed(12, "0806"), "not_ip"),
        (changed(12, "8864110000010000c021"), "not_ip"),  # PPP's own control messages
        (tcp[:10], "cut_short"),
        (tcp[:30], "cut_short"),
        (tcp[:49], "cut_short"),
        (changed(14, "44"), "malformed"),
        (changed(14, "65"), "malformed"),
        (changed(16, "0020"), "malformed"),
        (changed(46, "40"), "malformed"),
    ]:
        flows, summary = metered(pcap([(START, tcp), (START, content)]))
        assert (+Counter(summary["skipped"]), packets_in(flows)) == ({reason: 1}, 1)
    columns = ["Protocol", "Dst Port", "Total Length of Fwd Packet"]
    assert metered(pcap([(START, changed(16, "0000"))]))[0][columns].rows() == [(6, 80, 100)]  # segmentation offload
    assert metered(pcap([(START, changed(20, "00b9"))]))[0][columns].rows() == [(0, 0, 0)]  # a later fragment
    with pytest.raises(InputError, match=r"no complete IP packet.* 1 not IP"):
        metered(pcap([(START, changed(12, "0806"))]))


def test_a_flood_ends_the_silent_flows_early_and_spares_the_busy_one(metered, monkeypatch):
    monkeypatch.setattr(table, "FIRST_CAPACITY", 4)
    monkeypatch.setattr(table, "MAX_OPEN_FLOWS", 64)
    packets = [syn(0 if number % 10 == 0 else number, START + number) for number in range(2000)]
    flows, summary = metered(pcap(framed(packets)))
    assert_like_twin(flows.sort("Timestamp"), packets)
    assert len(flows) - 64 <= summary["ended_early"] < len(flows)
    assert summary["one_packet_flows"] == 1800
    assert "more than 64 were open" in summary["notes"]["ended early"]


def test_a_flow_is_malicious_if_any_of_its_packets_is(metered, tmp_path):
    content = pcap(framed([syn(host, START + time) for time, host in enumerate([1, 2, 3, 2, 4])]))
    assert metered(content, attack_from=3)[0]["Label"].to_list() == ["benign", "malicious", "benign", "malicious"]
    (tmp_path / "truth.txt").write_text("1\n0\n0\n0\n0\n")
    flows, _ = metered(content, labels=str(tmp_path / "truth.txt"), read_every=2)
    assert flows["Src IP", "Label"].rows() == [("10.1.0.1", "malicious"), ("10.1.0.3", "benign")]
    with pytest.raises(InputError, match="has 5 packets"):
        metered(content, attack_from=6)
