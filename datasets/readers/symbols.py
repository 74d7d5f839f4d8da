"""C and C++ fragments as tokens, with the programmer's own names and numbers replaced by symbols.

A gadget is a few lines cut from a program, often in mid-statement, so no parser would take it.
Strings and characters stay as they are, with ␣ for each blank.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from baserate.datasets.readers.c_names import KEPT_NAMES

# Each alternative ends at the end of its line at the latest, and none can fail after a long scan.
_TOKEN = re.compile(
    r"""(?P<comment>//.*|/\*.*?(?:\*/|$))
      | (?P<literal>(?:u8|[LuU])?"(?:[^"\\]|\\.)*+"? | [LuU]?'(?:[^'\\]|\\.){1,4}')
      | (?P<INT>\.?\d(?:[eEpP][+-]|[\w.])*+)
      | (?P<name>\w++)(?P<call>\s*+(?=\())?
      | (?P<operator>\.\.\.|<<=|>>=|->|\+\+|--|<<|>>|&&|\|\||::|[-+*/%&|^!=<>]=|\S)""",
    re.VERBOSE,
)

Lexeme = tuple[str, str]  # the kind of symbol that replaces it, or "" if it stays; and its spelling


def lexemes(line: str) -> list[Lexeme]:
    found = []
    for match in _TOKEN.finditer(unicodedata.normalize("NFC", line)):
        group = match.lastgroup
        if name := match["name"]:
            found.append(("" if name in KEPT_NAMES else "FUN" if group == "call" else "VAR", name))
        elif group == "INT":
            found.append((group, match[0]))
        elif group != "comment":
            found.append(("", re.sub(r"\s", "␣", match[0]) if group == "literal" else match[0]))
    return found


def symbolised(gadgets: Iterable[str]) -> list[str]:
    """Each gadget's tokens, joined by spaces. Symbols count from 0 within a gadget: VAR0, FUN0, INT0."""
    lines: dict[str, list[Lexeme]] = {}  # most lines recur in many gadgets
    joined = []
    for gadget in gadgets:
        found: list[Lexeme] = []
        for line in gadget.split("\n"):
            if line not in lines:
                lines[line] = lexemes(line)
            found += lines[line]
        joined.append(" ".join(map(_symbols(found).__getitem__, found)))
    return joined


def _symbols(found: list[Lexeme]) -> dict[Lexeme, str]:
    symbols = dict.fromkeys(found, "")
    used: Counter[str] = Counter()
    for lexeme in symbols:
        kind, spelling = lexeme
        if kind:
            spelling = f"{kind}{used[kind]}"
            used[kind] += 1
        symbols[lexeme] = spelling
    return symbols
