"""C++ text cut into tokens, with the preprocessor's lines set apart from the code."""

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
    |(?P<text>(?:u8|[uUL])?(?:R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z)
        |"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?))
    |(?P<number>\.?\d(?:[eEpP][+-]|'\w|[\w.])*)
    |(?P<word>[\w$]+)
    |(?P<splice>\\[ \t]*\n)
    |(?P<newline>\n)
    |(?P<sign>\#\#|::|->|\+\+|--|&&|\|\||\.\.\.|<<=|>>=|[-+*/%&|^<>=!]=|\S))""",
    re.VERBOSE | re.DOTALL,
)
_CLOSER = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    kind: str  # comment, text, number, word or sign
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def words_of(tokens: list[Token]) -> set[str]:
    return {token.text for token in tokens if token.kind == "word"}


@dataclass(frozen=True)
class Directive:
    tokens: list[Token]  # from the # on
    branch: int  # which stretch between #if, #else and #endif it stands in; 0 outside them all

    @property
    def start(self) -> int:
        return self.tokens[0].start

    @property
    def end(self) -> int:
        return self.tokens[-1].end

    @property
    def verb(self) -> str:
        return self.tokens[1].text if len(self.tokens) > 1 else ""

    @property
    def subject(self) -> str:
        """A macro's name, or a header's with its brackets or quotes."""
        return "".join(token.text for token in self.tokens[2 : None if self.verb == "include" else 3])

    @cached_property
    def _body_at(self) -> int:
        texts = [token.text for token in self.tokens]
        takes_arguments = texts[3:4] == ["("] and self.tokens[3].start == self.tokens[2].end and ")" in texts
        return texts.index(")") + 1 if takes_arguments else 3

    @property
    def takes_arguments(self) -> bool:
        return self._body_at > 3

    @cached_property
    def parameters(self) -> set[str]:
        return words_of(self.tokens[3 : self._body_at]) | {"__VA_ARGS__"}

    @property
    def body(self) -> list[Token]:
        return self.tokens[self._body_at :]


class TokenizedSource:
    def __init__(self, text: str) -> None:
        self.text = text
        self.code: list[Token] = []
        self.comments: list[Token] = []
        self.directives: list[Directive] = []
        into, starts_line, open_conditions, branches = self.code, True, 0, 0
        for match in _TOKEN.finditer(text + "\n"):
            kind, (start, end) = match.lastgroup or "", match.span()
            if kind == "newline":
                if into is not self.code:
                    self.directives.append(directive := Directive(into, branches if open_conditions else 0))
                    branches += directive.verb.startswith(("if", "el", "endif"))
                    open_conditions += directive.verb.startswith("if") - (directive.verb == "endif")
                into, starts_line = self.code, True
            elif kind == "comment":
                self.comments.append(Token(kind, text[start:end], start))
            elif kind != "splice":
                if starts_line and match[0] == "#":
                    into = []
                into.append(Token(kind, text[start:end], start))
                starts_line = False
        self._starts = [token.start for token in self.code]
        self._directive_starts = [directive.start for directive in self.directives]

    def index_at(self, position: int) -> int:
        """Of the first token of code that starts there or later."""
        return bisect_left(self._starts, position)

    def between(self, start: int, end: int) -> list[Token]:
        return self.code[self.index_at(start) : self.index_at(end)]

    def under(self, node: Node | None) -> list[Token]:
        return self.between(node.start_byte, node.end_byte) if node else []

    def directives_between(self, start: int, end: int) -> list[Directive]:
        return self.directives[bisect_left(self._directive_starts, start) : bisect_left(self._directive_starts, end)]

    def text_at(self, index: int) -> str:
        return self.code[index].text if 0 <= index < len(self.code) else ""

    @cached_property
    def macros(self) -> list[Directive]:
        return [directive for directive in self.directives if directive.verb == "define" and directive.subject]

    @cached_property
    def partners(self) -> dict[int, int] | None:
        """The index of each opening bracket's closing one, or None if they do not pair up."""
        partners, opened = {}, []
        for index, token in enumerate(self.code):
            if token.text in _CLOSER:
                opened.append(index)
            elif token.text in (")", "]", "}"):
                if not opened or _CLOSER[self.code[opened[-1]].text] != token.text:
                    return None
                partners[opened.pop()] = index
        return None if opened else partners
