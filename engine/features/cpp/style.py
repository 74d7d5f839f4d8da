"""The terms that the two authorship attribution methods count in a program."""

import math
import re
import statistics
from collections import Counter, defaultdict
from functools import lru_cache

from baserate.engine.features.cpp.lexer import KEYWORDS, TokenizedSource
from baserate.engine.features.cpp.syntax import parse, walk

# Contestants name their input files after the challenge and themselves, which reveals the author but is not style.
STOP_WORDS = frozenset({"txt", "in", "out", "attempt", "small", "input", "output"})
_WORD = re.compile(r"\w+")
_MAX_LEAF_LENGTH = 40


def words(code: str) -> list[str]:
    """Return the identifiers, keywords and numbers in order, including words in comments and strings."""
    return [word for word in _WORD.findall(code) if word.lower().rstrip("0123456789") not in STOP_WORDS]


def style_terms(code: str) -> dict[str, float]:
    """Return the features of Caliskan et al. (2015): layout, word frequencies and syntax. Zeros are omitted."""
    lexed = TokenizedSource(code)
    terms = _layout(lexed) | _frequencies("word", Counter(words(code))) | _syntax(lexed)
    return {name: value for name, value in terms.items() if value}


@lru_cache(maxsize=1 << 14)
def _has_stop_word(leaf: str) -> bool:
    return words(leaf) != _WORD.findall(leaf)


def _frequencies(family: str, counts: Counter[str]) -> dict[str, float]:
    total = counts.total()
    return {f"{family} {name}": count / total for name, count in counts.items()}


def _layout(lexed: TokenizedSource) -> dict[str, float]:
    code = lexed.text
    lines = code.splitlines() or [""]
    lengths = list(map(len, lines))
    starts = Counter(line[:1] for line in lines)
    kinds = Counter(token.kind for token in lexed.code)
    leading_braces = sum(line.lstrip().startswith("{") for line in lines)
    counts = {
        "tabs": code.count("\t"),
        "spaces": code.count(" "),
        "empty lines": sum(not line.strip() for line in lines),
        "whitespace": sum(map(code.count, " \t\n")),
        "comments": len(lexed.comments),
        "macros": len(lexed.macros),
        "directives": len(lexed.directives),
        "tokens": len(lexed.code),
        "literals": kinds["number"] + kinds["string"],
        "keywords": len(KEYWORDS & {token.text for token in lexed.code}),
    }
    mean = statistics.fmean(lengths)
    return {f"layout {name}": count / max(len(code), 1) for name, count in counts.items()} | {
        "layout line length": mean,
        "layout line length spread": math.sqrt(statistics.fmean((length - mean) ** 2 for length in lengths)),
        "layout braces that start a line": leading_braces / max(code.count("{"), 1),
        "layout indents by tab": starts["\t"] / max(starts["\t"] + starts[" "], 1),
    }


def _syntax(lexed: TokenizedSource) -> dict[str, float]:
    depths: defaultdict[str, list[int]] = defaultdict(list)
    leaf_depths: defaultdict[str, list[int]] = defaultdict(list)
    bigrams = []
    for node, parent, depth in walk(parse(lexed)):
        kind = node.type
        depths[kind].append(depth)
        bigrams.append(f"{parent.type} {kind}")
        if not node.named_child_count:
            leaf = lexed.text[node.start_byte : min(node.end_byte, node.start_byte + _MAX_LEAF_LENGTH)]
            leaf_depths[leaf].append(depth)
    leaves = {leaf: levels for leaf, levels in leaf_depths.items() if not _has_stop_word(leaf)}
    terms = _frequencies("bigram", Counter(bigrams)) | {"depth": float(max(map(max, depths.values()), default=0))}
    for family, seen in (("node", depths), ("leaf", leaves)):
        terms |= _frequencies(family, Counter({name: len(levels) for name, levels in seen.items()}))
        terms |= {f"{family} depth {name}": sum(levels) / len(levels) for name, levels in seen.items()}
    return terms
