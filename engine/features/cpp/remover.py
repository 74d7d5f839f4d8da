"""Find unused code: whatever `main` does not reach through the names that it mentions.

Names are matched as text, without resolving types or overloads, so the analysis errs towards keeping code.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from baserate.engine.features.cpp.candidates import Candidate, CandidateFinder
from baserate.engine.features.cpp.lexer import Directive, Token, TokenizedSource
from baserate.engine.features.cpp.library import MEMBERS, is_unknown_header, unused_headers
from baserate.engine.features.cpp.reachability import ANY_NAME, Mention, Reachability
from baserate.engine.features.cpp.side_effects import Effects
from baserate.engine.features.cpp.spans import Span
from baserate.engine.features.cpp.syntax import parse

_ASSEMBLY = ("asm", "__asm", "__asm__")
_SPLIT_WORD = re.compile(r"\w\\\n\w")  # a word continued on the next line with a backslash


def find_unused(code: str) -> list[Span]:
    """Return the sorted, non-overlapping spans of unused code. Empty without a `main`, or with unbalanced brackets."""
    lexed = TokenizedSource(code)
    if lexed.bracket_pairs is None or any(_SPLIT_WORD.match(code, token.end - 1) for token in lexed.code):
        return []
    root = parse(lexed)
    effects = Effects(lexed, root)
    if "main" not in effects.functions:
        return []
    includes = [directive for directive in lexed.directives if directive.keyword == "include"]
    # The program's own headers are not available and may use anything before them, so keep all of that.
    keep_until = max((each.start for each in includes if is_unknown_header(each) and each.name[:1] != "<"), default=-1)
    candidates = [*CandidateFinder(lexed, root, effects).candidates(), *_macro_candidates(lexed, includes)]
    candidates = [candidate for candidate in candidates if candidate.start > keep_until]
    reach = Reachability(candidates, list(_mentions(lexed)))

    used = {mention.word for mention in reach.used_mentions if mention.context in ("plain", "macro")}
    declared = effects.declared | _declared_by_macros(lexed)
    tested = {mention.word for mention in reach.used_mentions if mention.context == "directive"}
    removable = [] if reach.may_use_any_name else unused_headers(includes, used | tested, declared | (tested - used))
    headers = [Span(include.start, include.end, "header") for include in removable if include.start > keep_until]
    return sorted([*reach.unused(), *headers])


def _macro_candidates(lexed: TokenizedSource, includes: list[Directive]) -> Iterator[Candidate]:
    """Yield each #define and #undef, except those that may configure a header included later, such as NDEBUG."""
    last_include = max((include.start for include in includes), default=-1)
    last_unknown = max((include.start for include in includes if is_unknown_header(include)), default=-1)
    for directive in lexed.directives:
        if directive.keyword in ("define", "undef"):
            name = directive.name
            may_configure_header = (
                name.startswith("_") or name == "NDEBUG" or (name.isupper() and directive.start < last_unknown)
            )
            if not (may_configure_header and directive.start < last_include):
                yield Candidate("macro", directive.start, directive.end, {name})


def _mentions(lexed: TokenizedSource) -> Iterator[Mention]:
    for index, token in enumerate(lexed.code):
        if token.text in _ASSEMBLY:
            yield Mention(ANY_NAME, token.start, "pattern")
        elif token.kind == "word":
            yield Mention(token.text, token.start, "member" if _is_member(lexed.code, index) else "plain")
        elif token.text == "{" and lexed.text_at(index - 1) == ":":  # for (int x : {1, 2})
            yield Mention("initializer_list", token.start, "plain")
    for directive in lexed.directives:
        if directive.keyword == "define":
            yield from _macro_mentions(directive)
        elif directive.keyword != "include" or directive.name[:1] not in '<"':
            yield from (
                Mention(each.text, each.start, "directive") for each in directive.tokens[2:] if each.kind == "word"
            )


def _is_member(tokens: list[Token], index: int) -> bool:
    previous = tokens[index - 1].text if index else ""
    return previous in (".", "->") or (previous == "::" and tokens[index].text in MEMBERS)


def _macro_mentions(macro: Directive) -> Iterator[Mention]:
    """Yield the names in a macro's body. A name built with ## becomes a pattern, in which parameters match anything."""
    pattern, body = "", macro.body
    for index, token in enumerate(body):
        if token.kind not in ("word", "number"):
            pattern = pattern if token.text == "##" else ""
            continue
        is_parameter = token.text in macro.parameters
        part = ANY_NAME if is_parameter else re.escape(token.text)
        if index + 1 < len(body) and body[index + 1].text == "##":
            pattern += part
        elif pattern or token.text in _ASSEMBLY:
            yield Mention(re.sub(r"(\.\*)+", ANY_NAME, pattern + part) if pattern else ANY_NAME, token.start, "pattern")
            pattern = ""
        elif token.kind == "word" and not is_parameter:
            yield Mention(token.text, token.start, "member" if _is_member(body, index) else "macro")


def _declared_by_macros(lexed: TokenizedSource) -> set[str]:
    """Return the variables that macros may declare, as in `rep(i, n)` or `#define TESTS for (int t = 0; ...)`."""
    names, text_at = {macro.name for macro in lexed.macros}, lexed.text_at
    found = set()
    for index, token in enumerate(lexed.code):
        if token.text in names and text_at(index + 1) == "(" and text_at(index + 3) in (",", ")"):
            found.add(text_at(index + 2))
    for macro in lexed.macros:
        for left, right in pairwise(token.text for token in macro.body):
            if right == "=" or left in ("int", "long", "auto"):
                found.add(left if right == "=" else right)
    return found
