import shutil
import tarfile
import zipfile

import pytest

from baserate.datasets.common import limits
from baserate.datasets.errors import InputError
from baserate.datasets.readers import bundles
from baserate.datasets.readers.bundles import files_in, names_in
from baserate.datasets.readers.code import programs
from baserate.datasets.readers.code.programs import is_programs, read_programs
from baserate.datasets.source import Source

CODE = "// café\nint main() {}\n"
NAMES = ["ann/1_a_ann.cpp", "ann/1_b_ann.cpp", "zoë/1_a_zoë.cpp", "zoë/1_b_zoë.CC"]


def written(folder, names=NAMES, content=None):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(CODE.encode() if content is None else content)
    return folder


def read(path):
    return read_programs(path, Source(str(path)))


@pytest.mark.parametrize("form", ["folder", "zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize("wrapping", ["", "all/2017"])
def test_every_packing_gives_the_same_rows(tmp_path, form, wrapping):
    path = tmp_path / "code"
    written(path / wrapping, [*NAMES, "README.md", "authors.csv", "ann/._1_a_ann.cpp", ".git/x.cpp", "__MACOSX/y.cpp"])
    if form != "folder":
        path = tmp_path / shutil.make_archive(str(tmp_path / "packed"), form, path)
    assert is_programs(path)
    dataset = read(path)
    assert dataset.table.rows() == [(name, task, CODE) for name, task in zip(NAMES, ["1_a", "1_b"] * 2, strict=True)]
    assert (dataset.classes, dataset.labels.tolist(), dataset.benign) == (("ann", "zoë"), [0, 0, 1, 1], None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_line_ends_do_not_matter(tmp_path, encoding):
    dataset = read(written(tmp_path, content=CODE.replace("\n", "\r\n").encode(encoding)))
    assert set(dataset.table["code"]) == {CODE}


@pytest.mark.parametrize(
    ("names", "challenges"),
    [
        (["a/Sort.cpp", "a/tree.cpp", "b/sort.cc", "b/tree.cpp"], ["sort", "tree"] * 2),
        (["a/a-x.cpp", "a/a-y.cpp", "b/b-x.cpp", "b/b-y.cpp"], ["x", "y"] * 2),
        (["a/x/main.cpp", "a/y/main.cpp", "b/x/main.cpp", "b/y/main.cpp"], ["x/main", "y/main"] * 2),
        (["a/p.cpp", "a/q.cpp", "b/r.cpp", "b/s.cpp"], ["group 1", "group 2"] * 2),
    ],
)
def test_challenges_come_from_names(tmp_path, names, challenges):
    assert read(written(tmp_path, names)).table["challenge"].to_list() == challenges


def test_tables_are_not_programs(tmp_path):
    written(tmp_path / "flows", ["monday.csv", "tools/a.cpp", "tools/b.cpp"])
    zipped = shutil.make_archive(str(tmp_path / "flows"), "zip", tmp_path / "flows")
    assert not any(
        map(is_programs, [tmp_path / "flows", tmp_path / zipped, tmp_path / "flows/monday.csv", tmp_path / "no"])
    )


def test_only_the_data_set_is_taken_from_its_repository(tmp_path):
    tools = [f"code-imitator-be0e/a/tool{number}.py" for number in range(300)]
    copies = [f"code-imitator-be0e/data/dataset_2017_8{end}/{name}" for end in ("", "_formatted") for name in NAMES]
    zipped = tmp_path / shutil.make_archive(str(tmp_path / "gcj2017"), "zip", written(tmp_path / "all", tools + copies))
    assert is_programs(zipped)
    assert read(zipped).table["file"].to_list() == NAMES


def test_links_are_not_followed(tmp_path):
    folder = written(tmp_path / "code")
    (folder / "ann/link.cpp").symlink_to(folder / NAMES[0])
    (folder / "loop").symlink_to(folder)
    with tarfile.open(tmp_path / "code.tar", "w") as archive:
        archive.add(folder, ".")
    with zipfile.ZipFile(tmp_path / "code.zip", "w") as archive:
        link = zipfile.ZipInfo("ann/link.cpp")
        link.external_attr = 0o120777 << 16
        archive.writestr(link, NAMES[0])
    assert sorted(map(str, names_in(folder))) == sorted(map(str, names_in(tmp_path / "code.tar"))) == NAMES
    assert list(files_in(tmp_path / "code.zip")) == []


@pytest.mark.parametrize("form", ["zip", "gztar", "xztar"])
def test_a_cut_archive_is_refused(tmp_path, form):
    path = tmp_path / shutil.make_archive(str(tmp_path / "packed"), form, written(tmp_path / "code"))
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="cannot be unpacked"):
        read(path)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (bundles, "MAX_BUNDLED_FILES", "Too many files in"),
        (bundles, "MAX_FILE_BYTES", "Too many bytes in ann/"),
        (limits, "MAX_UNPACKED_BYTES", "Too many bytes in"),
        (limits, "MAX_CLASSES", "Too many authors in"),
        (programs, "MAX_PROGRAM_BYTES", "Leave that file out"),
        (programs, "MAX_PROGRAMS", "Too many programs in"),
    ],
)
def test_limits(tmp_path, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match=message):
        read(written(tmp_path))


@pytest.mark.parametrize(
    ("names", "content", "message"),
    [
        (NAMES[:2], None, "one author, ann"),
        (NAMES, b" \n", "no C.. file"),
        (NAMES, b"\x7fELF\0\0", "not text"),
        (["all/stray.cpp", *(f"all/{name}" for name in NAMES)], None, "stray.cpp is not in an author's folder"),
    ],
)
def test_errors_name_their_cause(tmp_path, names, content, message):
    with pytest.raises(InputError, match=message):
        read(written(tmp_path, names, content))


def test_the_real_archive(data):
    dataset = read(data / "gcj2017.tar.xz")
    assert (len(dataset), len(dataset.classes), set(dataset.class_counts.values())) == (1632, 204, {8})
    assert dataset.table["challenge"].value_counts()["count"].to_list() == [204] * 8
