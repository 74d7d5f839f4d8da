"""The study's tables and plots."""

import math
from bisect import bisect_left
from collections import Counter

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.engine.features.cpp.spans import KINDS, Span, remove_spans
from baserate.engine.studies.authorship import paper
from baserate.engine.studies.authorship.boxes import Box
from baserate.engine.studies.authorship.similarity import MAX_CHARACTERS, MAX_PROGRAMS
from baserate.engine.studies.authorship.study import BARE
from baserate.engine.views import formatting
from baserate.engine.views.values import Axis, Cell, Column, Passage, Plot, Prose, Series, Table, Tone, View, view_name

_BOX_WIDTH = 46
_KIND_LABELS = KINDS | {"comment": "comments", "directive": "other # lines, even if used"}


def _title(title: str, dataset: Dataset) -> str:
    return f"{title}: {dataset.name}"


def accuracy(dataset: Dataset, boxes: dict[tuple[str, str], Box], folds: int, remove: str) -> list[View]:
    lowest = min(min(box.low, *box.outliers, 1) for box in [*boxes.values(), *paper.ACCURACY.values()])
    start = math.floor(10 * lowest) / 10
    rows = []
    for key, published in paper.ACCURACY.items():
        method, experiment = key
        for source, box in (("ours", boxes.get(key)), ("paper", published)):
            tone: Tone = "" if source == "ours" else "dim"
            rows.append(
                [
                    Cell(f"{method} {experiment}" if source == "ours" else ""),
                    Cell(source, tone=tone),
                    formatting.percent_cell(box.median, tone or "strong") if box else Cell("…"),
                    Cell(box.drawn(start, _BOX_WIDTH) if box else "", tone=tone),
                ]
            )
    columns = [Column("method", left=True), Column("by", left=True), Column("median")]
    columns.append(Column(_axis_labels(start), left=True, optional=1, is_drawing=True))
    legend = "Tb: as submitted. T1: unused code removed from test files. T2: from all."
    table = Table(
        _title(f"Accuracy in {folds} folds, beside Figure 7", dataset),
        columns,
        rows,
        notes=[legend],
        name=f"accuracy-in-{folds}-folds-beside-figure-7",
        marks=dataset.marks,
    )
    return [table, *_accuracy_changes(dataset, boxes, remove)]


def _axis_labels(start: float) -> str:
    """Return the percentage labels above the box plots, on a scale from `start` to 1."""
    marks = [" "] * _BOX_WIDTH
    for tenth in range(10, round(10 * start) - 1, -2):
        label = f"{10 * tenth}%"
        position = min(round((tenth / 10 - start) / (1 - start) * (_BOX_WIDTH - 1)), _BOX_WIDTH - len(label))
        marks[position : position + len(label)] = label
    return "".join(marks)


def _accuracy_changes(dataset: Dataset, boxes: dict[tuple[str, str], Box], remove: str) -> list[Prose]:
    def change(source: dict[tuple[str, str], Box], method: str, experiment: str) -> str:
        return f"{100 * (source[method, experiment].median - source[method, 'Tb'].median):+.1f}"

    notes = [
        f"{method}: "
        + ", ".join(
            f"{name} {change(boxes, method, name)} (paper {change(paper.ACCURACY, method, name)})"
            for name in ("T1", "T2")
        )
        for method in dict.fromkeys(method for method, _ in boxes)
    ]
    if not notes:
        return []
    if remove == BARE:
        notes.append("Comments and all # lines were removed too, which is more than unused code.")
    elif remove != "all":
        notes.append(f"Removed unused {remove} only; the paper removed every kind.")
    notes.append(
        f"{len(dataset):,} programs by {len(dataset.classes):,} authors; the paper's figures are for GCJ 2017. "
        "The remover and the features are our own, and macros are not expanded. █ median, ▒ quartiles, o outlier."
    )
    return [Prose("Change from Tb, in points", notes, name="change-from-tb-in-points")]


def similarity_plot(dataset: Dataset, similarities: list[float]) -> Plot:
    bins = len(paper.SIMILARITY)
    ours = np.histogram(similarities, bins, (0, 1))[0]
    middles = ((np.arange(bins) + 0.5) / bins).tolist()
    top = 10 * math.ceil(max(*ours, *paper.SIMILARITY) / 10)
    notes = [
        f"The mean of difflib's ratio over the pairs of an author's programs. The median author has "
        f"{formatting.percent(float(np.median(similarities)) if similarities else None)}. "
        "The tasks differ, so high similarity suggests a template."
    ]
    if (
        max(dataset.class_counts.values()) > MAX_PROGRAMS
        or (dataset.table["code"].str.len_chars() > MAX_CHARACTERS).any()
    ):
        notes.append(f"Sampled: an author's first {MAX_PROGRAMS} programs, to {MAX_CHARACTERS:,} characters each.")
    return Plot(
        _title("Similarity within authors, beside Figure 6", dataset),
        formatting.fraction_axis("similarity"),
        Axis("authors", (0, top), {count: str(count) for count in (0, top // 2, top)}),
        [Series("ours", middles, ours.tolist()), Series("paper", middles, paper.SIMILARITY)],
        notes=notes,
        name="similarity-within-authors-beside-figure-6",
        marks=dataset.marks,
    )


def removed_table(dataset: Dataset, removals: list[list[Span]]) -> Table:
    counts = Counter(span.kind for spans in removals for span in spans)
    programs = Counter(kind for spans in removals for kind in {span.kind for span in spans})
    characters: Counter[str] = Counter()
    for spans in removals:
        for start, end, kind in spans:
            characters[kind] += end - start
    total = int(dataset.table["code"].str.len_chars().sum())

    def row(name: str, count: int, program_count: int, length: int) -> list[Cell]:
        fraction = formatting.percent_cell(length / total, "strong")
        return [Cell(name), formatting.count_cell(count), formatting.count_cell(program_count), fraction]

    rows = [row(_KIND_LABELS[kind], counts[kind], programs[kind], length) for kind, length in characters.most_common()]
    rows.append(row("all", counts.total(), sum(map(bool, removals)), characters.total()))
    return Table(
        _title("What was removed", dataset),
        [Column("kind", left=True), Column("count"), Column("programs"), Column("of all text")],
        rows,
        notes=[
            "Unused means not reachable by name from main. Code that may have side effects, or is ambiguous, stays."
        ],
        name="what-was-removed",
        marks=dataset.marks,
    )


def before_and_after(name: str, code: str, spans: list[Span], rank: int, programs: int) -> Passage:
    """Show the removals as a diff over the whole program. Each removed line is labelled with its kind."""
    pieces, position, next_span = [], 0, 0
    for line in code.split("\n"):
        start, position = position, position + len(line) + 1
        while next_span < len(spans) and spans[next_span].end <= start:
            next_span += 1
        cuts = [
            Span(max(span.start - start, 0), min(span.end - start, len(line)), span.kind)
            for span in spans[next_span : bisect_left(spans, (position,))]
        ]
        if not cuts:
            pieces.append(Cell(f"{'':<11} {line}\n"))
            continue
        pieces.append(Cell(f"- {cuts[0].kind:<9} {line}\n", tone="warn"))
        kept = remove_spans(line, cuts)
        if kept.strip():
            pieces.append(Cell(f"{'+':<11} {kept}\n", tone="strong"))
    remaining = len(remove_spans(code, spans))
    title = f"{name}: {len(code):,} characters, {remaining:,} after removal"
    note = f"- was removed; + is what is left of that line. Program {rank:,} of {programs:,}."
    return Passage(title, pieces, [note], name=view_name(name))
