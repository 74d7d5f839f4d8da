import gzip
import struct
import zipfile
from contextlib import suppress
from itertools import islice

import dpkt
import numpy as np
import pytest

from baserate.datasets import cache
from baserate.datasets.common import limits
from baserate.datasets.errors import InputError
from baserate.datasets.readers.files import InputFile, archive_members
from baserate.datasets.readers.packets import common
from baserate.datasets.readers.packets.capture import is_capture, read_capture
from baserate.datasets.source import Source
from captures import START, mirai, pcap, pcapng, read, rows_of
from kitsune_twin import packets_in

MACS = bytes.fromhex("0200000000bb 0200000000aa")
UDP = struct.pack(">HHHH", 5353, 53, 8, 0)
IPV4 = bytes(dpkt.ip.IP(src=bytes([10, 0, 0, 1]), dst=bytes([10, 0, 0, 2]), p=17, data=UDP))
SEEN = ("10.0.0.1", "10.0.0.2", 5353, 53, "udp")
THREE = [(START + step, MACS + b"\x08\0" + IPV4) for step in range(3)]


def ipv6(next_header, rest):
    return struct.pack(">IHBB", 6 << 28, len(rest), next_header, 64) + (1).to_bytes(16) + (2).to_bytes(16) + rest


@pytest.fixture
def file(tmp_path):
    def write(content, name="capture"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def packets(data):
    with (data / "mirai/first20000.pcap").open("rb") as capture:
        return [(round(time * 1e6), content) for time, content in islice(dpkt.pcap.Reader(capture), 300)]


@pytest.fixture
def tsv(data):
    with (data / "mirai/clean.tsv").open() as lines:
        return "".join(islice(lines, 301))


def test_the_pcap_and_the_tsv_give_the_same_rows(data):
    assert read(data / "mirai/first20000.pcap").table.equals(mirai(data).table[:20_000])


def test_rows_are_what_dpkt_dissects(data):
    path = data / "mirai/attack10000.pcap"
    assert rows_of(read(path).table) == list(packets_in(path))


def test_files_in_a_row_make_one_capture_that_survives_the_cache(data, tmp_path):
    dataset = mirai(data)
    assert dataset.class_counts == {"benign": 38_363, "malicious": 30_001}
    assert [file.rows for file in dataset.files] == [38_363, 30_001]
    assert "backwards at 6 of" in dataset.decisions["time"]
    cache.write(dataset, tmp_path / "kept", [])
    assert cache.read(tmp_path / "kept", "").table.equals(dataset.table)


@pytest.mark.parametrize(
    "save",
    [
        lambda packets: pcap(packets, order=">"),
        lambda packets: pcap(packets, nano=True),
        lambda packets: pcap(packets, snap=60),
        pcapng,
        lambda packets: pcapng(packets[:100], ">") + pcapng(packets[100:]),
    ],
)
def test_every_container_gives_the_same_rows_in_chunks_of_any_size(save, packets, file, data, monkeypatch):
    path = file(save(packets))
    assert is_capture(InputFile(path))
    assert read(path).table.equals(mirai(data).table[:300])
    monkeypatch.setattr(common, "CHUNK_BYTES", 3001)
    assert read(path).table.equals(mirai(data).table[:300])


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\t", ","),
        lambda text: text.replace("\t", ";").replace("000;", "000 ; "),
        lambda text: "Capturing on 'eth0'\n" + text.replace("\n", "\n\n", 5),
        lambda text: text.replace("\t192.168.2.1\t", "\t192.168.2.1,10.9.9.9\t"),
        lambda text: text + text.partition("\n")[0],
        lambda text: text.removesuffix("\n"),
    ],
)
def test_tsharks_fields_as_users_save_them(save, tsv, file, data, monkeypatch):
    monkeypatch.setattr(common, "CHUNK_BYTES", 9001)
    path = file(save(tsv))
    assert is_capture(InputFile(path))
    assert read(path).table.equals(mirai(data).table[:300])


@pytest.mark.parametrize(
    ("link_type", "content", "seen"),
    [
        (1, MACS + bytes.fromhex("88a8 0001 8100 0002 0800") + IPV4, SEEN),
        (113, bytes(14) + b"\x08\0" + IPV4, SEEN),
        (276, b"\x08\0" + bytes(18) + IPV4, SEEN),
        (0, b"\2\0\0\0" + IPV4, SEEN),
        (101, b"\x46" + IPV4[1:20] + bytes(4) + UDP, SEEN),
        (101, IPV4[:6] + b"\0\x10" + IPV4[8:], (*SEEN[:2], None, None, "other")),
        (101, IPV4[:22], (*SEEN[:2], None, None, "other")),
        (101, IPV4[:10], (None, None, None, None, "other")),
        (101, ipv6(0, bytes([44, 1]) + bytes(14) + bytes([17]) + bytes(7) + UDP), ("::1", "::2", *SEEN[2:])),
        (101, ipv6(44, bytes([17, 0, 1, 0]) + bytes(4) + UDP), ("::1", "::2", None, None, "other")),
    ],
)
def test_link_types_tags_options_and_fragments(link_type, content, seen, file):
    assert [row[4:] for row in rows_of(read(file(pcap([(START, content)] * 2, link_type))).table)] == [seen] * 2


def test_a_cut_off_file_keeps_its_complete_packets(packets, tsv, file, data):
    for content in (pcap(packets)[:-5], pcapng(packets)[:-5], tsv[:-40]):
        dataset = read(file(content))
        assert dataset.table.equals(mirai(data).table[:299])
        assert "299 complete packets" in dataset.decisions["cut off"]
    dataset = read(file(gzip.compress(pcap(packets))[:-200], "capture.gz"))
    assert len(dataset) > 200
    assert dataset.table.equals(mirai(data).table[: len(dataset)])
    assert "cut off" in dataset.decisions


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pcap(THREE, link_type=127), "link type 127"),
        (pcap([]), "no complete packet"),
        (pcap(THREE)[:10], "no complete packet"),
        (pcap(THREE) + bytes(64), "damaged"),
        (pcap(THREE) + b"\xff" * 64, "damaged"),
        (pcapng(THREE) + bytes(64), "damaged"),
        ("frame.time_epoch\tip.src\n1\t2\n", "no frame.len"),
        ("frame.time_epoch\tframe.len\n1.5\t60\n\nnoon\t60\n", "line 4: 'noon'"),
        ("frame.time_epoch\tframe.len\n1.5\t\n", "line 2: '' is not a valid frame.len"),
        ("frame.time_epoch\tframe.len\n1.5\t60\n2\t60\t7\n", "more cells"),
    ],
    ids=range(10),
)
def test_what_cannot_be_read_names_its_cause(content, cause, file):
    with pytest.raises(InputError, match=cause):
        read(file(content))


@pytest.mark.parametrize("save", [pcap, pcapng])
def test_damage_anywhere_is_read_or_refused(save, file):
    rng, intact, lengths = np.random.default_rng(0), save(THREE), []
    for _ in range(150):
        damaged = bytearray(intact)
        damaged[rng.integers(4, len(intact))] = rng.choice([0, 1, 128, 255])
        with suppress(InputError):
            lengths.append(len(read(file(bytes(damaged)))))
    assert 0 < len(lengths) < 150
    assert set(lengths) <= {1, 2, 3}


def test_more_packets_than_fit_in_memory_are_refused(file, monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 700)
    with pytest.raises(InputError, match="--read-every"):
        read(file(pcap(THREE)))
    assert read(file(pcap(THREE)), read_every=2, attack_from=2).labels.tolist() == [0, 1]


@pytest.mark.parametrize(
    "labels",
    [
        "0\n0\n1",
        "label\r\n0\r\n  \r\n0\r\n1\r\n\r\n",
        '"","x"\n"1",0\n"2",0\n"3",1\n',
        ",0\n0,0.0\n1,0.0\n2,1.0\n",
        "Label;note\nbenign;a\nBenign;b\nscan;c\n",
        "0\n0\n1\n".encode("utf-16"),
        "Lab capture, 3 May\n\n0\n0\n1\n",
        "Exported by Ann\nLabel\nbenign\nbenign\nscan\n",
        "Lab capture\n\nframe;label;note\n1;0;a\n2;0;b\n3;1;c\n",
        "benign\nbenign\nattack\n",
        "0,0,1\n",
        "benign\n\uff42enign\nscan\n",
        "".join(f"{label:.18e}\n" for label in (0, 0, 1)),
        "frame,label\n3,scan\n1,benign\n2,benign\n",
    ],
)
def test_label_files(labels, file):
    assert read(file(pcap(THREE)), labels=str(file(labels, "truth"))).labels.tolist() == [0, 0, 1]


def test_labels_that_do_not_fit(file):
    capture, short = file(pcap(THREE)), str(file("0\n1\n", "truth"))
    for options, cause in [
        ({"labels": short}, "2 labels, but the capture has 3 packets"),
        ({"labels": str(file("0\n?\n1\n", "gaps"))}, "no label for packet 1"),
        ({"labels": short, "attack_from": 1}, "not both"),
        ({"labels": str(file("0\n0\n0\n1\n", "series"))}, "if the first line is a header"),
        ({"labels": str(file(b"\x93NUMPY\1\0", "array"))}, "not text"),
        ({"label": "verdict"}, "no column 'verdict'"),
        ({"attack_from": 4}, "has 3 packets"),
        ({"attack_from": -1}, "counted from 0"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(capture, **options)
    assert "--attack-from" in read(capture).decisions["label"]


def test_a_zip_with_the_labels_beside_the_capture(tmp_path):
    with zipfile.ZipFile(tmp_path / "mirai.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mirai_labels.csv", "0\n1\n1")
        archive.writestr("mirai.pcap", pcap(THREE))
        archive.writestr("mirai.pcap.tsv", "frame.time_epoch\tframe.len\n1.5\t60\n")
    dataset = read_capture(archive_members(tmp_path / "mirai.zip"), Source("mirai"))
    assert dataset.labels.tolist() == [0, 1, 1]
    assert dataset.decisions["passed over"] == "mirai.pcap.tsv"


def test_tables_are_not_captures(file):
    for content in (
        "",
        "a,label\n1,0\n",
        "frame.time_epoch,frame.len,Label\n1,60,0\n",
        "frame.len,class\n60,normal\n",
        b"PAR1\0\xff\xfe",
    ):
        assert not is_capture(InputFile(file(content, "named.pcap")))
