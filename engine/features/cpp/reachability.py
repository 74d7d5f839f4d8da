"""Find which candidates for removal are reachable from `main`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from baserate.engine.features.cpp.candidates import Candidate
from baserate.engine.features.cpp.spans import Span

ANY_NAME = ".*"


class Mention(NamedTuple):
    """One occurrence of a name.

    Its context is "plain", "member" (after a dot), "macro" (in a macro's body), "directive" (as in #ifdef), or
    "pattern" (a macro builds the name with ##, so `word` is a regular expression).
    """

    word: str
    start: int
    context: str


class Reachability:
    """A candidate is used if the candidate around it is used, and used code mentions one of its names."""

    def __init__(self, candidates: list[Candidate], mentions: list[Mention]) -> None:
        self._children: defaultdict[Candidate | None, list[Candidate]] = defaultdict(list)
        self._mentions_in: defaultdict[Candidate | None, list[tuple[Mention, list[Candidate]]]] = defaultdict(list)
        self._parent: dict[Candidate, Candidate | None] = {}
        self._by_name: defaultdict[str, list[Candidate]] = defaultdict(list)
        self._mentioned: set[Candidate] = set()
        self._used: set[Candidate | None] = {None}  # None stands for the code outside every candidate
        self._pending: list[Candidate | None] = [None]
        self._followed: set[tuple[str, str]] = set()
        self.used_mentions: list[Mention] = []
        self._build_scopes(sorted(candidates, key=lambda candidate: (candidate.start, -candidate.end)), mentions)
        self._follow(Mention("main", 0, "plain"))
        while self._pending:
            for mention, local_matches in self._mentions_in[self._pending.pop()]:
                self.used_mentions.append(mention)
                self._mark_mentioned(local_matches)
                self._follow(mention)

    @property
    def may_use_any_name(self) -> bool:
        """Whether used code has inline assembly, or token pasting that could produce any name."""
        return (ANY_NAME, "pattern") in self._followed

    def _build_scopes(self, candidates: list[Candidate], mentions: list[Mention]) -> None:
        """Nest the candidates, and attach each mention to the innermost one, with the locals it may refer to."""
        events: list[Candidate | Mention] = [*candidates, *mentions]
        enclosing: list[Candidate] = []
        in_scope: defaultdict[str, list[Candidate]] = defaultdict(list)

        def visible(name: str) -> list[Candidate]:
            stack = in_scope[name]
            while stack and (stack[-1].scope_end or 0) <= position:
                stack.pop()
            return stack

        for event in sorted(events, key=lambda event: event.start):
            position = event.start
            while enclosing and enclosing[-1].end <= position:
                enclosing.pop()
            owner = enclosing[-1] if enclosing else None
            if isinstance(event, Candidate):
                self._children[owner].append(event)
                self._parent[event] = owner
                enclosing.append(event)
                for name in event.names:
                    self._by_name[name].append(event)
                    if event.scope_end:
                        visible(name).append(event)
            else:
                local_matches = [] if event.context == "member" else visible(event.word).copy()
                self._mentions_in[owner].append((event, local_matches))

    def _follow(self, mention: Mention) -> None:
        """Mark the candidates that a mention may refer to, wherever in the program it is."""
        word, _, context = mention
        if (word, context) in self._followed:
            return
        self._followed.add((word, context))
        if context == "pattern":
            matches = [each for name, group in self._by_name.items() if re.fullmatch(word, name) for each in group]
        elif context in ("macro", "directive"):
            # A macro can be expanded in any scope, so its words may refer to local names too.
            matches = self._by_name.get(word, [])
        else:
            matches = [candidate for candidate in self._by_name.get(word, ()) if not candidate.scope_end]
        self._mark_mentioned(matches)

    def _mark_mentioned(self, candidates: list[Candidate]) -> None:
        self._mentioned.update(candidates)
        stack = list(candidates)
        while stack:
            candidate = stack.pop()
            if candidate not in self._used and candidate in self._mentioned and self._parent[candidate] in self._used:
                self._used.add(candidate)
                self._pending.append(candidate)
                stack += self._children[candidate]

    def unused(self) -> Iterator[Span]:
        """Yield the spans of the outermost unused candidates."""
        for owner in self._used:
            parts = owner.parts if owner else []
            yield from self._unused_parts(parts)
            for candidate in set(self._children[owner]) - self._used - set(parts):
                yield Span(candidate.start, candidate.end, candidate.kind)

    def _unused_parts(self, parts: list[Candidate]) -> Iterator[Span]:
        """Yield the unused variables of a declaration such as `int a, b;`, each with one comma.

        That is the comma after the variable, or the one before it if no later variable is kept.
        """
        last = max((index for index, part in enumerate(parts) if part in self._used), default=-1)
        for index, part in enumerate(parts):
            if part not in self._used and last >= 0:
                ends = (part.start, parts[index + 1].start) if index < last else (parts[index - 1].end, part.end)
                yield Span(*ends, part.kind)
