"""A C++ lexer that separates code, comments and preprocessor directives."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Node


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


KEYWORDS = word_set(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class
    co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default
    delete do double dynamic_cast else enum explicit export extern false final float for friend goto if inline int long
    mutable namespace new noexcept not not_eq nullptr operator or or_eq override private protected public register
    reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while
    xor xor_eq"""
)
_TOKEN = re.compile(
    r"""(?=[^ \t])(?:(?P<comment>//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z))
    |(?P<string>(?:u8|[uUL])?(?:R"(?P<delimiter>[^\s()\\]{0,16})\(.*?(?:\)(?P=delimiter)"|\Z)
        |"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?))
    |(?P<number>\.?\d(?:[eEpP][+-]|'\w|[\w.])*)
    |(?P<word>[\w$]+)
    |(?P<splice>\\[ \t]*\n)
    |(?P<newline>\n)
    |(?P<punctuation>\#\#|::|->|\+\+|--|&&|\|\||\.\.\.|<<=|>>=|[-+*/%&|^<>=!]=|\S))""",
    re.VERBOSE | re.DOTALL,
)
_CLOSER = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    kind: str  # comment, string (or character literal), number, word or punctuation
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def words_of(tokens: list[Token]) -> set[str]:
    return {token.text for token in tokens if token.kind == "word"}


@dataclass(frozen=True)
class Directive:
    """One preprocessor line."""

    tokens: list[Token]  # starting with the #
    branch: int  # the id of the #if or #else branch that contains it; 0 outside any conditional

    @property
    def start(self) -> int:
        return self.tokens[0].start

    @property
    def end(self) -> int:
        return self.tokens[-1].end

    @property
    def keyword(self) -> str:
        """The word after the #, such as "define" or "include"."""
        return self.tokens[1].text if len(self.tokens) > 1 else ""

    @property
    def name(self) -> str:
        """The macro's name, or the header's name with its brackets or quotes."""
        return "".join(token.text for token in self.tokens[2 : None if self.keyword == "include" else 3])

    @property
    def depth_change(self) -> int:
        """1 if it opens a conditional (#if, #ifdef, #ifndef), -1 if it closes one, and otherwise 0."""
        if self.keyword.startswith("if"):
            return 1
        return -1 if self.keyword == "endif" else 0

    @cached_property
    def _body_start(self) -> int:
        texts = [token.text for token in self.tokens]
        takes_arguments = texts[3:4] == ["("] and self.tokens[3].start == self.tokens[2].end and ")" in texts
        return texts.index(")") + 1 if takes_arguments else 3

    @property
    def takes_arguments(self) -> bool:
        return self._body_start > 3

    @cached_property
    def parameters(self) -> set[str]:
        return words_of(self.tokens[3 : self._body_start]) | {"__VA_ARGS__"}

    @property
    def body(self) -> list[Token]:
        return self.tokens[self._body_start :]


class TokenizedSource:
    """The tokens of a program. Positions are character offsets into `text`; indices refer to `code`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.code: list[Token] = []
        self.comments: list[Token] = []
        self.directives: list[Directive] = []
        target, at_line_start, depth, branch = self.code, True, 0, 0
        for match in _TOKEN.finditer(text + "\n"):
            kind, (start, end) = match.lastgroup or "", match.span()
            if kind == "newline":
                if target is not self.code:
                    directive = Directive(target, branch if depth else 0)
                    self.directives.append(directive)
                    if directive.keyword.startswith(("if", "el", "endif")):
                        branch += 1
                    depth += directive.depth_change
                target, at_line_start = self.code, True
            elif kind == "comment":
                self.comments.append(Token(kind, text[start:end], start))
            elif kind != "splice":
                if at_line_start and match[0] == "#":
                    target = []
                target.append(Token(kind, text[start:end], start))
                at_line_start = False
        self._starts = [token.start for token in self.code]
        self._directive_starts = [directive.start for directive in self.directives]

    def index_at(self, position: int) -> int:
        """Return the index of the first code token that starts at or after `position`."""
        return bisect_left(self._starts, position)

    def between(self, start: int, end: int) -> list[Token]:
        return self.code[self.index_at(start) : self.index_at(end)]

    def tokens_of(self, node: Node | None) -> list[Token]:
        return self.between(node.start_byte, node.end_byte) if node else []

    def directives_between(self, start: int, end: int) -> list[Directive]:
        return self.directives[bisect_left(self._directive_starts, start) : bisect_left(self._directive_starts, end)]

    def text_at(self, index: int) -> str:
        return self.code[index].text if 0 <= index < len(self.code) else ""

    @cached_property
    def macros(self) -> list[Directive]:
        return [directive for directive in self.directives if directive.keyword == "define" and directive.name]

    @cached_property
    def bracket_pairs(self) -> dict[int, int] | None:
        """Maps the index of each opening bracket to that of its closing one. None if they are unbalanced."""
        pairs, opened = {}, []
        for index, token in enumerate(self.code):
            if token.text in _CLOSER:
                opened.append(index)
            elif token.text in (")", "]", "}"):
                if not opened or _CLOSER[self.code[opened[-1]].text] != token.text:
                    return None
                pairs[opened.pop()] = index
        return None if opened else pairs
