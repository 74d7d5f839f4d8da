"""Plots as SVG, with text that can be selected and edited."""

import io
import textwrap
import warnings

from baserate.engine.exports.tables import clean
from baserate.engine.views.values import Plot, harmless

_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "baserate", "text.parse_math": False, "text.usetex": False}
_DASHES = ("-", "--", "-.", ":")  # so that it reads in grey too


def as_svg(plot: Plot, command: str = "") -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    out = io.StringIO()
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the viewer's fonts draw the text
        figure = Figure(figsize=(6.4, 3.8), layout="constrained")
        axes = figure.subplots()
        lines = [axes.plot(line.x, line.y, _DASHES[place % 4])[0] for place, line in enumerate(plot.series)]
        if lines:
            axes.legend(lines, [clean(line.name) for line in plot.series], frameon=False)
        if plot.cursor is not None:
            axes.axvline(plot.cursor, color="grey", linewidth=0.8)
        for ruler, limit, axis in ((axes.xaxis, axes.set_xlim, plot.x), (axes.yaxis, axes.set_ylim, plot.y)):
            ruler.set_ticks(list(axis.ticks), list(axis.ticks.values()))
            ruler.set_label_text(axis.label)
            margin = (axis.limits[1] - axis.limits[0]) / 50
            limit(axis.limits[0] - margin, axis.limits[1] + margin)
        axes.set_title("\n".join(textwrap.fill(clean(line), 80) for line in (plot.title, *plot.notes)), fontsize=10)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(
            out,
            format="svg",
            metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")) | {"Description": harmless(command) or None},
        )
    return out.getvalue()
