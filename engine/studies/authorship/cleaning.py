"""Finding the code to remove from each program of a dataset."""

from functools import lru_cache

from baserate.datasets.dataset import Dataset
from baserate.engine.core.parallel import in_parallel
from baserate.engine.features.cpp.lexer import TokenizedSource
from baserate.engine.features.cpp.remover import find_unused
from baserate.engine.features.cpp.spans import Span
from baserate.engine.storage.study_cache import StudyCache
from baserate.engine.studies.authorship.study import BARE, REMOVALS

_cache = StudyCache("baserate.engine.studies.authorship")


@lru_cache(maxsize=2)
def removals(dataset: Dataset, remove: str) -> list[list[Span]]:
    """Return the spans to remove from each program, for one value of the `remove` option."""
    programs = dataset.table["code"].to_list()
    stored = _cache.memoize(
        ("unused", dataset.fingerprint), lambda: in_parallel(find_unused, programs, "finding unused code")
    )
    unused = [[Span(*span) for span in spans] for spans in stored]
    if remove == BARE:
        return list(map(_with_comments_and_directives, programs, unused, strict=True))
    return [[span for span in spans if span.kind in REMOVALS[remove]] for spans in unused]


def _with_comments_and_directives(code: str, unused: list[Span]) -> list[Span]:
    """Add every comment and preprocessor directive to the unused spans, and drop spans that overlap an earlier one."""
    lexed = TokenizedSource(code)
    extra = [Span(comment.start, comment.end, "comment") for comment in lexed.comments]
    extra += [Span(directive.start, directive.end, "directive") for directive in lexed.directives]
    spans: list[Span] = []
    for span in sorted([*unused, *extra], key=lambda span: (span.start, -span.end)):
        if not spans or span.start >= spans[-1].end:
            spans.append(span)
    return spans
