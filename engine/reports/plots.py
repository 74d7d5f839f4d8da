"""Plots as SVG, PDF or PNG. Text in SVG and PDF stays selectable and editable."""

import io
import textwrap
import warnings

from baserate.engine.reports.tables import plain_text
from baserate.engine.views.values import Plot, Series, strip_controls

_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "baserate", "text.parse_math": False, "text.usetex": False}
_STYLE["pdf.fonttype"] = 42  # publishers refuse the default, Type 3
_MARKERS = "osD^"
_MAX_MARKED_POINTS = 8
_DASHES = ("-", "--", "-.", ":")  # so that lines can be told apart in greyscale


def _metadata(file_format: str, command: str | None) -> dict[str, str | None]:
    """Return the file's metadata. It has no date, so that the same plot always gives the same bytes."""
    return {
        "svg": {"Date": None, "Creator": None, "Format": None, "Type": None, "Description": command},
        "pdf": {"CreationDate": None, "Subject": command},
        "png": {"Description": command},
    }[file_format]


def as_image(plot: Plot, command: str = "", file_format: str = "svg") -> bytes:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    out = io.BytesIO()
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the viewer's fonts draw the text
        figure = Figure(figsize=(6.4, 3.8), layout="constrained")
        axes = figure.subplots()
        lines = [axes.plot(line.x, line.y, _line_format(line, index))[0] for index, line in enumerate(plot.series)]
        if lines:
            axes.legend(lines, [plain_text(line.name) for line in plot.series], frameon=False)
        if plot.cursor is not None:
            axes.axvline(plot.cursor, color="grey", linewidth=0.8)
        for matplotlib_axis, set_limits, axis in (
            (axes.xaxis, axes.set_xlim, plot.x),
            (axes.yaxis, axes.set_ylim, plot.y),
        ):
            matplotlib_axis.set_ticks(list(axis.ticks), list(axis.ticks.values()))
            matplotlib_axis.set_label_text(axis.label)
            margin = (axis.limits[1] - axis.limits[0]) / 50
            set_limits(axis.limits[0] - margin, axis.limits[1] + margin)
        axes.set_title(
            "\n".join(textwrap.fill(plain_text(line), 80) for line in (plot.heading, *plot.notes)), fontsize=10
        )
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(
            out, format=file_format, dpi=200, metadata=_metadata(file_format, strip_controls(command) or None)
        )
    return out.getvalue()


def _line_format(line: Series, index: int) -> str:
    marker = _MARKERS[index // len(_DASHES) % len(_MARKERS)] if len(line.x) <= _MAX_MARKED_POINTS else ""
    return _DASHES[index % len(_DASHES)] + marker
