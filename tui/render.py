"""Renders views as Rich text, for both the app and the commands. Markup and control codes in data have no effect."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace

from rich.cells import cell_len
from rich.text import Text

from baserate.engine.views.values import Cell, Column, Passage, Table, strip_controls
from baserate.tui.theme import has_few_colours

_MAX_CELL_WIDTH = 80
_MIN_WRAPPED_WIDTH, _MAX_WRAPPED_LENGTH = 28, 2_000
_NARROWEST_WRAPPED_WIDTH = 16  # a wrapping column shrinks to this before any cell is shortened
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


def wrapped_cell(cell: Cell, width: int) -> list[Text]:
    lines = textwrap.wrap(cell.text[:_MAX_WRAPPED_LENGTH], width, break_on_hyphens=False) or [""]
    return [one_line(line, _style(cell), width) for line in lines]


def tile_text(cell: Cell, width: int, height: int, left: bool) -> Text:
    """Return a cell that fills a block. A tall one leaves its last line blank, to set it off from the next."""
    filled = height - 1 if height > 2 else height
    lines = [Text(" " * width, _style(cell) if cell.shade else "") for _ in range(filled)]
    middle = lines[(filled - 1) // 2] = one_line(cell.text, _style(cell), width)
    middle.align("left" if left else "center", width)
    return Text("\n", no_wrap=True, end="").join(lines)


def fit_table(table: Table, width: int, *, has_long_texts: bool = False) -> tuple[Table, dict[int, int]]:
    """Return the table with the texts that fit, and the width of each column to show, by its index.

    Empty columns go first. Then titles get short, optional columns go, and cells get shorter. A wrapping last column
    takes the rest.
    """
    gap = 2 if table.padded else 0

    def spare(widths: dict[int, int]) -> int:
        return width - sum(widths.values()) - gap * len(widths)

    forms = [lambda cell: cell.text, lambda cell: cell.short_text or cell.text]
    for text_of in [lambda cell: cell.long_text or cell.text, *forms] if has_long_texts else forms:
        columns, widths = table.columns, _widths(table, table.columns, text_of)
        if spare(widths) < 0:
            columns = [replace(column, title=column.short_title or column.title) for column in columns]
            widths = _widths(table, columns, text_of)
        for index in sorted(widths, key=lambda index: -table.columns[index].optional):
            if columns[index].optional and spare(widths) < 0:
                del widths[index]
        can_shrink = text_of is forms[0] and columns and columns[-1].wraps
        if spare(widths) >= (min(_NARROWEST_WRAPPED_WIDTH - widths.get(len(columns) - 1, 0), 0) if can_shrink else 0):
            break
    if columns and columns[-1].wraps and len(columns) - 1 in widths:
        widths[len(columns) - 1] = max(10, widths[len(columns) - 1] + spare(widths))
    rows = [
        [cell if text_of(cell) is cell.text else replace(cell, text=text_of(cell)) for cell in row]
        for row in table.rows
    ]
    return replace(table, columns=columns, rows=rows), widths


def _widths(table: Table, columns: Sequence[Column], text_of: Callable[[Cell], str]) -> dict[int, int]:
    """Return the width of each column that is not empty. One that wraps needs only so much."""
    widths = {}
    for index, column in enumerate(columns):
        widest = max([cell_len(column.title), *(cell_len(text_of(row[index])) for row in table.rows)])
        if widest:
            limit = _MIN_WRAPPED_WIDTH if column.wraps else _MAX_CELL_WIDTH
            widths[index] = widest if column.is_drawing else min(widest, limit)
    return widths


def table_text(table: Table, width: int, *, has_long_texts: bool = False) -> Text:
    """Render a table. If even its shortest form is too wide, the columns move closer."""
    table, widths = fit_table(table, width + 2, has_long_texts=has_long_texts)  # the last column needs no gap after it
    gap, wraps = "  " if table.padded else "", table.columns[-1].wraps and len(table.columns) - 1 in widths
    if gap and sum(widths.values()) + 2 * (len(widths) - 1) > width and not wraps:
        gap = " "
    heading = [Cell(column.title, tone="dim") for column in table.columns]
    lines = []
    for row in (heading, *table.rows) if any(cell.text for cell in heading) else table.rows:
        cells = [cell_text(row[index], size, table.columns[index].left) for index, size in widths.items()]
        more: list[Text] = []
        if wraps:
            *other_widths, last_width = widths.values()
            cells[-1], *more = wrapped_cell(row[-1], last_width)
            more = [Text(" " * (sum(other_widths) + len(gap) * len(other_widths))) + line for line in more]
        lines += [Text(gap).join(cells), *more]
    for line in lines:
        line.rstrip()
    return Text("\n", no_wrap=True, overflow="ellipsis").join(lines)


def notes_text(notes: Sequence[str], style: str = "") -> Text:
    return Text("\n").join(plain(note, style) for note in notes)
