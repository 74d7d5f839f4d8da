"""The theme, and detection of the terminal's colour and Unicode support. Light to import."""

import os
import re
import sys
from dataclasses import dataclass

THEMES = ("dark", "light")
# An ASCII replacement of the same width for each symbol that the app draws, for fonts without braille.
_ASCII_REPLACEMENTS = {
    "#": "█▓▉▊▋▌▐▀▄■▆▇",
    "=": "▒▅═━",
    ".": "░·▁…▍▎▏",
    "-": "─–−▂▔╌╸╺╴╶",
    ":": "┊▃",
    "|": "│┃║▕",
    "+": "┼┤├┬┴┌┐└┘╭╮╰╯±†‡§┏┓┗┛",
    ">": "≥→▸▶»",
    "<": "≤←◀⏎",
    "v": "↓▼",
    "^": "↑▲",
    "*": "●" + "".join(map(chr, range(0x2801, 0x2900))),
    "o": "•",
    "x": "×",
    "?": "\ufffd",
    " ": "\u2800\xa0",
}
TO_ASCII = str.maketrans({symbol: plain for plain, symbols in _ASCII_REPLACEMENTS.items() for symbol in symbols})


def has_few_colours() -> bool:
    """Return whether the terminal has at most 16 colours.

    Textual's blended colours become white on cyan there, so the app uses the terminal's own palette instead.
    """
    has_many_colours = os.environ.get("COLORTERM") in ("truecolor", "24bit") or re.search(
        "256|kitty|direct", os.environ.get("TERM", "256")
    )
    return bool(os.environ.get("NO_COLOR")) or not has_many_colours


def wants_ascii() -> bool:
    """Return whether BASERATE_ASCII is set, or stdout cannot encode Unicode."""
    return os.environ.get("BASERATE_ASCII", "0") not in ("", "0") or "utf" not in (sys.stdout.encoding or "utf").lower()


@dataclass(frozen=True)
class Theme:
    name: str = "dark"
    ascii: bool = False
