"""The Android study's pages."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Literal

from baserate.datasets.dataset import Dataset
from baserate.datasets.readers.android.androzoo import CHINESE, MALWARE_DETECTIONS, PLAY
from baserate.engine.metrics.table import METRICS
from baserate.engine.studies.android import paper
from baserate.engine.studies.android.experiment import MALWARE_FROM, MIN_MARKET_GAP, Run, sizes
from baserate.engine.studies.study import Page, ReportedValue
from baserate.engine.views import formatting
from baserate.engine.views.values import Axis, Cell, Column, Plot, Prose, Series, Table

Runs = Mapping[tuple[str, str], Sequence[Run]]


def table_1(dataset: Dataset, runs: Runs, total_runs: int, leak: float) -> Page:
    rows, figures, data = [], [], dataset.provenance
    for method in dict.fromkeys(method for method, _ in runs):
        for index, metric in enumerate(paper.METRICS):
            d1, d2 = ([run.metrics[metric] or 0.0 for run in runs[method, name]] for name in MALWARE_FROM)
            published = [paper.TABLE_1[method, name][index] for name in MALWARE_FROM]
            changes = [after - before for before, after in zip(d1, d2, strict=True)]
            spread = f" ±{stdev(changes):.3f}" if len(changes) > 1 else ""
            rows.append(
                [
                    Cell(method if index == 0 else "", tone="strong"),
                    Cell(METRICS[metric].title),
                    *(Cell(formatting.fraction(fmean(each), 3), fmean(each)) for each in (d1, d2)),
                    Cell(f"{fmean(changes):+z.3f}{spread}", fmean(changes), "strong", is_qualified=bool(spread)),
                    *(Cell(f"{value:.3f}", value, "dim") for value in published),
                    Cell(f"{published[1] - published[0]:+z.3f}", published[1] - published[0], "dim"),
                ]
            )
            figures += [
                ReportedValue(f"{method}.{name}.{metric}", fmean(each), value, data)
                for name, each, value in zip(MALWARE_FROM, (d1, d2), published, strict=True)
            ]
            gap = -fmean(changes) + 0.0  # adding 0.0 turns -0.0 into 0.0
            figures.append(ReportedValue(f"{method}.gap.{metric}", gap, round(published[0] - published[1], 3), data))
    done, (benign, malware) = len(next(iter(runs.values()))), sizes(dataset)
    chosen = (
        f"{name.upper()} {Counter(run.chosen for run in each).most_common(1)[0][0]}" for (_, name), each in runs.items()
    )
    run_count = f"{done} of {total_runs}" if done < total_runs else str(done)
    notes = [
        f"{benign:,} benign apps from Google Play, with {malware:,} malicious ones from Chinese "
        "markets (D1) or from Google Play (D2).",
        f"Mean of {run_count} runs, ± standard deviation. Most often chosen: {'; '.join(chosen)}.",
    ]
    if data == "simulated":
        notes.append(
            f"Simulated with a leak of {leak:g}: NOT comparable with the paper. Both markets have the same malware."
        )
    columns = [
        Column("features", left=True),
        Column("", left=True),
        *map(Column, ("D1", "D2", "change", "paper D1", "D2", "change")),
    ]
    return Page(
        "Table 1",
        [Table("Table 1: a linear SVM on D1 and D2", columns, rows, notes=notes, name="table-1", marks=dataset.marks)],
        figures,
    )


def features(dataset: Dataset, runs: Runs) -> Page:
    if ("drebin", "d1") not in runs:
        note = "Opcode n-grams have no readable names. Give Drebin features too."
        return Page("Features", [Prose("Strongest features", [note], name="strongest-features")])
    return Page("Features", [_feature_table(dataset, name, runs["drebin", name][0]) for name in MALWARE_FROM])


def _feature_table(dataset: Dataset, name: str, run: Run) -> Table:
    rows = [
        [
            Cell(formatting.shortened(feature.name, 42)),
            Cell(f"{feature.weight:+.2f}", feature.weight),
            *(Cell(f"{fraction:.0%}", fraction) for fraction in feature.shares),
            Cell("MARKET" if feature.is_market_specific else "", tone="warn"),
        ]
        for feature in run.strongest
    ]
    columns = [Column("feature", left=True), *map(Column, ("weight", "Chinese", "Play")), Column("marks", left=True)]
    note = (
        "From the first run; a positive weight indicates malware. Percentages are of each market's malware: "
        f"if they differ by {MIN_MARKET_GAP:.0%} or more, the feature identifies a market."
    )
    return Table(
        f"Strongest features on {name.upper()}",
        columns,
        rows,
        notes=[note],
        name=f"strongest-features-on-{name}",
        marks=dataset.marks,
    )


def figure_4(fractions: Mapping[str, Sequence[float]], apps: Sequence[int] | None) -> Page:
    """Plot the apps' origins by minimum number of detections. If `apps` is None, `fractions` are the paper's."""
    levels = len(paper.FIGURE_4[PLAY])
    series = [Series(origin, list(range(len(values))), values) for origin, values in fractions.items()]
    x = Axis("minimum detections", (0, levels - 1), {level: str(level) for level in range(0, levels, 5)})
    note = "Read off the paper's figure. Give AndroZoo's list to draw your own."
    if apps:
        note = (
            f"From {apps[0]:,} listings of scanned apps; an app counts once for each origin. Only the "
            "whole list is comparable with the paper."
        )
    data: Literal["real", "partial", "published"] = "published"
    if apps:
        data = "real" if apps[0] >= paper.LISTED_APPS else "partial"
    figures, rows = [], []
    for name, origin, level in (("play", PLAY, 0), ("chinese", CHINESE, MALWARE_DETECTIONS)):
        ours = fractions[origin][level] if apps and level < len(apps) else None
        published = paper.FIGURE_4[origin][level]
        figures.append(ReportedValue(f"origin.{name}.{level}", ours, published, data))
        rows.append(
            [
                Cell(f"{origin}, at {level} or more detections"),
                formatting.percent_cell(ours),
                formatting.percent_cell(published),
            ]
        )
    plot = Plot(
        "Figure 4: where an app comes from",
        x,
        formatting.fraction_axis("share"),
        series,
        notes=[note],
        name="figure-4",
        marks=[] if apps else ["published"],
    )
    table = Table("Origins", [Column("", left=True), Column("your list"), Column("paper")], rows, name="origins")
    return Page("Figure 4", [plot, table] if apps else [plot], figures)
