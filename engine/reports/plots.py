"""Plots for a paper: at column width, without a title, and readable in grey. Text in SVG and PDF stays text."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

lazy from matplotlib import rc_context
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from baserate.engine.reports.tables import plain_text
from baserate.engine.views.values import Axis, Plot, Series, strip_controls
from baserate.engine.views.zoom import zoomed

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "baserate",
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "font.size": 8,
}
_WIDTH, _HEIGHT, _LEGEND_ROW = 3.4, 2.3, 0.15  # inches
_LEGEND_CHARACTERS = 52  # that fit across the figure
_TICK_CHARACTERS = 48
# A series differs from the next in dash and in marker, so that colour is never needed.
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "os^DvPX*<>hp"
_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b07800", "#3d9bd1")  # after Okabe and Ito
_MARKERS_A_LINE = 7
_HATCHES, _BAR_WIDTH = ("", "/////"), 0.36
_MAX_BANDS = 8  # more would hide the lines


def _metadata(file_format: str, command: str | None) -> dict[str, str | None]:
    """Return the file's metadata. It has no date, so that the same plot always gives the same bytes."""
    return {
        "svg": {"Date": None, "Creator": None, "Format": None, "Type": None, "Description": command},
        "pdf": {"CreationDate": None, "Subject": command},
        "png": {"Description": command},
    }[file_format]


@contextmanager
def _paper_style() -> Iterator[None]:
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the viewer's fonts draw the text
        yield


def as_image(plot: Plot, command: str = "", file_format: str = "svg") -> bytes:
    out = io.BytesIO()
    with _paper_style():
        metadata = _metadata(file_format, strip_controls(command) or None)
        as_figure(plot).savefig(out, format=file_format, dpi=300, metadata=metadata)
    return out.getvalue()


def as_figure(plot: Plot, axes: Axes | None = None) -> Figure:
    """Draw on these axes, or else on a new figure with its legend below. Return the figure."""
    names = [textwrap.fill(plain_text(series.name), _LEGEND_CHARACTERS) for series in plot.series]
    columns = max(1, _LEGEND_CHARACTERS // (max(map(len, names), default=0) + 6))
    rows = math.ceil(sum(1 + name.count("\n") for name in names) / columns)
    with _paper_style():
        if axes is not None:
            axes.legend(_draw(zoomed(plot), axes), names, frameon=False)
            return axes.get_figure(root=True)  # type: ignore[return-value]
        figure = Figure(figsize=(_WIDTH, _HEIGHT + _LEGEND_ROW * rows), layout="constrained")
        if lines := _draw(zoomed(plot), figure.subplots()):
            spacing = {"handlelength": 3, "columnspacing": 1, "labelspacing": 0.35, "borderaxespad": 0}
            figure.legend(lines, names, loc="outside lower center", ncols=columns, frameon=False, fontsize=7, **spacing)
        return figure


def _draw(plot: Plot, axes: Axes) -> list[Any]:
    """Draw everything but the legend, and return the series' lines."""
    has_bands = len(plot.series) <= _MAX_BANDS
    lines = [_draw_series(axes, series, index, has_bands) for index, series in enumerate(plot.series)]
    if plot.cursor is not None:
        axes.axvline(plot.cursor, color="grey", linewidth=0.6)
    if plot.shaded:
        axes.axvspan(plot.shaded.low, plot.shaded.high, color="grey", alpha=0.15, linewidth=0)
    if plot.has_diagonal:
        axes.axline((0, 0), slope=1, color="grey", linewidth=0.6)
    for matplotlib_axis, set_limits, axis in ((axes.xaxis, axes.set_xlim, plot.x), (axes.yaxis, axes.set_ylim, plot.y)):
        matplotlib_axis.set_ticks(list(axis.ticks), list(map(plain_text, axis.ticks.values())))
        matplotlib_axis.set_label_text(plain_text(axis.label))
        margin = (axis.limits[1] - axis.limits[0]) / 40
        set_limits(axis.limits[0] - margin, axis.limits[1] + margin)
    if _has_long_ticks(plot.x):
        for label in axes.get_xticklabels():
            label.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")
    if plot.marks:  # "simulated" must travel with the picture, whatever its caption says
        axes.annotate(", ".join(plot.marks), (1, 1.01), xycoords="axes fraction", ha="right", va="bottom", fontsize=6)
    if not plot.series:
        axes.annotate(textwrap.fill(" ".join(plot.notes), 45), (0.5, 0.5), xycoords="axes fraction", ha="center")
    axes.grid(alpha=0.25, linewidth=0.5)
    axes.spines[["top", "right"]].set_visible(False)
    return lines


def _has_long_ticks(axis: Axis) -> bool:
    return max(map(len, axis.ticks.values()), default=0) * len(axis.ticks) > _TICK_CHARACTERS


def _draw_series(axes: Axes, series: Series, index: int, has_band: bool) -> Any:
    colour, step = _COLOURS[index % len(_COLOURS)], math.ceil(len(series.x) / _MARKERS_A_LINE)
    if series.band and series.style == "bars":
        starts, ends = series.band
        heights = [end - start for start, end in zip(starts, ends, strict=True)]
        look = {"facecolor": (colour, 0.25), "edgecolor": colour, "hatch": _HATCHES[index % len(_HATCHES)]}
        return axes.bar(series.x, heights, _BAR_WIDTH, starts, linewidth=0.7, **look)  # type: ignore[arg-type]
    (line,) = axes.plot(
        series.x,
        series.y,
        color=colour,
        linewidth=1,
        linestyle=_DASHES[index % len(_DASHES)] if series.style == "line" else "none",
        marker=_MARKERS[index % len(_MARKERS)],
        markersize=3.5,
        markerfacecolor="white",
        markeredgewidth=0.7,
        # Staggered on a dense curve, so that the markers of curves that coincide do not hide each other.
        markevery=(3 * index % step, step) if step > 2 else 1,
    )
    if series.band and series.style == "points":
        axes.vlines(series.x, *series.band, color=colour, linewidth=0.8)
    elif series.band and has_band:
        axes.fill_between(series.x, *series.band, color=colour, alpha=0.1, linewidth=0)
    return line
