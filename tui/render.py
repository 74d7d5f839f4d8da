"""Renders views as Rich text, for both the app and the commands. Markup and control codes in data have no effect."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

from rich.cells import cell_len
from rich.text import Text

from baserate.engine.views.values import Cell, Passage, Table, strip_controls
from baserate.tui.theme import has_few_colours

_MAX_CELL_WIDTH = 80
_TONES = {"": "", "dim": "dim", "strong": "bold", "warn": "yellow"}
# Heat-map shades, weakest first. Each sets text and background, so it is readable on a light or a dark terminal.
_SHADES: dict[str, tuple[str, ...]] = {
    "normal": ("#ffffff on #1d3550", "#ffffff on #1f4e79", "#ffffff on #1f66a8", "#ffffff on #1976d2"),
    "warn": ("#ffffff on #54341a", "#ffffff on #854614", "#ffffff on #b3540c", "#ffffff on #d84315"),
}
if has_few_colours():  # only these colours are readable on both black and white
    _TONES["warn"] = "bold red"
    _SHADES = {"normal": ("", "", *["bright_white on blue"] * 2), "warn": ("bold red", *["bright_white on red"] * 3)}


def plain(text: str, style: str = "") -> Text:
    """Return literal text, with control characters removed and markup not interpreted."""
    return Text(strip_controls(text), style)


def one_line(text: str, style: str = "", max_width: int = _MAX_CELL_WIDTH) -> Text:
    """Like `plain`, but on one line and cut to `max_width` with an ellipsis."""
    line = Text(strip_controls(text[: 2 * max_width].replace("\n", " ")), style, no_wrap=True, end="")
    line.truncate(max_width, overflow="ellipsis")
    return line


def _style(cell: Cell) -> str:
    if not cell.shade:
        return _TONES[cell.tone]
    shades = _SHADES["warn" if cell.tone == "warn" else "normal"]
    level = int(cell.shade**0.5 * len(shades))  # the square root spreads out small values
    return shades[min(level, len(shades) - 1)]


def passage_text(passage: Passage) -> Text:
    return Text.assemble(*(plain(piece.text.replace("\t", "    "), _style(piece)) for piece in passage.pieces))


def cell_text(cell: Cell, width: int, left: bool) -> Text:
    text = one_line(cell.text, _style(cell), width)
    text.align("left" if left else "right", width)
    return text


def fit_columns(table: Table, width: int) -> dict[int, int]:
    """Return the width of each column to show, by column index.

    Empty columns are dropped, and then optional ones until the table fits. A wrapping last column takes the rest.
    """
    gap = 2 if table.padded else 0
    widths: dict[int, int] = {}
    for index, column in enumerate(table.columns):
        widest = max([cell_len(column.title), *(cell_len(row[index].text) for row in table.rows)])
        if widest:
            widths[index] = min(widest, _MAX_CELL_WIDTH)

    def total_width() -> int:
        return sum(widths.values()) + gap * len(widths)

    for index in sorted(widths, key=lambda index: -table.columns[index].optional):
        if table.columns[index].optional and total_width() > width:
            del widths[index]
    if table.columns and table.columns[-1].wraps:
        last = len(table.columns) - 1
        widths[last] = max(10, widths[last] + width - total_width())
    return widths


def table_text(table: Table, width: int) -> Text:
    """Render a table. If it is too wide, cells use their short forms, and then the columns move closer."""
    widths = fit_columns(table, width + 2)  # the last column needs no gap after it

    def is_too_wide() -> bool:
        return sum(widths.values()) + 2 * (len(widths) - 1) > width

    if is_too_wide():
        rows = [
            [replace(cell, text=cell.short_text) if cell.short_text else cell for cell in row] for row in table.rows
        ]
        table = replace(table, rows=rows)
        widths = fit_columns(table, width + 2)
    gap = "  " if table.padded else ""
    if gap and is_too_wide() and not table.columns[-1].wraps:
        gap = " "
    heading = [Cell(column.title, tone="dim") for column in table.columns]
    lines = []
    for row in (heading, *table.rows):
        cells = (cell_text(row[index], size, table.columns[index].left) for index, size in widths.items())
        lines.append(Text(gap).join(cells))
        lines[-1].rstrip()
        if table.columns[-1].wraps:
            *other_widths, last_width = widths.values()
            indent = sum(other_widths) + 2 * len(other_widths)
            first, *rest = textwrap.wrap(row[-1].text, last_width) or [""]
            lines[-1:] = [
                lines[-1][:indent] + plain(first, _style(row[-1])),
                *(plain(" " * indent + more) for more in rest),
            ]
    return Text("\n", no_wrap=True, overflow="ellipsis").join(lines)


def notes_text(notes: Sequence[str], style: str = "") -> Text:
    return Text("\n").join(plain(note, style) for note in notes)
