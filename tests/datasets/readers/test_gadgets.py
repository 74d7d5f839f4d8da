import gzip
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baserate.datasets.errors import InputError
from baserate.datasets.readers.code import gadgets
from baserate.datasets.readers.code.gadgets import is_gadgets, read_gadgets
from baserate.datasets.readers.code.tokens import symbolised
from baserate.datasets.readers.files import InputFile
from baserate.datasets.source import Source
from gadget_files import DASHES, record

CLEAN = record(1, 'char name[8];\nstrcpy(name, "é");', 1) + record(2, "0\nfree(p);", 0, "inputfunc", "my code/b.c")


def read(path, **options):
    return read_gadgets([InputFile(path)], Source(str(path), **options))


def written(tmp_path, content, name="gadgets.txt"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def test_the_published_file(data):
    dataset = read(data / "vuldeepecker/cwe119_cgd.txt")
    assert dataset.class_counts == {"safe": 39_753 - 10_440, "vulnerable": 10_440}
    labels = dataset.table.with_columns(label=dataset.labels).group_by("code").n_unique()["label"]
    assert (len(labels), (labels == 2).sum()) == (20_123, 207)
    assert dataset.columns("feature") == ["tokens"]


@pytest.mark.parametrize(
    ("code", "tokens"),
    [
        ("data = new char[10+1];\nb[10] = data;", "VAR0 = new char [ INT0 + INT1 ] ; VAR1 [ INT0 ] = VAR0 ;"),
        ("sink (a->b, strlen(a)); sink(0x1Fu)", "FUN0 ( VAR0 -> VAR1 , strlen ( VAR0 ) ) ; FUN0 ( INT0 )"),
        (r'puts("a \" // b"); f(L"c")', r'puts ( "a␣\"␣//␣b" ) ; FUN0 ( L"c" )'),
        ("c = ' '; /* bad */ d <<= L'\\0'; // flaw", "VAR0 = '␣' ; VAR1 <<= L'\\0' ;"),
        ('x = 1.5e-3; puts("cut off\ny', 'VAR0 = INT0 ; puts ( "cut␣off VAR1'),
        ("VAR1 = gro\u0308ße;", "VAR0 = VAR1 ;"),
    ],
)
def test_symbolising(code, tokens):
    assert symbolised(["other = 5;", code])[1] == tokens


@given(st.text("ab1 \t\n\u00a0'\"\\/*(.", max_size=40))
def test_single_spaces_separate_the_tokens_of_any_text(code):
    [tokens] = symbolised([code])
    assert tokens == " ".join(tokens.split())


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace("\n", "\r").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("\n" + CLEAN.replace("\n", " \n").replace(DASHES, f"\n{DASHES}\n")).encode(),
        CLEAN.removesuffix(f"\n{DASHES}\n").encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, saved):
    for path in written(tmp_path, saved), written(tmp_path, gzip.compress(saved), "gadgets.gz"):
        assert is_gadgets(InputFile(path))
        dataset = read(path)
        assert dataset.labels.tolist() == [1, 0]
        assert dataset.table.drop("tokens").rows() == [
            ("1/a.c", "cfunc", 'char name[8];\nstrcpy(name, "é");'),
            ("my code/b.c", "inputfunc", "0\nfree(p);"),
        ]


@pytest.mark.parametrize("text", ["", "a,b\n1,0\n", "1 2 3 4\n5 6 7 0\n", "1 tcp http 0\n", "title\n" + DASHES])
def test_other_files_are_not_taken_for_gadgets(tmp_path, text):
    assert not is_gadgets(InputFile(written(tmp_path, text)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + record(3, "x;", 2), "line 11: this gadget ends in '2'"),
        (CLEAN + "\n3 a.c cfunc 1\nx = ", "line 12: this gadget ends in 'x ='"),
        ("Notes\n" + CLEAN, "line 1: a gadget starts with"),
        ("1 a.c cfunc 1\nx;", "holds no gadget"),
        (record(1, "x" * 10**6, 0), "the limit is 1,000,000"),
    ],
    ids=range(5),
)
def test_errors_name_their_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(written(tmp_path, text))


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(gadgets, "MAX_FILE_BYTES", 50)
    with pytest.raises(InputError, match="the limit is 50"):
        read(written(tmp_path, CLEAN))
