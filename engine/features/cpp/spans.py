"""Spans of unused code, and their removal. Imports no parser, so it is cheap to import."""

import re
from typing import NamedTuple

KINDS = {
    "function": "functions and methods",
    "global": "global variables and constants",
    "local": "local variables",
    "alias": "typedefs and using-declarations",
    "record": "structs, classes, unions and enums",
    "macro": "macros",
    "header": "headers",
}
_REST_OF_LINE = re.compile(r"[ \t]*(//[^\n\\]*)?(\n|\Z)")


class Span(NamedTuple):
    start: int  # in characters
    end: int
    kind: str  # one of KINDS


def remove_spans(code: str, spans: list[Span]) -> str:
    """Return `code` with the spans removed. A line left blank, or with only a comment, is removed too."""
    kept, position, line = [], 0, ""
    for span in spans:
        before, newline, line = (line + code[position : span.start]).rpartition("\n")
        kept.append(before + newline)
        position = span.end
        if not line.strip() and (rest := _REST_OF_LINE.match(code, position)):
            position, line = rest.end(), ""
    return "".join(kept) + line + code[position:]
