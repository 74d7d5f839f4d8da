"""The same made-up rows in each format that the field uses."""

import gzip
import json
import zipfile

import numpy as np
import openpyxl
import polars as pl
import pytest

from baserate.datasets.common import limits
from baserate.datasets.dataset import gaps_in
from baserate.datasets.errors import AmbiguousInputError, InputError
from baserate.datasets.load import load
from baserate.datasets.source import Source
from captures import pcapng
from helpers import cli, table

FRAME = table().select("size", "rate", "proto", "label")
NUMBERS = FRAME.select("size", "rate")
IS_ATTACK = (FRAME["label"] != "benign").to_numpy().astype(int)
ZEEK_HEAD = "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n#path\tconn\n"
ARFF_HEAD = """% made up
@RELATION 'made up'
@attribute 'size' integer
@attribute rate REAL
@attribute 'proto' {'tcp', 'udp'}
@attribute "the class" {benign,dos,scan} % the last
@data
"""


def zeek(path):
    head = "#fields\tsize\trate\tproto\tlabel\n#types\tcount\tdouble\tenum\tstring\n"
    path.write_text(ZEEK_HEAD + head + FRAME.write_csv(separator="\t", include_header=False) + "#close\t2024")


def nested_json(path):
    path.write_text(FRAME.select(pl.struct("size", "rate").alias("flow"), "proto", "label").write_ndjson())


def sparse_arff(path):
    def line(row):
        given = (f"{place} {cell}" for place, cell in enumerate(row) if cell not in ("tcp", "benign"))
        return "{" + ", ".join(given) + "}\n"

    path.write_text(ARFF_HEAD + "".join(map(line, FRAME.rows())))


def excel(path):
    book = openpyxl.Workbook()
    for row in (["Flows of March"], [], FRAME.columns, *FRAME.rows()):
        book.active.append(row)
    book.save(path)


WRITERS = {
    "conn.log": zeek,
    "flows.jsonl": nested_json,
    "dense.arff": lambda path: path.write_text(ARFF_HEAD + FRAME.write_csv(include_header=False)),
    "sparse.arff": sparse_arff,
    "flows.xlsx": excel,
    "flows.npz": lambda path: np.savez(path, **{column.name: np.array(column.to_list()) for column in FRAME}),
    "no-header.csv": lambda path: FRAME.write_csv(path, include_header=False),
    "spare-comma.csv": lambda path: FRAME.write_csv(path, include_header=False, line_terminator=",\n"),
    "flows.parquet": FRAME.write_parquet,
}


def names_of(dataset):
    return [dataset.classes[code] for code in dataset.labels]


def features_of(dataset):
    return dataset.table[dataset.columns("feature")].rows()


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows(tmp_path, name, capfd):
    WRITERS[name](tmp_path / name)
    dataset = load(tmp_path / name)
    assert (features_of(dataset), names_of(dataset)) == (FRAME.drop("label").rows(), FRAME["label"].to_list())
    assert capfd.readouterr().err == ""


def test_svmlight(tmp_path):
    lines = (f"{2 * y - 1:+} 1:{size} 2:{rate}\n" for y, (size, rate) in zip(IS_ATTACK, NUMBERS.rows(), strict=True))
    (tmp_path / "x.libsvm").write_text("".join(lines))
    dataset = load(tmp_path / "x.libsvm")
    assert (features_of(dataset), dataset.benign) == (NUMBERS.rows(), "-1")
    assert dataset.labels.tolist() == IS_ATTACK.tolist()


def test_zeek_labels_joined_by_spaces(tmp_path):
    head = "#fields\tsize\trate\ttunnel_parents   label   detailed-label\n"
    labels = {"benign": "Benign   -", "dos": "Malicious   DDoS", "scan": "Malicious   C&C"}
    lines = (f"{size}\t{rate}\t-   {labels[label]}\n" for size, rate, _, label in FRAME.rows())
    (tmp_path / "conn.log.labeled").write_text(ZEEK_HEAD + head + "".join(lines))
    assert load(tmp_path / "conn.log.labeled").class_counts == {"Benign": 150, "C&C": 75, "DDoS": 75}


def test_a_folder_with_one_file_a_class(tmp_path):
    for (label,), rows in FRAME.group_by("label"):
        rows.drop("label").write_csv(tmp_path / f"{label}.csv")
    assert load(tmp_path).class_counts == {"benign": 150, "dos": 75, "scan": 75}


def test_the_kitsune_folder(tmp_path):
    features = pl.DataFrame(np.random.default_rng(0).normal(size=(300, 115)))
    (tmp_path / "Fuzzing_dataset.csv.gz").write_bytes(gzip.compress(features.write_csv(include_header=False).encode()))
    (tmp_path / "Fuzzing_labels.csv").write_text(
        '"","x"\n' + "".join(f'"{n}",{y}\n' for n, y in enumerate(IS_ATTACK, 1))
    )
    dataset = load(tmp_path)
    assert (features_of(dataset), dataset.labels.tolist()) == (features.rows(), IS_ATTACK.tolist())
    (tmp_path / "Fuzzing_pcap.pcapng").write_bytes(pcapng([(10**15 + row, bytes(60)) for row in range(300)]))
    dataset = load(tmp_path)
    assert (dataset.kind.name, dataset.labels.tolist()) == ("packets", IS_ATTACK.tolist())


def test_an_npz_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "x.npz", X=np.array([{"a": 1}] * 3), y=np.arange(3))
    with pytest.raises(InputError, match="Python objects"):
        load(tmp_path / "x.npz")


@pytest.mark.parametrize(
    ("start", "name"), [(b"SQLite format 3\0", "SQLite"), (b"\x89HDF\r\n\x1a\n", "HDF5"), (b"%PDF-1.7\n", "PDF")]
)
def test_a_format_that_we_do_not_read_is_named(tmp_path, start, name):
    (tmp_path / "flows.csv").write_bytes(start + bytes(range(256)))
    assert name in cli("inspect", tmp_path / "flows.csv", status=2).stderr


def test_pythons_nan_in_json_is_a_gap(tmp_path):
    rows = FRAME.with_columns(pl.col("rate").shift(1, fill_value=np.nan), proto=pl.lit("NaN-Infinity")).to_dicts()
    (tmp_path / "x.jsonl").write_text("\n".join(map(json.dumps, rows)))
    dataset = load(tmp_path / "x.jsonl")
    assert (gaps_in(dataset.table["rate"]), dataset.table["proto"][0]) == (1, "nan-infinity")


def test_json_nested_past_the_limit_is_refused(tmp_path):
    (tmp_path / "x.jsonl").write_text('{"label":1,"a":' + '{"a":' * 50_000 + "1" + "}" * 50_001 + "\n")
    with pytest.raises(InputError, match=f"levels of nesting .* the limit is {limits.MAX_NESTING}"):
        load(tmp_path / "x.jsonl")


def test_a_log_without_labels_says_so(tmp_path):
    events = ({"event_type": "flow", "flow_id": row, "flow": {"bytes": size}} for row, size in enumerate(FRAME["size"]))
    (tmp_path / "eve.json").write_text("".join(json.dumps(event) + "\n" for event in events))
    with pytest.raises(InputError, match="no label") as refusal:
        load(tmp_path / "eve.json")
    assert not isinstance(refusal.value, AmbiguousInputError)
    (tmp_path / "labels.txt").write_text("\n".join(FRAME["label"]))
    labelled = load(Source(str(tmp_path / "eve.json"), labels=str(tmp_path / "labels.txt")))
    assert names_of(labelled) == FRAME["label"].to_list()


def test_a_zip_of_many_tables_is_opened_once(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        for number, rows in enumerate(FRAME.iter_slices(3)):
            archive.writestr(f"{number:03}.csv", rows.write_csv())
    listings, real = [], zipfile.ZipFile._RealGetContents
    monkeypatch.setattr(zipfile.ZipFile, "_RealGetContents", lambda self: listings.append(real(self)))
    assert features_of(load(tmp_path / "x.zip")) == FRAME.drop("label").rows()
    assert len(listings) < 5


def test_every_member_of_a_gzip_counts_towards_memory(tmp_path, monkeypatch):
    body = gzip.compress(FRAME.write_csv(include_header=False).encode() * 100)
    (tmp_path / "x.csv.gz").write_bytes(gzip.compress(FRAME.write_csv().encode()) + body * 200 + gzip.compress(b"\n"))
    monkeypatch.setattr(limits, "free_memory", lambda: 50_000_000)
    with pytest.raises(InputError, match="memory"):
        load(tmp_path / "x.csv.gz")


def test_an_npz_column_keeps_a_name_that_ends_like_a_part(tmp_path):
    size, rate = NUMBERS.to_numpy().T
    np.savez(tmp_path / "columns.npz", interval=size, latest=rate, label=IS_ATTACK)
    assert load(tmp_path / "columns.npz").columns("feature") == ["interval", "latest"]
    for label in ("y", "y_train"):
        np.savez(tmp_path / "part.npz", X_train=NUMBERS.to_numpy(), **{label: IS_ATTACK})
        assert load(tmp_path / "part.npz").columns("feature") == ["X.0", "X.1"]
