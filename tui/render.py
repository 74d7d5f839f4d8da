"""Views as Rich text, for the app and the commands alike. Data never becomes markup or a control code."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from baserate.engine.views.values import Axis, Cell, Passage, Plot, Table, strip_controls
from baserate.tui.theme import has_few_colours

_LONGEST_CELL = 80
_TONES = {"": "", "dim": "dim", "strong": "bold", "warn": "yellow"}
# Each shade sets both colours, so it reads on a light or a dark terminal.
_SHADES: dict[str, tuple[str, ...]] = {
    "right": ("#ffffff on #1d3550", "#ffffff on #1f4e79", "#ffffff on #1f66a8", "#ffffff on #1976d2"),
    "wrong": ("#ffffff on #54341a", "#ffffff on #854614", "#ffffff on #b3540c", "#ffffff on #d84315"),
}
# Series differ in their marks as well as their colours: plotext's name, the legend's sample, the colour.
_MARKS = (("braille", "⠒⠒", "cyan"), ("•", "••", "orange"), ("+", "++", "magenta"), ("x", "xx", "green"))
if has_few_colours():  # only these read on both black and white
    _TONES["warn"] = "bold red"
    _SHADES = {"right": ("", "", *["bright_white on blue"] * 2), "wrong": ("bold red", *["bright_white on red"] * 3)}
    _MARKS = (("braille", "⠒⠒", "default"), ("•", "••", "red"), ("+", "++", "magenta"), ("x", "xx", "green"))
MOST_SERIES = len(_MARKS)


def plain(text: str, style: str = "") -> Text:
    return Text(strip_controls(text), style)


def one_line(text: str, style: str = "", longest: int = _LONGEST_CELL) -> Text:
    line = Text(strip_controls(text[: 2 * longest].replace("\n", " ")), style, no_wrap=True, end="")
    line.truncate(longest, overflow="ellipsis")
    return line


def _style(cell: Cell) -> str:
    if cell.shade:
        return _SHADES["wrong" if cell.tone == "warn" else "right"][min(int(cell.shade**0.5 * 4), 3)]
    return _TONES[cell.tone]


def passage_text(passage: Passage) -> Text:
    return Text.assemble(*(plain(piece.text.replace("\t", "    "), _style(piece)) for piece in passage.pieces))


def cell_text(cell: Cell, width: int, left: bool) -> Text:
    text = one_line(cell.text, _style(cell), width)
    text.align("left" if left else "right", width)
    return text


def fitted_columns(table: Table, width: int) -> dict[int, int]:
    """The place and width of each column that there is room for."""
    gap = 2 if table.padded else 0
    widths = {
        place: min(max([cell_len(column.title), *(cell_len(row[place].text) for row in table.rows)]), _LONGEST_CELL)
        for place, column in enumerate(table.columns)
    }
    widths = {place: size for place, size in widths.items() if size}
    for place in sorted(widths, key=lambda place: -table.columns[place].optional):
        if table.columns[place].optional and sum(widths.values()) + gap * len(widths) > width:
            del widths[place]
    if table.columns and table.columns[last := len(table.columns) - 1].wraps:
        widths[last] = max(10, width - sum(widths.values()) + widths[last] - gap * len(widths))
    return widths


def table_text(table: Table, width: int) -> Text:
    widths = fitted_columns(table, width + 2)
    if sum(widths.values()) + 2 * (len(widths) - 1) > width:
        rows = [
            [replace(cell, text=cell.short_text) if cell.short_text else cell for cell in row] for row in table.rows
        ]
        table = replace(table, rows=rows)
        widths = fitted_columns(table, width + 2)
    heading = [Cell(column.title, tone="dim") for column in table.columns]
    lines = []
    for row in (heading, *table.rows):
        cells = (cell_text(row[place], size, table.columns[place].left) for place, size in widths.items())
        lines.append(Text("  " if table.padded else "").join(cells))
        lines[-1].rstrip()
        if table.columns[-1].wraps:
            *before, room = widths.values()
            indent = sum(before) + 2 * len(before)
            first, *rest = textwrap.wrap(row[-1].text, room) or [""]
            lines[-1:] = [
                lines[-1][:indent] + plain(first, _style(row[-1])),
                *(plain(" " * indent + more) for more in rest),
            ]
    return Text("\n", no_wrap=True, overflow="ellipsis").join(lines)


def notes_text(notes: Sequence[str], style: str = "") -> Text:
    return Text("\n").join(plain(note, style) for note in notes)


def plot_text(plot: Plot, width: int, height: int) -> Text:
    if not plot.series:
        return notes_text(plot.notes, "dim")
    legend = _legend(plot, width)
    if width < 20 or height - len(legend) < 5:
        return plain("Too small for the plot. Press z for more room.", "dim")
    import plotext

    plotext.terminal.limit(False, False)
    figure = plotext.figure.clear()
    figure.theme("colorless")
    figure.plot_size(width, height - len(legend))
    figure.axes(False, side=1)
    _rule(figure.ruler("x"), plot.x, room=width // 7)
    _rule(figure.ruler("y"), plot.y, room=(height - len(legend) - 1) // 2)
    if plot.cursor is not None:
        figure.draw(figure.signal([plot.cursor] * 2, list(plot.y.limits), marker="┊").lines())
    for series, (mark, _, colour) in reversed(list(zip(plot.series, _MARKS, strict=False))):
        figure.draw(figure.signal(list(series.x), list(series.y), marker=plotext.marker(mark, colour)).lines())
    canvas = Text.from_ansi(str(figure.build()).rstrip("\n"))
    return Text("\n", no_wrap=True, overflow="crop").join([*legend, canvas])


def _rule(ruler: Any, axis: Axis, room: int) -> None:
    ticks = list(axis.ticks.items())
    ticks = ticks[:: -max(1, -(-(len(ticks) - 1) // max(room - 1, 1)))]
    ruler.lim(*axis.limits)
    ruler.ticks([place for place, _ in ticks], [label for _, label in ticks])


def _legend(plot: Plot, width: int) -> list[Text]:
    items = [plain(f"{plot.y.label} by {plot.x.label}", "bold")] if plot.y.label else []
    items += [
        Text.assemble((sample, colour.replace("orange", "yellow")), " ", one_line(series.name))
        for series, (_, sample, colour) in zip(plot.series, _MARKS, strict=False)
    ]
    items += [] if plot.y.label else [plain(f"by {plot.x.label}", "dim")]
    lines = [items[0]]
    for item in items[1:]:
        if lines[-1].cell_len + 2 + item.cell_len <= width:
            lines[-1] = Text("  ").join([lines[-1], item])
        else:
            lines.append(item)
    return lines
