"""Plots as SVG, PDF or PNG. The first two have text that can be selected and edited."""

import io
import textwrap
import warnings

from baserate.engine.reports.tables import clean
from baserate.engine.views.values import Plot, Series, strip_controls

_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "baserate", "text.parse_math": False, "text.usetex": False}
_STYLE["pdf.fonttype"] = 42  # publishers refuse the default, Type 3
_DOTS = "osD^"
_FEW_POINTS = 8
_DASHES = ("-", "--", "-.", ":")  # so that it reads in grey too


def _metadata(form: str, command: str | None) -> dict[str, str | None]:
    """Without a date, so that the same plot gives the same bytes."""
    return {
        "svg": {"Date": None, "Creator": None, "Format": None, "Type": None, "Description": command},
        "pdf": {"CreationDate": None, "Subject": command},
        "png": {"Description": command},
    }[form]


def as_picture(plot: Plot, command: str = "", form: str = "svg") -> bytes:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    out = io.BytesIO()
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the viewer's fonts draw the text
        figure = Figure(figsize=(6.4, 3.8), layout="constrained")
        axes = figure.subplots()
        lines = [axes.plot(line.x, line.y, _stroke(line, place))[0] for place, line in enumerate(plot.series)]
        if lines:
            axes.legend(lines, [clean(line.name) for line in plot.series], frameon=False)
        if plot.cursor is not None:
            axes.axvline(plot.cursor, color="grey", linewidth=0.8)
        for ruler, limit, axis in ((axes.xaxis, axes.set_xlim, plot.x), (axes.yaxis, axes.set_ylim, plot.y)):
            ruler.set_ticks(list(axis.ticks), list(axis.ticks.values()))
            ruler.set_label_text(axis.label)
            margin = (axis.limits[1] - axis.limits[0]) / 50
            limit(axis.limits[0] - margin, axis.limits[1] + margin)
        axes.set_title("\n".join(textwrap.fill(clean(line), 80) for line in (plot.heading, *plot.notes)), fontsize=10)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(out, format=form, dpi=200, metadata=_metadata(form, strip_controls(command) or None))
    return out.getvalue()


def _stroke(line: Series, place: int) -> str:
    dots = _DOTS[place // len(_DASHES) % len(_DOTS)] if len(line.x) <= _FEW_POINTS else ""
    return _DASHES[place % len(_DASHES)] + dots
