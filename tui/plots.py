"""Draws a Plot as Rich text. plotext draws the axes and lines, and bands are then shaded behind them."""

import math
import os
from dataclasses import dataclass
from itertools import chain, cycle, groupby
from typing import Any, NamedTuple

from rich.color import Color, blend_rgb
from rich.color_triplet import ColorTriplet
from rich.text import Text

from baserate.engine.views.values import Axis, Plot, Series
from baserate.tui.render import notes_text, one_line, plain
from baserate.tui.theme import has_few_colours

MAX_SERIES = 4  # that stay easy to tell apart
_COLOURS = ("#2fb5e0", "#f29d38", "#d670d6", "#4cb85c", "#e5534b", "#8b8bf0", "#b5a642")  # on black and on white
_FEW_COLOURS = ("default", "red", "magenta", "green")  # of the 16, only these are readable on both
_MARKERS = "•+xabcdefghijkmnopqrstuvwyz"
_BAND_OPACITY = 0.22


@dataclass(frozen=True)
class Terminal:
    """What the terminal can show."""

    has_colour: bool = True  # and braille
    background: ColorTriplet | None = None  # if it is known, shading is a tint of it, and otherwise a pattern

    @property
    def has_coloured_braille(self) -> bool:
        return self.has_colour and not os.environ.get("NO_COLOR")


class _Pen(NamedTuple):
    marker: str  # plotext's name for it
    colour: str  # Rich's name for it


@dataclass(frozen=True)
class Canvas:
    """Where a drawn plot's data lies. The limits of an axis are at the centres of its first and last cells."""

    left: int
    top: int
    columns: int
    rows: int
    plot: Plot

    def x_at(self, column: float) -> float:
        low, high = self.plot.x.limits
        return low + (high - low) * (column - self.left) / max(self.columns - 1, 1)

    def row_of(self, y: float) -> int:
        low, high = self.plot.y.limits
        return self.top + min(max(round((high - y) / (high - low) * (self.rows - 1)), 0), self.rows - 1)


def plot_text(plot: Plot, width: int, height: int, terminal: Terminal) -> Text:
    if not plot.series:
        return notes_text(plot.notes, "dim")
    pens = _pens(plot, terminal)
    legend = _legend(plot, pens, width)
    if width < 20 or height - len(legend) < 5:
        return plain("Too small for the plot. Press z for more room.", "dim")
    lines = [*legend, *_lines(plot, pens, width, height - len(legend))]
    left = lines[-2].plain.index("└") + 1
    canvas = Canvas(left, len(legend), width - left, height - len(legend) - 2, plot)
    _shade(lines, _band_cells(canvas), pens[0].colour, terminal)
    return Text("\n", no_wrap=True, overflow="crop").join(lines)


def _pens(plot: Plot, terminal: Terminal) -> list[_Pen]:
    """Lines are in braille for as long as colours tell them apart. Any others get a marker each."""
    colours = _FEW_COLOURS if has_few_colours() else _COLOURS
    in_braille = len(colours) if terminal.has_coloured_braille else 1
    if not all(series.is_joined for series in plot.series):
        in_braille = 0  # one dot is too faint for a point without a line
    markers = chain(["braille"] * in_braille, cycle(_MARKERS))
    return [_Pen(marker, colour) for marker, colour, _ in zip(markers, cycle(colours), plot.series, strict=False)]


def _lines(plot: Plot, pens: list[_Pen], width: int, height: int) -> list[Text]:
    import plotext

    plotext.terminal.limit(False, False)
    figure = plotext.figure.clear()
    figure.theme("colorless")
    figure.plot_size(width, height)
    figure.axes(False, side=1)
    longest = max(map(len, plot.x.ticks.values()), default=0)
    _set_axis(figure.ruler("x"), plot.x, max_ticks=width // max(7, longest * 3 // 2 + 2))
    _set_axis(figure.ruler("y"), plot.y, max_ticks=(height - 1) // 2)
    if plot.cursor is not None:
        figure.draw(figure.signal([plot.cursor] * 2, list(plot.y.limits), marker="┊").lines())
    # In reverse, so that the first series ends up on top.
    for series, pen in reversed(list(zip(plot.series, pens, strict=True))):
        colour = tuple(Color.parse(pen.colour).get_truecolor()) if pen.colour.startswith("#") else pen.colour
        marker = plotext.marker(pen.marker, colour)
        figure.draw(figure.signal(list(series.x), list(series.y), marker=marker).lines(series.is_joined))
    return list(Text.from_ansi(str(figure.build()).rstrip("\n")).split())


def _set_axis(ruler: Any, axis: Axis, max_ticks: int) -> None:
    """Set an axis's limits and ticks. Ticks are thinned evenly from the last one, which is always kept."""
    ticks = list(axis.ticks.items())
    step = max(1, math.ceil((len(ticks) - 1) / max(max_ticks - 1, 1)))
    ticks = ticks[::-step]
    ruler.lim(*axis.limits)
    ruler.ticks([position for position, _ in ticks], [label for _, label in ticks])


def _band_cells(canvas: Canvas) -> set[tuple[int, int]]:
    """Return the row and column of each cell in the first series' band."""
    import numpy as np

    series: Series = canvas.plot.series[0]
    if not (series.band and series.is_joined):
        return set()
    cells = set()
    for column in range(canvas.left, canvas.left + canvas.columns):
        if canvas.x_at(column + 0.5) >= series.x[0] and canvas.x_at(column - 0.5) <= series.x[-1]:
            low, high = (float(np.interp(canvas.x_at(column), series.x, end)) for end in series.band)
            cells |= {(row, column) for row in range(canvas.row_of(high), canvas.row_of(low) + 1)}
    return cells


def _shade(lines: list[Text], cells: set[tuple[int, int]], colour: str, terminal: Terminal) -> None:
    """Tint the cells' background. Where that is not possible, fill the empty ones with a pattern."""
    for row, members in groupby(sorted(cells), key=lambda cell: cell[0]):
        line, columns = lines[row], [column for _, column in members]
        if terminal.background and not has_few_colours():
            tint = blend_rgb(terminal.background, Color.parse(colour).get_truecolor(), _BAND_OPACITY)
            style = f"on {tint.hex}"
        else:
            columns = [column for column in columns if line.plain[column] == " "]
            line.plain = "".join("░" if index in columns else each for index, each in enumerate(line.plain))
            style = f"dim {colour}"
        # One span for each run of cells, so that fewer bytes are sent.
        for _, run in groupby(enumerate(columns), key=lambda pair: pair[1] - pair[0]):
            run_columns = [column for _, column in run]
            line.stylize(style, run_columns[0], run_columns[-1] + 1)


def _legend(plot: Plot, pens: list[_Pen], width: int) -> list[Text]:
    """Return the axis labels and the series names, wrapped into lines."""
    items = [plain(f"{plot.y.label} by {plot.x.label}", "bold")] if plot.y.label else []
    for series, pen in zip(plot.series, pens, strict=True):
        sample = "⠒⠒" if pen.marker == "braille" else pen.marker * 2
        items.append(Text.assemble((sample, pen.colour), " ", one_line(series.name)))
    if not plot.y.label:
        items.append(plain(f"by {plot.x.label}", "dim"))
    lines = [items[0]]
    for item in items[1:]:
        if lines[-1].cell_len + 2 + item.cell_len <= width:
            lines[-1] = Text("  ").join([lines[-1], item])
        else:
            lines.append(item)
    return lines
