"""The Android study's pages."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

from baserate.datasets.dataset import Dataset
from baserate.datasets.readers.android.androzoo import CHINESE, MALWARE_DETECTIONS, PLAY
from baserate.engine.metrics.table import METRICS
from baserate.engine.studies.android import paper
from baserate.engine.studies.android.experiment import MALWARE_FROM, MARKS_A_MARKET, Run, sizes
from baserate.engine.studies.study import Page, ReportedValue
from baserate.engine.views import formatting
from baserate.engine.views.values import Axis, Cell, Column, Plot, Prose, Series, Table, View

Runs = Mapping[tuple[str, str], Sequence[Run]]


def table_1(dataset: Dataset, runs: Runs, wanted: int, leak: float) -> Page:
    rows, figures, data = [], [], dataset.provenance
    for method in dict.fromkeys(method for method, _ in runs):
        for place, metric in enumerate(paper.METRICS):
            one, two = ([run.metrics[metric] or 0.0 for run in runs[method, name]] for name in MALWARE_FROM)
            theirs = [paper.TABLE_1[method, name][place] for name in MALWARE_FROM]
            gaps = [after - before for before, after in zip(one, two, strict=True)]
            spread = f" ±{stdev(gaps):.3f}" if len(gaps) > 1 else ""
            rows.append(
                [
                    Cell(method if place == 0 else "", tone="strong"),
                    Cell(METRICS[metric].title),
                    *(Cell(formatting.fraction(fmean(each), 3), fmean(each)) for each in (one, two)),
                    Cell(f"{fmean(gaps):+z.3f}{spread}", fmean(gaps), "strong", is_qualified=bool(spread)),
                    *(Cell(f"{value:.3f}", value, "dim") for value in theirs),
                    Cell(f"{theirs[1] - theirs[0]:+z.3f}", theirs[1] - theirs[0], "dim"),
                ]
            )
            figures += [
                ReportedValue(f"{method}.{name}.{metric}", fmean(each), value, data)
                for name, each, value in zip(MALWARE_FROM, (one, two), theirs, strict=True)
            ]
            figures.append(
                ReportedValue(f"{method}.gap.{metric}", -fmean(gaps) + 0.0, round(theirs[0] - theirs[1], 3), data)
            )
    done, (benign, malware) = len(next(iter(runs.values()))), sizes(dataset)
    chosen = (
        f"{name.upper()} {Counter(run.chosen for run in each).most_common(1)[0][0]}" for (_, name), each in runs.items()
    )
    notes = [
        f"{benign:,} benign apps from Google Play, with {malware:,} malicious ones from Chinese "
        "markets (D1) or from Google Play (D2).",
        f"Mean of {done}{f' of {wanted}' if done < wanted else ''} runs, ± their deviation. Most "
        f"often chosen: {'; '.join(chosen)}.",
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
    views: list[View] = []
    for name in MALWARE_FROM if ("drebin", "d1") in runs else ():
        rows = [
            [
                Cell(formatting.shortened(feature.name, 42)),
                Cell(f"{feature.weight:+.2f}", feature.weight),
                *(Cell(f"{share:.0%}", share) for share in feature.shares),
                Cell("MARKET" if feature.marks_a_market else "", tone="warn"),
            ]
            for feature in runs["drebin", name][0].strongest
        ]
        columns = [
            Column("feature", left=True),
            *map(Column, ("weight", "Chinese", "Play")),
            Column("marks", left=True),
        ]
        note = (
            "From the first run; positive speaks for malware. The shares are of each market's malware: "
            f"where they differ by {MARKS_A_MARKET:.0%} or more, the feature marks a market."
        )
        views.append(
            Table(
                f"Strongest features on {name.upper()}",
                columns,
                rows,
                notes=[note],
                name=f"strongest-features-on-{name}",
                marks=dataset.marks,
            )
        )
    return Page(
        "Features",
        views
        or [
            Prose(
                "Strongest features",
                ["Opcodes have no names to read. Give Drebin features too."],
                name="strongest-features",
            )
        ],
    )


def figure_4(shares: Mapping[str, Sequence[float]], apps: Sequence[int] | None) -> Page:
    """Without `apps`, the shares are the published ones."""
    levels = len(paper.FIGURE_4[PLAY])
    series = [Series(origin, list(range(len(line))), line) for origin, line in shares.items()]
    x = Axis("least detections", (0, levels - 1), {level: str(level) for level in range(0, levels, 5)})
    note = "Read off the paper's figure. Give AndroZoo's list to draw your own."
    if apps:
        note = (
            f"From {apps[0]:,} listings of scanned apps; an app counts once for each origin. Only the "
            "whole list is comparable with the paper."
        )
    figures, rows = [], []
    for name, origin, level in (("play", PLAY, 0), ("chinese", CHINESE, MALWARE_DETECTIONS)):
        ours, theirs = shares[origin][level] if apps and level < len(apps) else None, paper.FIGURE_4[origin][level]
        is_whole = apps and apps[0] >= paper.LISTED_APPS
        figures.append(
            ReportedValue(
                f"origin.{name}.{level}", ours, theirs, "real" if is_whole else "partial" if apps else "published"
            )
        )
        rows.append(
            [
                Cell(f"{origin}, at {level} or more detections"),
                formatting.percent_cell(ours),
                formatting.percent_cell(theirs),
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
