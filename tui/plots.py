"""Draws a Plot as Rich text. plotext draws the axes and lines; bands and ranges are then shaded behind them."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, cycle, groupby
from typing import Any, NamedTuple

from rich.color import Color, blend_rgb
from rich.color_triplet import ColorTriplet
from rich.text import Text
lazy import numpy as np
lazy import plotext

from baserate.engine.views.values import Axis, Plot
from baserate.tui.render import notes_text, one_line, plain
from baserate.tui.theme import has_few_colours

_COLOURS = ("#2fa8d8", "#e8892b", "#cc66cc", "#43ad54", "#e5534b", "#8b8bf0", "#a89a32")  # on black and on white
_FEW_COLOURS = ("default", "red", "magenta", "green")  # of the 16, only these are readable on both
_MARKERS = "•+xabcdefghijkmnopqrstuvwyz"
_GREY = "#808080"
_OPACITY = 0.22
_MIN_WIDTH, _MIN_HEIGHT = 20, 5


@dataclass(frozen=True)
class Terminal:
    """What the terminal can show."""

    has_colour: bool = True  # and braille
    background: ColorTriplet | None = None  # if it is known, shading is a tint of it, and otherwise a pattern

    @property
    def has_coloured_braille(self) -> bool:
        return self.has_colour and not os.environ.get("NO_COLOR")

    def tint(self, colour: str) -> str | None:
        """Return the style of a faint background of this colour, or None if the terminal cannot show one."""
        if self.background is None or has_few_colours():
            return None
        return f"on {blend_rgb(self.background, Color.parse(colour).get_truecolor(), _OPACITY).hex}"


class _Pen(NamedTuple):
    marker: str  # plotext's name for it
    colour: str  # Rich's name for it


@dataclass(frozen=True)
class Canvas:
    """Where a drawn plot's data lies. The limits of an axis are at the centres of its first and last cells."""

    left: int
    top: int
    width: int
    height: int
    plot: Plot

    @property
    def columns(self) -> range:
        return range(self.left, self.left + self.width)

    def x_at(self, column: float) -> float:
        low, high = self.plot.x.limits
        return low + (high - low) * (column - self.left) / max(self.width - 1, 1)

    def column_of(self, x: float) -> int:
        low, high = self.plot.x.limits
        return self.left + round((x - low) / (high - low) * (self.width - 1))

    def rows_between(self, one: float, other: float) -> range:
        low, high = self.plot.y.limits
        top, bottom = sorted(min(max((high - y) / (high - low), 0), 1) * (self.height - 1) for y in (one, other))
        return range(self.top + round(top), self.top + round(bottom) + 1)


def draw_plot(plot: Plot, width: int, height: int, terminal: Terminal) -> tuple[Text, Canvas | None]:
    """Return the text, and where the data lies in it unless there is nothing to draw."""
    if not plot.series:
        return notes_text(plot.notes, "dim"), None
    pens = _pens(plot, terminal)
    lines = _legend(plot, pens, width, terminal)
    top = len(lines) + bool(plot.cursor_label)
    if width < _MIN_WIDTH or height - top < _MIN_HEIGHT:
        return plain("Too small for the plot. Press z for more room.", "dim"), None
    figure = _figure(plot, pens, width, height - top)
    left = figure[-2].plain.index("└") + 1
    canvas = Canvas(left, top, width - left, len(figure) - 2, plot)
    lines += [_cursor_label(canvas), *figure] if plot.cursor_label else figure

    band = _band_cells(canvas)
    _shade(lines, band, "░", pens[0].colour, terminal)
    _shade(lines, _shaded_cells(canvas) - band, "·", _GREY, terminal)
    return Text("\n", no_wrap=True, overflow="crop").join(lines), canvas


def _pens(plot: Plot, terminal: Terminal) -> list[_Pen]:
    """Lines are in braille for as long as colours tell them apart. Any others get a marker each."""
    colours = _FEW_COLOURS if has_few_colours() else _COLOURS
    # One braille dot is too faint for a point without a line.
    first = "braille" if all(series.style == "line" for series in plot.series) else "●"
    markers = chain([first] * (len(colours) if terminal.has_coloured_braille else 1), cycle(_MARKERS))
    return [_Pen(marker, colour) for marker, colour, _ in zip(markers, cycle(colours), plot.series, strict=False)]


def _figure(plot: Plot, pens: list[_Pen], width: int, height: int) -> list[Text]:
    plotext.terminal.limit(False, False)
    figure = plotext.figure.clear()
    figure.theme("colorless")
    figure.plot_size(width, height)
    figure.axes(False, side=1)
    longest = max(map(len, plot.x.ticks.values()), default=0)
    _set_axis(figure.ruler("x"), plot.x, max_ticks=width // max(7, longest * 3 // 2 + 2))
    _set_axis(figure.ruler("y"), plot.y, max_ticks=max((height - 1) // 2, min(height - 2, 5)))

    def draw(x: Iterable[float], y: Iterable[float], marker: str, colour: str, is_joined: bool = True) -> None:
        pixel = tuple(Color.parse(colour).get_truecolor()) if colour.startswith("#") else colour
        figure.draw(figure.signal(list(x), list(y), marker=plotext.marker(marker, pixel)).lines(is_joined))

    if plot.cursor is not None:
        draw([plot.cursor] * 2, plot.y.limits, "┊", "default")
    # In reverse, so that the first series ends up on top.
    for series, pen in reversed(list(zip(plot.series, pens, strict=True))):
        if series.band and series.style != "line":
            for x, *ends in zip(series.x, *series.band, strict=True):
                clipped = (min(max(end, plot.y.limits[0]), plot.y.limits[1]) for end in ends)
                draw([x, x], clipped, "│" if series.style == "points" else "█", pen.colour)
        draw(series.x, series.y, pen.marker, pen.colour, series.style == "line")
    return list(Text.from_ansi(str(figure.build()).rstrip("\n")).split())


def _set_axis(ruler: Any, axis: Axis, max_ticks: int) -> None:
    """Set an axis's limits and ticks. Ticks are thinned evenly from the last one, which is always kept."""
    ticks = list(axis.ticks.items())
    step = max(1, math.ceil((len(ticks) - 1) / max(max_ticks - 1, 1)))
    ticks = ticks[::-step]
    ruler.lim(*axis.limits)
    ruler.ticks([position for position, _ in ticks], [label for _, label in ticks])


def _cursor_label(canvas: Canvas) -> Text:
    """Return a line with a mark above the cursor, and its label on the side that has room."""
    column, label = canvas.column_of(canvas.plot.cursor or 0), canvas.plot.cursor_label
    if column + 2 + len(label) <= canvas.left + canvas.width or column <= len(label):
        line = Text(" " * column) + plain(f"▼ {label}", "bold")
        line.truncate(canvas.left + canvas.width, overflow="ellipsis")
        return line
    return Text(" " * (column - len(label) - 1)) + plain(f"{label} ▼", "bold")


def _band_cells(canvas: Canvas) -> set[tuple[int, int]]:
    """Return the row and column of each cell in the first series' band."""
    series, cells = canvas.plot.series[0], set()
    if series.band and series.style == "line":
        for column in canvas.columns:
            if canvas.x_at(column + 0.5) >= series.x[0] and canvas.x_at(column - 0.5) <= series.x[-1]:
                low, high = (float(np.interp(canvas.x_at(column), series.x, end)) for end in series.band)
                cells |= {(row, column) for row in canvas.rows_between(low, high)}
    return cells


def _shaded_cells(canvas: Canvas) -> set[tuple[int, int]]:
    shaded = canvas.plot.shaded
    columns = [column for column in canvas.columns if shaded and shaded.low <= canvas.x_at(column + 0.5) <= shaded.high]
    return {(row, column) for row in canvas.rows_between(*canvas.plot.y.limits) for column in columns}


def _shade(lines: list[Text], cells: set[tuple[int, int]], pattern: str, colour: str, terminal: Terminal) -> None:
    """Tint the cells' background. Where that is not possible, fill the empty ones with the pattern."""
    tint = terminal.tint(colour)
    for row, members in groupby(sorted(cells), key=lambda cell: cell[0]):
        line, columns = lines[row], [column for _, column in members]
        if not tint:
            columns, characters = [column for column in columns if line.plain[column] == " "], list(line.plain)
            for column in columns:
                characters[column] = pattern
            line.plain = "".join(characters)
        # One span for each run of cells, so that fewer bytes are sent.
        for _, run in groupby(enumerate(columns), key=lambda pair: pair[1] - pair[0]):
            run_columns = [column for _, column in run]
            line.stylize(tint or "dim", run_columns[0], run_columns[-1] + 1)


def _legend(plot: Plot, pens: list[_Pen], width: int, terminal: Terminal) -> list[Text]:
    """Return the axis labels and the series names, wrapped into lines."""
    label = plot.y.label and plot.y.label[0].upper() + plot.y.label[1:]
    items = [plain(f"{label} by {plot.x.label}", "bold")] if label else []
    for series, pen in zip(plot.series, pens, strict=True):
        sample = "⠶⠶" if pen.marker == "braille" else pen.marker * 2
        items.append(Text.assemble((sample, pen.colour), " ", one_line(series.name)))
    if not label:
        items.append(plain(f"by {plot.x.label}", "dim"))
    if plot.shaded:
        tint = terminal.tint(_GREY)
        items.append(Text.assemble(("  ", tint) if tint else ("··", "dim"), " ", plain(plot.shaded.label, "dim")))
    for item in items:
        item.truncate(width, overflow="ellipsis")  # a line that wrapped would push the axis out of view
    lines = [items[0]]
    for item in items[1:]:
        if lines[-1].cell_len + 2 + item.cell_len <= width:
            lines[-1] = Text("  ").join([lines[-1], item])
        else:
            lines.append(item)
    return lines
