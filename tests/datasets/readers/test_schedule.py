"""Labels from a schedule of attacks, and tables without labels."""

from datetime import datetime, timedelta
from ipaddress import ip_address, ip_network

import numpy as np
import polars as pl
import pytest

from baserate.datasets.errors import AmbiguousInputError, InputError
from baserate.datasets.load import load
from baserate.datasets.readers.tables.endpoints import endpoint_columns
from baserate.datasets.source import Source

NOON = datetime(2024, 5, 17, 12)
HOSTS = ["10.0.0.1", "10.0.0.2", "10.0.1.1", "2001:db8::1"]
HEADER = "class,attacker,victim,port,start,end\n"
LINE = "scan,10.0.0.1,10.0.0.2,22,2024-05-17 12:10,2024-05-17 12:40\n"


def traffic(seed=0, rows=1500):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "timestamp": [NOON + timedelta(minutes=minute) for minute in rng.integers(60, size=rows).tolist()],
            **{f"{side}_ip": rng.choice(HOSTS, rows) for side in ("src", "dest")},
            **{f"{side}_port": rng.choice([22, 80, 50_000], rows) for side in ("src", "dest")},
            "size": rng.random(rows),
        }
    )


def is_described(row, attacker, victim, ports, first, last):
    """The slow, obvious rule."""
    time, source, destination, source_port, destination_port, _ = row
    return first <= time.minute <= last and any(
        (attacker == "*" or ip_address(one) in ip_network(attacker))
        and (victim == "*" or ip_address(other) in ip_network(victim))
        and (not ports or port in ports)
        for one, other, port in ((source, destination, destination_port), (destination, source, source_port))
    )


SCANNED = [is_described(row, "10.0.0.1", "10.0.0.2", [22], 10, 40) for row in traffic().rows()]


@pytest.fixture
def labelled(tmp_path):
    def read(schedule, table=None, **options):
        (traffic() if table is None else table).write_csv(tmp_path / "log.csv")
        if isinstance(schedule, str):
            (tmp_path / "plan.csv").write_text(schedule)
        else:
            schedule.write_parquet(tmp_path / "plan.csv")
        return load(Source(tmp_path / "log.csv", attacks=tmp_path / "plan.csv", **options))

    return read


@pytest.mark.parametrize("seed", range(5))
def test_labels_and_counts_follow_the_obvious_rule(seed, labelled):
    rng, table, hosts = np.random.default_rng(seed), traffic(seed), [*HOSTS, "*", "10.0.0.0/24", "2001:DB8::/32"]
    lines = [
        (*rng.choice(hosts, 2).tolist(), [[], [22], [22, 80]][rng.integers(3)], rng.integers(20), rng.integers(35, 60))
        for _ in range(6)
    ]
    text = HEADER + "".join(
        f"a{number},{attacker},{victim},{' '.join(map(str, ports))},2024-05-17 12:{first:02},2024-05-17 12:{last}\n"
        for number, (attacker, victim, ports, first, last) in enumerate(lines)
    )
    matches = np.array([[is_described(row, *line) for line in lines] for row in table.rows()])
    dataset = labelled(text, table)
    expected = [f"a{row.argmax()}" if row.any() else "benign" for row in matches]
    assert [dataset.classes[code] for code in dataset.labels] == expected
    assert [match["rows"] for match in dataset.schedule] == matches.sum(axis=0).tolist()
    assert f"line 2 (a0) {matches[:, 0].sum():,}" in dataset.decisions["rows matched"]
    assert ("rows that keep an earlier line's class" in dataset.decisions) == (matches.sum(axis=1).max() > 1)


@pytest.mark.parametrize(
    "schedule",
    [
        "Lab 3\n\nAttack;Attacker IP;Target;Port;From;To\n;;;;;\n"
        " scan ; 10.0.0.1;10.0.0.2;22.0;17.05.2024 12:10;17.05.2024 12:40",
        "date,start,end,label,src,dst,dport,notes\n17 May 2024,12:10 PM,12:40 PM,scan,10.0.0.1,10.0.0.2,20-25,nmap\n",
        HEADER + "scan,10.0.0.1/32,10.0.0.2 10.9.9.9,22,2024-05-17T09:10-03:00,2024-05-17T12:40Z\n" + HEADER,
        HEADER + "scan,10.0.0.1,10.0.0.2,22,2024-05-17 12:10,12:40\n",
        HEADER + "scan,10.0.0.1,10.0.0.2,22,1715947800,1715949600\n",
        "zone," + HEADER + "UTC+5:30," + LINE.replace("12:10", "17:40").replace("12:40", "18:10"),
        "zone," + HEADER + "-3," + LINE.replace(" 12:", " 09:"),
        "Time zone," + HEADER + "europe/berlin," + LINE.replace(" 12:", " 14:"),
        pl.read_csv((HEADER + LINE).encode(), try_parse_dates=True),
    ],
    ids=range(9),
)
def test_a_schedule_as_users_write_it(schedule, labelled):
    assert labelled(schedule).labels.tolist() == SCANNED


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (HEADER + LINE.replace(" 12:", " 09:"), r"line 2 \(scan\) matches no row.*may be UTC-03:00: 3 hours later"),
        (HEADER + LINE.replace("12:10", "17:30").replace("12:40", "18:29"), r"may be UTC\+05:30"),
        (HEADER + LINE.replace(":10,", ":10+02:00,").replace(":40", ":40+02:00"), "Check its time zone: 2 hours later"),
        (HEADER + LINE.replace("-17", "-27"), "between its hosts from 2024-05-17 12:0"),
        (HEADER + LINE + LINE.replace("10.0.0.1", "10.7.7.7"), "line 3 .* no traffic between its attacker"),
        (HEADER + LINE.replace(",22,", ",23,"), "not on that port"),
        (HEADER + "\n" + LINE.replace("10.0.0.1", "10.0.0.256"), "line 3: '10.0.0.256' is not a valid attacker"),
        (HEADER + LINE.replace("10.0.0.2", ""), r"the victim is missing.* \* for any"),
        (HEADER + LINE.replace(",22,", ",70000,"), "not a valid port"),
        (HEADER + LINE + LINE.replace("12:40", "25:00"), "line 3: '2024-05-17 25:00' is not a valid time"),
        (HEADER + LINE.replace("12:40", "11:00"), "before the start"),
        (HEADER + LINE.replace("2024-05-17 ", ""), "has no date"),
        (HEADER + LINE.replace("2024-05-17 12:40", ""), "the end needs a date and a time"),
        (HEADER + LINE.replace("scan", ""), "the class is missing"),
        ("zone," + HEADER + "CST," + LINE, "not a valid zone"),
        (HEADER.replace("victim", "whom") + LINE, "no column called victim"),
    ],
    ids=range(16),
)
def test_a_mistake_is_named(schedule, message, labelled):
    with pytest.raises(InputError, match=message):
        labelled(schedule)


def test_the_order_of_day_and_month_is_never_guessed(labelled):
    table = traffic().with_columns(pl.col("timestamp").dt.offset_by("-10d"))
    schedule = HEADER + LINE.replace("2024-05-17", "7/5/2024")
    with pytest.raises(AmbiguousInputError, match="--dates"):
        labelled(schedule, table)
    assert labelled(schedule, table, dates="day-first").labels.tolist() == SCANNED


def test_what_the_table_must_have(labelled):
    by_time = HEADER + "outage,*,any,,2024-05-17,2024-05-17\n"
    assert labelled(by_time, traffic()["timestamp", "size"]).class_counts == {"benign": 0, "outage": 1500}
    for dropped, message in (("timestamp", "needs times"), ("dest_ip", "destination addresses"), ("src_port", "ports")):
        with pytest.raises(InputError, match=message):
            labelled(HEADER + LINE, traffic().drop(dropped))


def test_it_replaces_a_label_column_and_says_so(labelled):
    dataset = labelled(HEADER + LINE, traffic().with_columns(label=pl.col("size") > 0.5))
    assert (dataset.labels.tolist(), dataset.roles["label"]) == (SCANNED, "label")
    assert "in place of the column label" in dataset.decisions["label"]


def test_a_benign_line_makes_an_exception(labelled):
    dataset = labelled(HEADER + LINE.replace("scan", "Normal") + LINE.replace(",22,", ",,"))
    assert dataset.classes == ("benign", "scan") and not dataset.labels[SCANNED].any()


@pytest.mark.parametrize("label", [None, "No Label"])
def test_a_table_opens_without_labels_only_when_they_are_not_needed(label, tmp_path):
    path = tmp_path / "log.csv"
    (traffic().with_columns(Label=pl.lit(label)) if label else traffic()).write_csv(path)
    for options in ({}, {"label": "verdict"}):
        dataset = load(Source(path, may_lack_labels=True, **options))
        assert (dataset.has_labels, dataset.table.shape, dataset.attack_rows) == (False, (1500, 6), 0)
    with pytest.raises(InputError, match=r"--attacks.*predict"):
        load(path)
    traffic().with_columns(Label=pl.Series(SCANNED)).write_csv(path)
    assert load(Source(path, may_lack_labels=True)).has_labels


@pytest.mark.parametrize(
    "names",
    [
        "id.orig_h id.resp_h id.orig_p id.resp_p",
        "srcip dstip sport dsport",
        "SrcAddr DstAddr Sport Dport",
        "Src_IP_Addr Dst_IP_Addr Src_Pt Dst_Pt",
        "IPV4_SRC_ADDR IPV4_DST_ADDR L4_SRC_PORT L4_DST_PORT",
        "ip.src_host ip.dst_host tcp.srcport tcp.dstport",
        "Source Destination src_port dst_port",
    ],
)
def test_the_usual_names_of_addresses_and_ports(names):
    assert list(endpoint_columns(["sbytes", "dur", "src_mac", *reversed(names.split())])) == names.split()
