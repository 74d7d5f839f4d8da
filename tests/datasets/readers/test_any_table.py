import gzip
import zipfile
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baserate.datasets.common import limits
from baserate.datasets.common.names import distinct_names
from baserate.datasets.errors import AmbiguousInputError, InputError
from baserate.datasets.load import load
from baserate.datasets.readers import files
from baserate.datasets.readers.tables.formats.delimited import read_delimited
from baserate.datasets.readers.tables.numbers import downcast, parse_numbers
from baserate.datasets.readers.tables.times import parse_times
from baserate.datasets.source import NO_BENIGN, Source
from helpers import contents, saved, table

FRAME = table(classes=("benign", "déni", "scan"))
TEXT = FRAME.write_csv(datetime_format="%Y-%m-%d %H:%M:%S")
HEADER, *LINES = TEXT.splitlines()


def dated(form):
    return FRAME.write_csv(datetime_format=form).encode()


def lines(*parts):
    return "\n".join(parts).encode()


FORMS = {
    "tabs": TEXT.replace(",", "\t").encode(),
    "bars": TEXT.replace(",", "|").encode(),
    "decimal commas": FRAME.write_csv(separator=";", decimal_comma=True).encode(),
    "quoted decimal commas": FRAME.write_csv(decimal_comma=True).encode(),
    "thousands": FRAME.with_columns(pl.Series("size", [f"{size:,}" for size in FRAME["size"]])).write_csv().encode(),
    "all quoted": FRAME.write_csv(quote_style="always").encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.replace(",", "\t").encode("utf-16"),
    "cp1252": TEXT.encode("cp1252"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "upper case": TEXT.upper().encode(),
    "mixed case": lines(HEADER, *(line.upper() if place % 3 else line for place, line in enumerate(LINES))),
    "spaces": TEXT.replace(",", " , ").encode(),
    "title": lines("Flows, March", "", TEXT),
    "padded title": lines("Flows,,,,,", "Label,my run,,,,", ",,,,,", TEXT),
    "separator line": lines("sep=;", TEXT.replace(",", ";")),
    "empty rows": lines(HEADER, "", *LINES[:9], ",,,,,", "  ", *LINES[9:], "", ",,,,,"),
    "repeated header": lines(HEADER, *LINES[:250], HEADER, *LINES[250:]),
    "pandas index": lines(f",{HEADER}", *(f"{7 * place},{line}" for place, line in enumerate(LINES))),
    "trailing separators": TEXT.replace("\n", ",\n").encode(),
    "trailing separators on rows": lines(HEADER, *(f"{line}," for line in LINES)),
    "day first": dated("%d/%m/%Y %H:%M:%S"),
    "month first": dated("%-m/%-d/%y %-I:%M:%S %p"),
    "month names": dated("%d-%b-%Y %H:%M:%S"),
    "zoned": FRAME.with_columns(pl.col("timestamp").dt.offset_by("2h").dt.strftime("%FT%T+02:00")).write_csv().encode(),
    "epoch": FRAME.with_columns(pl.col("timestamp").dt.epoch("ms")).write_csv().encode(),
}


@pytest.fixture
def clean(tmp_path):
    return contents(load(saved(FRAME, tmp_path / "clean.csv")))


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "d[1].csv"
        path.write_bytes(content if isinstance(content, bytes) else content.write_csv().encode())
        return load(Source(str(path), **options))

    return read


def test_the_clean_file_is_read_exactly(clean):
    assert clean == (FRAME["label"].to_list(), FRAME.drop("label").rows(), ["identifier"] * 2 + ["feature"] * 3)


@pytest.mark.parametrize("piece_bytes", [1_001, 10**6])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_files_rows(form, piece_bytes, clean, read, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK_BYTES", piece_bytes)
    assert contents(read(FORMS[form])) == clean


def test_every_container_gives_the_clean_files_rows(tmp_path, clean):
    FRAME.write_parquet(tmp_path / "a.parquet")
    FRAME.with_columns(pl.col("proto", "label").cast(pl.Categorical)).write_ipc(tmp_path / "a.arrow")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../../escape.csv", TEXT)
        archive.writestr("__MACOSX/._escape.csv", "junk")
    (tmp_path / "parts").mkdir()
    saved(FRAME[:100], tmp_path / "parts/1.csv")
    saved(FRAME[100:].select(reversed(FRAME.columns)).rename(str.upper), tmp_path / "parts/2.csv")
    for name in ("a.parquet", "a.arrow", "a.csv.gz", "a.zip", "parts"):
        assert contents(load(tmp_path / name)) == clean, name
    assert not list(tmp_path.parent.parent.rglob("escape.csv"))


@pytest.mark.parametrize("line", [3, 290])
def test_a_word_in_a_numeric_column_is_an_error_that_names_the_cell(read, line):
    broken = FRAME.with_columns(FRAME["size"].cast(pl.String).scatter(line - 2, "lots"))
    with pytest.raises(InputError, match=f"line {line}: column 'size' holds numbers, but this cell is 'lots'"):
        read(broken)
    assert read(broken, columns=(("size", "category"),)).table["size"].dtype == pl.String


def test_missing_values_are_gaps(read):
    sizes = FRAME["size"].cast(pl.String).scatter([0, 1, 2, 3], ["N/A", "", "?", "Infinity"])
    assert read(FRAME.with_columns(sizes)).table["size"].is_finite().to_list()[:5] == [False] * 4 + [True]


def test_rows_without_a_label_are_counted(read):
    dataset = read(FRAME.with_columns(FRAME["label"].scatter([4, 5, 6], [None, " ", "NaN"])))
    assert (len(dataset), dataset.skipped["unlabelled"], len(dataset.classes)) == (297, 3, 3)


def test_day_and_month_are_never_guessed(read):
    content = dated("06/07/%Y %H:%M")
    with pytest.raises(AmbiguousInputError, match="--dates"):
        read(content)
    assert read(content, dates="day-first").times[0].item() == datetime(2024, 7, 6, 9)
    assert read(content, dates="month-first").times[0].item() == datetime(2024, 6, 7, 9)


def test_a_mark_that_may_group_thousands_is_asked_about(read):
    content = lines("size;label", "1,234;benign", "5,678;dos")
    with pytest.raises(AmbiguousInputError, match="--decimal"):
        read(content)
    assert read(content, decimal="comma").table["size"].to_list() == [1.234, 5.678]
    assert read(content, decimal="point").table["size"].to_list() == [1234, 5678]


def test_an_unclear_label_or_benign_class_is_asked_about(read):
    unnamed = table(classes=("web", "dos", "scan")).rename({"label": "kind"})
    with pytest.raises(AmbiguousInputError, match="--label") as asked:
        read(unnamed)
    assert "kind" in asked.value.choices
    with pytest.raises(AmbiguousInputError, match="--benign"):
        read(unnamed, label="KIND")
    assert read(unnamed, label="kind", benign="Web").classes == ("web", "dos", "scan")
    assert read(unnamed, label="kind", benign=NO_BENIGN).benign is None


@pytest.mark.parametrize("pair", [("0", "1"), ("0.0", "1.0"), ("False", "True"), ("Normal", "Anomaly")])
def test_usual_benign_names(read, pair):
    assert read(table(classes=pair)).benign == pair[0].removesuffix(".0")


def test_columns_that_restate_the_label_are_no_features(read):
    attack = pl.col("label") != "benign"
    dataset = read(
        FRAME.with_columns(
            bad=attack.cast(pl.Int8),
            code=pl.col("label").rank("dense"),
            tool=pl.when(attack).then(pl.col("label") + pl.col("proto")),
        )
    )
    assert dataset.columns("label") == ["bad", "code", "tool"]


def test_identifiers_are_found_by_their_values(read):
    frame = FRAME.rename({"src_ip": "peer", "timestamp": "seen"}).with_row_index("n")
    dataset = read(frame.with_columns(token=pl.format("k{}", "n")))
    assert (dataset.columns("identifier"), dataset.time_column) == (["n", "seen", "peer", "token"], "seen")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n \n", "is empty"),
        (lines(HEADER), "no rows"),
        (b"just some words\nand more", "not a table"),
        (bytes(range(256)) * 9, "not text|not a table"),
        (b"1,2,3\n4,5,6\n", "no header"),
        (b"a,label\n1,\n2,\n", "No row has a label"),
        (lines(HEADER, *LINES[:250], LINES[250] + ",1,2", *LINES[251:]), "line 252 has 8 cells"),
        (
            lines(HEADER, *LINES[:250], LINES[250].replace("2024", "soon"), *LINES[251:]),
            "'soon-03.*is not a valid time",
        ),
        (b"PAR1 and nothing more", "damaged"),
    ],
)
def test_bad_files_get_a_message_that_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_files_with_other_columns_are_not_joined(tmp_path):
    saved(FRAME, tmp_path / "a.csv")
    saved(FRAME.drop("rate"), tmp_path / "b.csv")
    with pytest.raises(InputError, match=r"a\.csv has a column 'rate' that b\.csv lacks"):
        load(tmp_path)


def test_limits(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"Too many columns in .*10,001; the limit is 10,000"):
        read(lines("label" + ",c" * 10_000, "benign" + ",1" * 10_000))
    with pytest.raises(InputError, match="limit is 1,000"):
        read(pl.DataFrame({"a": [1.5] * 1_001, "label": range(1_001)}))
    with pytest.raises(InputError, match=r"Too many categories in 'word'.*word=identifier"):
        read(table(30_003).with_columns(word=pl.format("w{}", pl.int_range(pl.len()) // 3)))
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10_000)
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", TEXT)
    for name, message in (("bomb.csv.gz", "unpacks to more than"), ("bomb.zip", "Too many unpacked bytes")):
        with pytest.raises(InputError, match=message):
            load(tmp_path / name)


def test_a_load_that_would_not_fit_offers_a_budget_that_does(read, monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 3 * len(TEXT))
    text = TEXT.replace(",", ";").encode()  # this is read as text, which takes the most memory
    with pytest.raises(InputError, match="--read-every 3"):
        read(text)
    dataset = read(text, read_every=3)
    assert 100 <= len(dataset) <= 120 and dataset.provenance == "partial"


def test_a_batch_jobs_memory_limit_counts(tmp_path):
    (tmp_path / "job/step").mkdir(parents=True)
    for folder, limit in (("job", "5000"), ("job/step", "max")):
        (tmp_path / folder / "memory.max").write_text(limit)
        (tmp_path / folder / "memory.stat").write_text("anon 1000\nfile 3000\n")
    (tmp_path / "own").write_text("0::/job/step\n")
    assert limits._cgroup_headroom(tmp_path, tmp_path / "own") == [4000]


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=20),
    st.sampled_from([("", "."), (",", "."), (".", ","), ("", ","), ("\u00a0", ","), ("'", ".")]),
)
def test_numbers_in_any_locale(cents, marks):
    texts = [f"{value / 100:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]}) for value in cents]
    parsed = parse_numbers(pl.DataFrame({"x": texts}), text=(), may_mix=(), decimal=None, semicolons=True, locate=str)
    assert parsed["x"].to_list() == [value / 100 for value in cents]


@given(
    st.lists(
        st.floats()
        | st.sampled_from([127.0, 128.0, -129.0, 2.0**15, -(2.0**31)])
        | st.integers(-(2**33), 2**33).map(float),
        min_size=1,
    )
)
def test_downcasting_loses_nothing(values):
    assert downcast(pl.DataFrame(pl.Series(values))).to_series().cast(pl.Float64).equals(pl.Series(values))


@given(
    st.lists(st.datetimes(datetime(1971, 1, 1), datetime(2068, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d %B %Y", "%a, %b %d, %Y"]),
    st.sampled_from([" %H:%M:%S.%f", "T%H:%M:%S.%fZ", " %I:%M:%S.%f %p"]),
)
def test_times_are_read_correctly_or_asked_about(times, date, clock):
    column = pl.Series([time.strftime(date + clock.replace("T", " " if date[:2] != "%Y" else "T")) for time in times])
    try:
        parsed, _ = parse_times(column, None)
    except AmbiguousInputError:
        assert all(time.day <= 12 for time in times)
        parsed, _ = parse_times(column, "month-first" if date.startswith("%m") else "day-first")
    assert parsed.to_list() == times


@given(
    st.lists(st.text('ab ,;"\n|é', min_size=1).filter(str.strip), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(["", "My title\n", "A, b; c\n\n"]),
)
def test_any_text_survives_any_separator(texts, separator, title):
    frame = pl.DataFrame({"note": texts, "a": "x", "b": "y", "c": "z", "label": "dos"})
    content = (title + frame.write_csv(separator=separator)).encode()
    assert read_delimited("f", lambda: iter([content]), None).cells.equals(frame)


@given(st.lists(st.sampled_from(["a", " a", "a.1", "a.2", "", "Unnamed: 1"])))
def test_column_names_become_distinct(header):
    assert len(set(distinct_names(header))) == len(header)


def test_finer_codes_and_names_restate_a_bare_label(read):
    code = pl.col("label").rank("dense") - 1
    dataset = read(FRAME.with_columns(code=code, sub=pl.col("label") + pl.col("proto"), label=(code > 0).cast(pl.Int8)))
    assert dataset.columns("label") == ["code", "sub"]


def test_a_finer_label_wins_though_benign_rows_leave_it_blank(read):
    attack = pl.col("label") != "benign"
    dataset = read(FRAME.with_columns(attack_type=pl.when(attack).then("label").otherwise(pl.lit("N/A")), label=attack))
    assert (dataset.classes, dataset.columns("label")) == (("benign", "déni", "scan"), ["label"])


@pytest.mark.parametrize(
    "name", ["tcp.srcport", "ip_src", "Src IP dec", "L4_DST_PORT", "id.resp_p", "FLOW_END_MILLISECONDS"]
)
def test_identifiers_of_other_tools(read, name):
    frame = FRAME.rename({"size": name}).with_columns(
        seen=pl.col("timestamp").dt.epoch("ms"), orig_ip_bytes=pl.col(name)
    )
    dataset = read(frame)
    assert [dataset.roles[each] for each in (name, "seen", "orig_ip_bytes")] == ["identifier", "identifier", "feature"]


def test_flows_are_all_attacks_only_if_every_class_is_a_known_attack(read):
    def flows(*classes):
        names = {"size": "Flow Duration", "rate": "Flow Bytes/s"}
        return table(classes=classes).rename(names).with_columns(pl.col("Flow Duration").alias("Idle Max"))

    assert read(flows("DDoS", "PortScan")).class_counts["BENIGN"] == 0
    with pytest.raises(AmbiguousInputError, match="--benign"):
        read(flows("Background", "PortScan"))


def test_a_short_line_never_shifts_values(read):
    with pytest.raises(InputError, match="line 4 has 2 cells, but the header has 3"):
        read(lines("label,a,b", "benign,1,2", "dos,3,", "dos,5", "benign,6,7"))


def test_nsl_kdds_subsets_are_not_read_twice(data, tmp_path):
    for name in ("KDDTrain+.txt", "KDDTrain+_20Percent.txt", "KDDTest+.txt", "KDDTest-21.txt"):
        (tmp_path / name).symlink_to(data / "nsl-kdd/KDDTest+.txt")
    assert [file.name for file in load(tmp_path).files] == ["KDDTrain+.txt", "KDDTest+.txt"]


def test_numbers_with_units_make_no_category(read):
    with pytest.raises(InputError, match=r"column 'size' holds numbers, but this cell is '\d+ kB'"):
        read(FRAME.with_columns(size=pl.format("{} kB", "size")))
    assert read(FRAME.with_columns(proto=pl.format("{}G", pl.col("size") % 3 + 3))).roles["proto"] == "feature"


def test_two_encodings_of_a_letter_are_one_class(read, clean):
    assert contents(read(TEXT.replace("é", "e\u0301", 5).encode())) == clean
