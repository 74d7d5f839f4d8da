"""Every reader either accepts an option or refuses it."""

import pytest

from baserate.datasets.errors import InputError
from baserate.datasets.load import load
from baserate.datasets.source import Source
from captures import START, pcap
from gadget_files import gadget_file
from helpers import saved, table


@pytest.fixture(autouse=True)
def one_of_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(table(), tmp_path / "table.csv")
    gadget_file(tmp_path / "gadgets.txt", 12)
    (tmp_path / "capture.pcap").write_bytes(pcap([(START + at, bytes(60)) for at in range(8)]))
    files = {f"programs/{author}/{task}.cpp": "int main() {}" for author in "ab" for task in "wxyz"}
    files |= {f"apps/{digit * 64}": "url::example.com" for digit in "12"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)


@pytest.mark.parametrize(
    ("name", "options", "refused"),
    [
        ("programs", {"more": ("programs",)}, "a second path"),
        ("programs", {"attack_from": 0}, "--attack-from"),
        ("programs", {"label": "file"}, "--label"),
        ("gadgets.txt", {"labels": "table.csv"}, "--labels"),
        ("capture.pcap", {"columns": (("Length", "identifier"),)}, "--column"),
        ("capture.pcap", {"score": ""}, "--score"),
        ("apps", {"read_every": 2}, "--read-every"),
        ("table.csv", {"attack_from": 3}, "--attack-from"),
        ("table.csv", {"more": ("demo/tuesday",)}, "--test-on"),
        ("demo/tuesday", {"read_every": 2}, "--read-every"),
        ("demo/tuesday", {"more": ("demo/apps",)}, "a second path"),
    ],
)
def test_an_option_that_a_reader_would_ignore_is_refused(name, options, refused):
    with pytest.raises(InputError, match=refused):
        load(Source(name, **options))


@pytest.mark.parametrize("name", ["table.csv", "gadgets.txt", "capture.pcap", "programs"])
def test_reading_a_part_is_marked(name):
    whole, part = load(name), load(Source(name, read_every=2))
    assert (whole.provenance, part.provenance) == ("real", "partial")
    assert len(part) < len(whole)


def test_several_simulated_days_make_one_dataset():
    both = load(Source("demo/tuesday", more=("demo/monday",)))
    assert len(both) == len(load("demo/tuesday")) + len(load("demo/monday"))
    assert (both.name, both.provenance) == ("demo/tuesday + demo/monday", "simulated")


def test_tsharks_fields_with_a_column_of_labels_are_a_table(tmp_path):
    saved(table().rename({"size": "frame.len", "label": "verdict"}), tmp_path / "fields.csv")
    assert load(Source("fields.csv", label="verdict")).classes == ("benign", "dos", "scan")
    with pytest.raises(InputError, match=r"-e frame\.time_epoch"):
        load("fields.csv")
