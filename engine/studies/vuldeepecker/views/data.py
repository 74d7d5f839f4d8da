"""The pages that need no model: Table 2, and the contradictory labels."""

from baserate.datasets.dataset import Dataset
from baserate.engine.features.gadgets import SEQUENCE_LENGTH
from baserate.engine.studies.study import Page, ReportedValue
from baserate.engine.studies.vuldeepecker import paper
from baserate.engine.studies.vuldeepecker.artefacts import buffer_sizes, merged_pair, stages
from baserate.engine.views.formatting import DASH, count_cell, fraction, percent, percent_cell
from baserate.engine.views.values import Cell, Column, Passage, Table, View, view_name

_OTHER_SIZES = 6
_STAGES = {"raw": "as written", "symbolised": "symbolised", "cut": f"cut to {SEQUENCE_LENGTH}"}


def buffers_page(dataset: Dataset) -> Page:
    counts_by_size = buffer_sizes(dataset)
    others = [size for size in counts_by_size if size not in paper.BUFFERS][:_OTHER_SIZES]
    rows, figures = [], []
    for size in [*paper.BUFFERS, *others]:
        ours, published = counts_by_size.get(size, (0, 0)), paper.BUFFERS.get(size)
        rows.append(
            [count_cell(size, "strong"), *_occurrences(*ours), *(_occurrences(*published) if published else ())]
        )
        rows[-1] += [Cell(DASH, tone="dim")] * (7 - len(rows[-1]))
        if published:
            names = f"buffer.{size}.occurrences", f"buffer.{size}.safe"
            figures += [ReportedValue(*each, dataset.provenance) for each in zip(names, ours, published, strict=True)]
    columns = [Column(title) for title in ("size", "gadgets", "safe", "share", "paper: gadgets", "safe", "share")]
    notes = [
        f"Of all gadgets, {percent(1 - dataset.attack_rows / len(dataset))} are safe. A size far from that gives the "
        "label away, whatever the code does with it: a spurious correlation (P4).",
        "Gadgets that declare `char name[N]`: the paper's five sizes, then the commonest others. The paper does not "
        "give its pattern, and its size 3 does not reproduce.",
    ]
    return Page(
        "Buffers",
        [Table("Table 2: buffer sizes by class", columns, rows, notes=notes, name="table-2", marks=dataset.marks)],
        figures,
    )


def _occurrences(total: int, safe: int) -> list[Cell]:
    safe_fraction = safe / total if total else None
    return [count_cell(total), count_cell(safe), percent_cell(safe_fraction)]


def labels_page(dataset: Dataset, fpr: float) -> Page:
    rows, figures = [], []
    for name, stage in stages(dataset).items():
        counts, best = (stage.distinct, stage.contradictory, stage.affected), stage.best_curve.recall_within(fpr)
        rows.append(
            [Cell(_STAGES[name]), *map(count_cell, (*counts, stage.forced_errors)), Cell(fraction(best, 3), best)]
        )
        for kind, count in zip(("distinct", "contradictory", "affected"), counts, strict=True):
            figures.append(ReportedValue(f"{name}.{kind}", count, None, dataset.provenance))
    titles = ("distinct", "both labels", "gadgets", "must err", "best TPR")
    notes = [
        "Identical inputs with conflicting labels (P2), and the gadgets affected. Even the best possible "
        f"classifier must err on some, and reaches only that TPR at {percent(fpr)} FPR."
    ]
    title = f"Contradictory labels among {len(dataset):,} gadgets"
    name = view_name(f"contradictory-labels-among-{len(dataset):,}-gadgets")
    views: list[View] = [
        Table(
            title, [Column("code", left=True), *map(Column, titles)], rows, notes=notes, name=name, marks=dataset.marks
        )
    ]
    if pair := merged_pair(dataset):
        pieces = [Cell("safe\n", tone="dim"), Cell(pair[0]), Cell("\nvulnerable\n", tone="dim"), Cell(pair[1])]
        views.append(
            Passage(
                "Two gadgets that symbolising makes identical", pieces, name="two-gadgets-that-symbolising-makes-equal"
            )
        )
    return Page("Labels", views, figures)
