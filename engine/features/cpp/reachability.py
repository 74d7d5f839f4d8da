"""Which pieces of a program `main` reaches."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from baserate.engine.features.cpp.candidates import Piece
from baserate.engine.features.cpp.spans import Span

ANYTHING = ".*"


class Mention(NamedTuple):
    word: str
    start: int
    # plain, member (after a dot), macro (in the body of one), directive, or pattern (pasted together by a macro)
    manner: str


class Reach:
    """A piece is used once the piece around it is, and used code mentions one of its names."""

    def __init__(self, pieces: list[Piece], mentions: list[Mention]) -> None:
        self._inside: defaultdict[Piece | None, list[Piece]] = defaultdict(list)
        self._said_by: defaultdict[Piece | None, list[tuple[Mention, list[Piece]]]] = defaultdict(list)
        self._around: dict[Piece, Piece | None] = {}
        self._waiting: defaultdict[str, list[Piece]] = defaultdict(list)
        self._named: set[Piece] = set()
        self._used: set[Piece | None] = {None}  # None stands for all that is no piece
        self._pending: list[Piece | None] = [None]
        self._followed: set[tuple[str, str]] = set()
        self.updated: list[Mention] = []
        self._arrange(sorted(pieces, key=lambda piece: (piece.start, -piece.end)), mentions)
        self._follow(Mention("main", 0, "plain"))
        while self._pending:
            for mention, locals_named in self._said_by[self._pending.pop()]:
                self.updated.append(mention)
                self._name(locals_named)
                self._follow(mention)

    @property
    def hears_anything(self) -> bool:
        return (ANYTHING, "pattern") in self._followed

    def _arrange(self, pieces: list[Piece], mentions: list[Mention]) -> None:
        """Nest the pieces, and give each mention to the innermost, with the local names then in scope."""
        events: list[Piece | Mention] = [*pieces, *mentions]
        opened: list[Piece] = []
        in_scope: defaultdict[str, list[Piece]] = defaultdict(list)

        def visible(name: str) -> list[Piece]:
            stack = in_scope[name]
            while stack and (stack[-1].scope_end or 0) <= position:
                stack.pop()
            return stack

        for event in sorted(events, key=lambda event: event.start):
            position = event.start
            while opened and opened[-1].end <= position:
                opened.pop()
            owner = opened[-1] if opened else None
            if isinstance(event, Piece):
                self._inside[owner].append(event)
                self._around[event] = owner
                opened.append(event)
                for name in event.names:
                    self._waiting[name].append(event)
                    if event.scope_end:
                        visible(name).append(event)
            else:
                self._said_by[owner].append((event, [] if event.manner == "member" else visible(event.word).copy()))

    def _follow(self, mention: Mention) -> None:
        word, _, manner = mention
        if (word, manner) in self._followed:
            return
        self._followed.add((word, manner))
        if manner == "pattern":
            self._name(
                [piece for name, pieces in self._waiting.items() if re.fullmatch(word, name) for piece in pieces]
            )
        else:
            # A macro's words mean whatever they mean where it is used.
            self._name(
                [
                    piece
                    for piece in self._waiting.get(word, ())
                    if manner in ("macro", "directive") or not piece.scope_end
                ]
            )

    def _name(self, pieces: list[Piece]) -> None:
        self._named.update(pieces)
        waking = list(pieces)
        while waking:
            piece = waking.pop()
            if piece not in self._used and piece in self._named and self._around[piece] in self._used:
                self._used.add(piece)
                self._pending.append(piece)
                waking += self._inside[piece]

    def unused(self) -> Iterator[Span]:
        for owner in self._used:
            parts = owner.parts if owner else []
            yield from self._unused_parts(parts)
            for piece in set(self._inside[owner]) - self._used - set(parts):
                yield Span(piece.start, piece.end, piece.kind)

    def _unused_parts(self, parts: list[Piece]) -> Iterator[Span]:
        """Each takes a comma with it: the one after it, or past the last that stays, the one before."""
        last = max((index for index, part in enumerate(parts) if part in self._used), default=-1)
        for index, part in enumerate(parts):
            if part not in self._used and last >= 0:
                ends = (part.start, parts[index + 1].start) if index < last else (parts[index - 1].end, part.end)
                yield Span(*ends, part.kind)
