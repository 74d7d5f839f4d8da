import shutil
import subprocess
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baserate.datasets.readers.code.programs import read_programs
from baserate.datasets.source import Source
from baserate.engine.features.cpp.remover import find_unused
from baserate.engine.features.cpp.spans import KINDS, remove_spans
from baserate.engine.features.cpp.style import style_terms, words

TEMPLATE = """#include <cstdio>
#include <vector>
#include <cmath>
#define rep(i, n) for (int i = 0; i < (n); ++i)
#define all(v) v.begin(), v.end()  // händy
typedef long long ll;
using vi = std::vector<int>;
const double PI = acos(-1.0);
struct Edge { int to; bool operator<(const Edge &o) const { return to < o.to; } };
int odd(int n);
int even(int n) { return n ? odd(n - 1) : 1; }
int odd(int n) { return n ? even(n - 1) : 0; }
ll first, total, last[3];
int main() {
    int spare = 2, n = 4;
    rep(i, n) total += i;
    printf("odd even %lld", total);  // PI
}
"""
CLEANED = """#include <cstdio>
#define rep(i, n) for (int i = 0; i < (n); ++i)
typedef long long ll;
ll total;
int main() {
    int n = 4;
    rep(i, n) total += i;
    printf("odd even %lld", total);  // PI
}
"""


def remove_unused(code):
    return remove_spans(code, find_unused(code))


def test_boilerplate_is_removed_and_the_solution_is_kept():
    assert remove_unused(TEMPLATE) == CLEANED
    assert remove_unused(CLEANED) == CLEANED
    spans = find_unused(TEMPLATE)
    assert {span.kind for span in spans} == set(KINDS)
    assert [TEMPLATE[start:end] for start, end, kind in spans if kind == "alias"] == ["using vi = std::vector<int>;"]


@pytest.mark.parametrize(
    ("before", "spare", "after"),
    [
        ("", "template <class T> T sq(T x) { return x * x; }", "int main() {}"),
        ("", "struct P { int x; }; bool operator<(P a, P b) { return a.x < b.x; }", "int main() {}"),
        ("", "struct P { void f(); }; void P::f() {}", "int main() {}"),
        ("", "enum Colour { RED, BLUE };", "int main() {}"),
        ("", "typedef struct { int x; } Point;", "int main() {}"),
        ("struct P { int used() { return 1; } ", "int spare() { return 2; }", "}; int main() { P().used(); }"),
        ("namespace io { ", "int spare() { return 2; }", "} int main() {}"),
        ("int main() { { ", "int i;", "} int i = 0; return i; }"),
        ("int main() { ", "auto show = [&](int x) { x++; };", "}"),
        ("int main() { struct { int x; } p; ", "int x;", "return p.x; }"),
        (
            "#define F(i, n) for (int i = 0; i < n; i++)\n",
            "void f() { F(i, 3) F(j, 3) g(); }",
            "int main() { F(i, 2); }",
        ),
    ],
)
def test_unused_code_is_removed(before, spare, after):
    assert remove_unused(before + spare + after).replace(" ", "") == (before + after).replace(" ", "")


@pytest.mark.parametrize(
    "code",
    [
        "int read() { return 1; } int skipped = read(); int main() { int ignored = read(); }",
        "struct Init { Init() { puts(0); } } init; int main() {}",
        "struct Timer { ~Timer(); }; typedef Timer T; struct Box { T t; }; Box box; int main() {}",
        "struct In { operator int(); } in; int main() { int skipped = in; }",
        '#include <fstream>\nint main() { std::ofstream made("x"); }',
        "#include <map>\nstd::map<int, int> m; int main() { int made = m[3]; return m.size(); }",
        "int n; int main() { int a = n++, b[n = 2]; return n; }",
        "#define NEXT ++n\nint n; int main() { int a = NEXT; return n; }",
        "#define SHOW return\nint x; int main() { SHOW x; }",
        "#define CALL helper(k)\nint helper(int); int main() { int k = 1; CALL; }",
        "#define RUN(n) step_##n()\nvoid step_1() {} int main() { RUN(1); }",
        "#define P int *\nP a, b; int main() { return b; }",
        "#define NDEBUG\n#include <cassert>\nint main() { assert(0); }",
        "#define FAST\n#ifdef FAST\nint n;\n#else\nlong n;\n#endif\nint main() { return n; }",
        "void holder() {\n#define N 3\n}\nint main() { return N; }",
        "#define rep(i) for (int i = 0; i < 2; i++)\nint main() { rep(i) int x; return 0; }",
        "struct P {}; bool operator<(P, P); P a, b; int main() { return a < b; }",
        "struct R { int *begin() { return 0; } int *end() { return 0; } }; int main() { for (int x : R()); }",
        "struct B { virtual void f() {} }; struct D : B { void f() {} }; int main() { D(); }",
        "struct K {}; namespace std { template <> struct hash<K> {}; } int main() { K(); }",
        "enum { LOW, HIGH }; int main() { return HIGH; }",
        "const int N = 2; struct A {} a[N], b[N]; int main() { A(); }",
        "__attribute__((constructor)) void early() {} int main() {}",
        'void f() {} int main() { asm("call _Z1fv"); }',
        'typedef int ll;\n#include "mine.h"\nint main() {}',
        '#include <iostream>\nint main() { printf("through another header"); }',
        "#include <queue>\n#include <regex>\nint main() { unheard_of(); }",
        "int größe; int main() { return größe; }",
        "int count; int main() { return co\\\nunt; }",
        "int library_function() { return 1; }",
        "int spare; int main() { if (1) { }",
    ],
)
def test_used_or_doubtful_code_is_kept(code):
    assert remove_unused(code) == code


def test_deep_nesting_and_long_chains_do_not_overflow():
    deep = "int main() {" + "{" * 3000 + "return " + "(" * 3000 + "0" + ")" * 3000 + ";" + "}" * 3001
    assert remove_unused("int spare;\n" + deep) == deep
    assert style_terms(deep)["depth"] > 6000
    chain = "".join(f"int f{n + 1}() {{ return f{n}(); }}\n" for n in range(1500)) + "int main() { f1500(); }"
    assert remove_unused(chain) == chain


@given(st.lists(st.tuples(st.integers(0, len(TEMPLATE)), st.integers(0, 9), st.text("\"'\\#/*;,<:é\n a", max_size=3))))
def test_damaged_code_gives_spans_in_order(edits):
    code = TEMPLATE
    for place, length, text in edits:
        code = code[:place] + text + code[place + length :]
    ends = [0, *(end for span in find_unused(code) for end in span[:2]), len(code)]
    assert all(left <= right for left, right in pairwise(ends))
    assert all(value > 0 for value in style_terms(code).values())


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_real_programs_still_compile(data):
    programs = read_programs(data / "gcj2017.tar.xz", Source("gcj")).table["code"][::9]
    cleaned = [(remove_unused(code), code) for code in programs if "bits/" not in code]
    assert len(cleaned) >= 3
    for after, before in sorted(cleaned, key=lambda pair: len(pair[0]) / len(pair[1]))[:3]:
        assert len(after) < len(before) / 2
        subprocess.run(["g++", "-fsyntax-only", "-w", "-xc++", "-"], input=after.encode(), check=True)


def test_words_leave_out_the_names_of_input_files():
    assert words('freopen("A-small-attempt0.in", "r", stdin); // Done') == ["freopen", "A", "r", "stdin", "Done"]


def test_style_terms_by_hand():
    code = 'int main() {\n\treturn f("small.in") + 1;\n}\n'
    terms = style_terms(code)
    assert terms["layout tabs"] == 1 / len(code)
    assert terms["layout indents by tab"] == 1
    assert terms["word main"] == 1 / 5
    assert terms["node depth return_statement"] == 3
    assert terms["leaf depth f"] == 6
    assert terms["bigram binary_expression call_expression"] == terms["node number_literal"]
    assert not any("small" in name for name in terms)
