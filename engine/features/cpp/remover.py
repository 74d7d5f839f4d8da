"""Unused code: whatever `main` does not reach through the names that it mentions.

Names are matched as text, without types or overloads, which errs towards keeping.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from baserate.engine.features.cpp.candidates import Cutter, Piece
from baserate.engine.features.cpp.lexer import Directive, Token, TokenizedSource
from baserate.engine.features.cpp.library import MEMBERS, is_foreign, spare_headers
from baserate.engine.features.cpp.reachability import ANYTHING, Mention, Reach
from baserate.engine.features.cpp.side_effects import Effects
from baserate.engine.features.cpp.spans import Span
from baserate.engine.features.cpp.syntax import parse

_ASSEMBLY = ("asm", "__asm", "__asm__")
_SPLIT_WORD = re.compile(r"\w\\\n\w")


def find_unused(code: str) -> list[Span]:
    """In order, and apart. Empty if the program has no `main` or its brackets do not pair up."""
    lexed = TokenizedSource(code)
    if lexed.partners is None or any(_SPLIT_WORD.match(code, token.end - 1) for token in lexed.code):
        return []
    root = parse(lexed)
    effects = Effects(lexed, root)
    if "main" not in effects.functions:
        return []
    includes = [directive for directive in lexed.directives if directive.verb == "include"]
    # The program's own headers are not at hand, and may use anything above them.
    sealed = max((each.start for each in includes if is_foreign(each) and each.subject[:1] != "<"), default=-1)
    pieces = [*Cutter(lexed, root, effects).pieces(), *_macro_pieces(lexed, includes)]
    reach = Reach([piece for piece in pieces if piece.start > sealed], list(_mentions(lexed)))

    used = {mention.word for mention in reach.updated if mention.manner in ("plain", "macro")}
    own = effects.declared | _declared_by_macros(lexed)
    tested = {mention.word for mention in reach.updated if mention.manner == "directive"}
    spare = [] if reach.hears_anything else spare_headers(includes, used | tested, own | (tested - used))
    headers = [Span(include.start, include.end, "header") for include in spare if include.start > sealed]
    return sorted([*reach.unused(), *headers])


def _macro_pieces(lexed: TokenizedSource, includes: list[Directive]) -> Iterator[Piece]:
    last_include = max((include.start for include in includes), default=-1)
    last_foreign = max((include.start for include in includes if is_foreign(include)), default=-1)
    for directive in lexed.directives:
        if directive.verb in ("define", "undef"):
            name = directive.subject
            is_switch = name.startswith("_") or name == "NDEBUG" or (name.isupper() and directive.start < last_foreign)
            if not (is_switch and directive.start < last_include):  # headers read these
                yield Piece("macro", directive.start, directive.end, {name})


def _mentions(lexed: TokenizedSource) -> Iterator[Mention]:
    for index, token in enumerate(lexed.code):
        if token.text in _ASSEMBLY:
            yield Mention(ANYTHING, token.start, "pattern")
        elif token.kind == "word":
            yield Mention(token.text, token.start, "member" if _is_member(lexed.code, index) else "plain")
        elif token.text == "{" and lexed.text_at(index - 1) == ":":  # for (int x : {1, 2})
            yield Mention("initializer_list", token.start, "plain")
    for directive in lexed.directives:
        if directive.verb == "define":
            yield from _macro_mentions(directive)
        elif directive.verb != "include" or directive.subject[:1] not in '<"':
            yield from (
                Mention(each.text, each.start, "directive") for each in directive.tokens[2:] if each.kind == "word"
            )


def _is_member(tokens: list[Token], index: int) -> bool:
    sign = tokens[index - 1].text if index else ""
    return sign in (".", "->") or (sign == "::" and tokens[index].text in MEMBERS)


def _macro_mentions(macro: Directive) -> Iterator[Mention]:
    pattern, body = "", macro.body
    for index, token in enumerate(body):
        if token.kind not in ("word", "number"):
            pattern = pattern if token.text == "##" else ""
            continue
        is_parameter = token.text in macro.parameters
        part = ANYTHING if is_parameter else re.escape(token.text)
        if index + 1 < len(body) and body[index + 1].text == "##":
            pattern += part
        elif pattern or token.text in _ASSEMBLY:
            yield Mention(re.sub(r"(\.\*)+", ANYTHING, pattern + part) if pattern else ANYTHING, token.start, "pattern")
            pattern = ""
        elif token.kind == "word" and not is_parameter:
            yield Mention(token.text, token.start, "member" if _is_member(body, index) else "macro")


def _declared_by_macros(lexed: TokenizedSource) -> set[str]:
    """Variables that macros may declare, as `rep(i, n)` and `#define TESTS for (int t = 0; ...)` do."""
    names, text_at = {macro.subject for macro in lexed.macros}, lexed.text_at
    found = set()
    for index, token in enumerate(lexed.code):
        if token.text in names and text_at(index + 1) == "(" and text_at(index + 3) in (",", ")"):
            found.add(text_at(index + 2))
    for macro in lexed.macros:
        for left, right in pairwise(token.text for token in macro.body):
            if right == "=" or left in ("int", "long", "auto"):
                found.add(left if right == "=" else right)
    return found
