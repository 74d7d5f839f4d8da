"""Which #include lines a program can do without."""

from baserate.engine.features.cpp.library import BRINGS, C_NAMES, DECLARES, EVERYTHING
from baserate.engine.features.cpp.tokens import KEYWORDS, Directive

# Members turn up without their dot in macros such as `#define pb push_back`.
_NEED_NO_HEADER = (KEYWORDS - {"typeid"}) | {"std", "first", "second", "push_back", "emplace_back", "pop_back"}
_FROM_THE_COMPILER = ("__builtin_", "__int128", "__typeof", "__attribute", "__func__", "__LINE__", "__FILE__")


def header_of(include: Directive) -> str:
    name = include.subject.strip('<>"')
    return C_NAMES.get(name, name)


def is_foreign(include: Directive) -> bool:
    """Not a standard header that we know, so it may use whatever stands above it."""
    return header_of(include) not in DECLARES and header_of(include) != EVERYTHING


def spare_headers(includes: list[Directive], used: set[str], own: set[str]) -> list[Directive]:
    """`used` are the words of the code that stays, and `own` those that the program may have declared itself."""
    headers = [header_of(include) for include in includes]
    kept = {header for header in headers if header not in DECLARES or DECLARES[header] & used}
    is_one_branch = len({include.branch for include in includes}) == 1
    certain = [header_of(include) for include in includes if is_one_branch or not include.branch]
    if EVERYTHING not in certain:
        for word in sorted(used.difference(*(DECLARES.get(header, ()) for header in certain))):
            if bringers := [header for header in certain if word in BRINGS.get(header, ())]:
                kept.add(next((header for header in bringers if header in kept), bringers[0]))
            elif word not in own and not _needs_no_header(word):
                return []  # some header supplies it, and there is no telling which
    return [include for include, header in zip(includes, headers, strict=True) if header not in kept]


def _needs_no_header(word: str) -> bool:
    return word in _NEED_NO_HEADER or word.startswith(_FROM_THE_COMPILER)
