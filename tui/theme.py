"""How the app looks on this terminal. Light to import."""

import os
import re
import sys
from dataclasses import dataclass

THEMES = ("dark", "light")
# Our own symbols in ASCII, for fonts without braille. Each keeps its width.
_LOOKALIKES = {
    "#": "█▓▉▊▋▌▐▀▄■▆▇",
    "=": "▒▅═━",
    ".": "░·▁…▍▎▏",
    "-": "─–−▂▔╌╸╺╴╶",
    ":": "┊▃",
    "|": "│┃║▕",
    "+": "┼┤├┬┴┌┐└┘╭╮╰╯±†┏┓┗┛",
    ">": "≥→▸▶",
    "<": "≤←◀⏎",
    "v": "↓▼",
    "^": "↑▲",
    "*": "●" + "".join(map(chr, range(0x2801, 0x2900))),
    "o": "•",
    "x": "×",
    "?": "\ufffd",
    " ": "\u2800\xa0",
}
PLAIN = str.maketrans({symbol: plain for plain, symbols in _LOOKALIKES.items() for symbol in symbols})


def has_few_colours() -> bool:
    """Sixteen or none. Blends of true colours turn into white on cyan there, so the terminal's own are used."""
    is_rich = os.environ.get("COLORTERM") in ("truecolor", "24bit") or re.search(
        "256|kitty|direct", os.environ.get("TERM", "256")
    )
    return bool(os.environ.get("NO_COLOR")) or not is_rich


def wants_ascii() -> bool:
    return os.environ.get("BASERATE_ASCII", "0") not in ("", "0") or "utf" not in (sys.stdout.encoding or "utf").lower()


@dataclass(frozen=True)
class Theme:
    name: str = "dark"
    ascii: bool = False
